from dataclasses import dataclass

from keras_kd.messages import format_table


@dataclass(frozen=True)
class TeacherCheck:
    """How one teacher did.

    Attributes:
        score: Its accuracy, or its mean squared error in a regression.
        chance: The score of its own answers, handed to the samples at random.
        disagreement: How often it differs from the ensemble, or its mean squared distance to it.
        cause: What would make a weak teacher work, or `None`.
        scaling: Where the cause is the pixels, the convention that it expects, such as `"0..1"`.
    """

    score: float
    chance: float
    is_at_chance: bool
    disagreement: float
    cause: str | None
    scaling: str | None


@dataclass(frozen=True)
class CheckReport:
    """What `MultiTeacherDistiller.check` found. It prints as a table.

    Attributes:
        metric: `"accuracy"` or `"mean squared error"`.
        ensemble: The score of the teachers' mean prediction.
        disagreement: How often the teachers do not all agree, or the variance between them.
        seconds: What all the teachers take for one sample.
    """

    metric: str
    samples: int
    teachers: dict[str, TeacherCheck]
    ensemble: float
    disagreement: float
    seconds: float

    def __str__(self) -> str:
        style = ".1%" if self.metric == "accuracy" else ".4g"
        rows = [
            (
                name,
                format(check.score, style),
                format(check.chance, style),
                format(check.disagreement, style),
                "at chance" if check.is_at_chance else "",
            )
            for name, check in self.teachers.items()
        ]
        rows.append(("ensemble", format(self.ensemble, style), "", "", ""))
        header = ("teacher", self.metric, "chance", "differs from the ensemble", "")
        spread = "disagree on" if self.metric == "accuracy" else "have a variance of"
        lines = [
            format_table(header, rows),
            f"On {self.samples:,} samples, the teachers {spread} {self.disagreement:{style}}.",
        ]
        causes = [f"{name}: {check.cause}" for name, check in self.teachers.items() if check.cause]
        return "\n".join(lines + causes)
