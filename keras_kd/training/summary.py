"""Describes what the distiller found in its models."""

from keras_kd.graph.layout import Layout, Tap
from keras_kd.messages import format_table
from keras_kd.training.lesson import name_terms
from keras_kd.training.wiring import Wiring


def summarize(wiring: Wiring, width: int) -> str:
    blueprint = wiring.blueprint
    assert blueprint is not None
    rows = [_row("student", f"{wiring.model.count_params():,}", blueprint.student)]
    for name, record in blueprint.teachers.items():
        teacher = wiring.teachers.get(name)
        size = "not attached" if teacher is None else f"{teacher.model.count_params():,}"
        precision = wiring.chosen_precisions.get(name, wiring.precision)
        rows.append(_row(f"{name} ({precision})" if precision else name, size, record.layout))

    terms = [
        (
            name,
            objective.describe(),
            f"{float(objective.weight):g}" if objective.weight.schedule is None else "scheduled",
            type(objective.weighting).__name__.lower(),
            ", ".join(objective.needs),
        )
        for name, objective in name_terms([x for x in wiring.objectives if x.needs]).items()
    ]
    parts = [
        format_table(("model", "parameters", "outputs", "taps"), rows, width),
        format_table(("term", "compares", "weight", "weighting", "teachers"), terms, width),
    ]
    if wiring.teachers and (layers := wiring.student.augmentation):
        names = ", ".join(layer.name for layer in layers)
        parts.append(f"These layers of the student run once, ahead of all the models: {names}.")
    return "\n\n".join(parts)


def _row(name: str, size: str, layout: Layout) -> tuple[str, ...]:
    return name, size, _listed(layout.outputs), _listed(layout.taps)


def _listed(taps: tuple[Tap, ...]) -> str:
    return "\n".join(f"{tap.name} {'x'.join(str(n or '?') for n in tap.shape)}" for tap in taps)
