"""Finds the output of a teacher that each output of the student learns from."""

from collections.abc import Mapping, Sequence

from keras_kd.graph.extractor import Extractor
from keras_kd.graph.layout import Tap
from keras_kd.teachers.teacher import Teacher


def pair_outputs(
    name: str, teacher: Teacher, extractor: Extractor, student: Sequence[Tap], must_match: bool
) -> list[str]:
    """The teacher's output names in the student's order, or all of them if none need match."""
    student_names = [tap.name for tap in student]
    chosen = teacher.output
    if chosen is not None and not isinstance(chosen, Mapping):
        chosen = {student_names[0]: chosen} if len(student) == 1 else {}
    if chosen is not None and not (chosen and set(chosen) <= set(student_names)):
        raise ValueError(
            f"`output` of {name} must be a dict whose keys are among the student's outputs, "
            f"{student_names}. Received: output={teacher.output!r}"
        )

    features = [extractor.select(selector, "features") for selector in teacher.features or ()]
    candidates = [key for key, tensor in extractor.outputs.items() if tensor not in features]
    paired = []
    for tap in student:
        if chosen and tap.name in chosen:
            paired.append(extractor.output_name(chosen[tap.name], "output"))
        elif (guess := _guess(extractor, candidates, tap, is_alone=len(student) == 1)) is not None:
            paired.append(guess)
        elif must_match:
            example = "name" if len(student) == 1 else f"{{{tap.name!r}: name}}"
            raise ValueError(
                f"{name} must have an output for the student's {tap.name!r}. Pair them with "
                f"`kd.Teacher(model, output={example})`. "
                f"Received outputs: {list(extractor.outputs)}"
            )
        else:
            return candidates or list(extractor.outputs)
    return paired


def require_same_classes(name: str, teacher: Sequence[Tap], student: Sequence[Tap]) -> None:
    for theirs, ours in zip(teacher, student, strict=False):
        is_same_rank = len(theirs.shape[:-1]) == len(ours.shape[:-1])
        if theirs.channels != ours.channels or not is_same_rank or len(teacher) != len(student):
            raise ValueError(
                f"{name} must have the student's {ours.channels} classes or outputs, since their "
                f'logits are compared; `method="fsp"` compares none. Received shapes: '
                f"{name}={theirs.shape}, student={ours.shape}"
            )


def _guess(extractor: Extractor, candidates: list[str], tap: Tap, is_alone: bool) -> str | None:
    if tap.name in candidates:
        return tap.name
    if not is_alone:
        return None
    if len(candidates) == 1:
        return candidates[0]
    if "logits" in candidates:
        return "logits"
    alike = [key for key in candidates if tuple(extractor.outputs[key].shape[1:]) == tap.shape]
    return alike[0] if len(alike) == 1 else None
