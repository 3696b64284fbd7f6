"""The two jobs that run the teachers without training: checking them, and storing their outputs."""

from pathlib import Path

from keras_kd.arguments import require_count, unknown_name
from keras_kd.data.source import Batch, Source
from keras_kd.devices import current_devices
from keras_kd.messages import Reporter
from keras_kd.teachers.check.examination import Examination, spread_batches
from keras_kd.teachers.check.report import CheckReport
from keras_kd.teachers.pairing import require_same_classes
from keras_kd.teachers.store.parts import Part
from keras_kd.teachers.store.precompute import precompute
from keras_kd.teachers.store.teacher_store import TeacherStore
from keras_kd.teachers.store.views import ViewStream
from keras_kd.tensors.backend import preserved_random_state, to_numpy
from keras_kd.training.supervision import Compilation, Supervision
from keras_kd.training.wiring import Wiring

DEFAULT_VIEWS = 4


def check_teachers(
    wiring: Wiring,
    compilation: Compilation,
    source: Source,
    samples: int,
    output: str | None,
    reporter: Reporter,
) -> CheckReport:
    require_count("samples", samples)
    wiring.refresh()
    panel, student, sample = wiring.panel, wiring.student, source.sample()
    for name, teacher in panel.teachers.items():
        require_same_classes(name, teacher.layout.outputs, student.layout.outputs)
    with preserved_random_state():
        supervision = Supervision(student, compilation, sample, must_know=sample.y is not None)
    if output is not None and output not in supervision.names:
        raise unknown_name("output", output, supervision.names)
    index = 0 if output is None else supervision.names.index(output)
    if supervision.labels(sample.y)[index] is None:
        raise ValueError("`check` must be given labels. Received: y=None")

    view = wiring.view_of(sample.x)
    panel.observe_heads(view)
    panel.build_forms(view, wiring.chosen_precisions, reporter)
    batches = (
        Batch(wiring.view_of(batch.x), supervision.labels(batch.y)[index])
        for batch in spread_batches(source, samples)
    )
    return Examination(panel, supervision.tasks[index], index).report(batches)


def store_teachers(
    wiring: Wiring,
    source: Source,
    folder: Path,
    views: int | None,
    steps_per_view: int | None,
    part: tuple[int, int] | None,
    overwrite: bool,
    reporter: Reporter,
) -> TeacherStore | None:
    """The workers of a strategy each write a part. The caller of a lone `part` gets no store."""
    devices = current_devices()
    own = None if part is None else Part.of(part)
    if devices.workers > 1:
        if own:
            raise ValueError(
                f"`part` must be left out under a strategy's workers. Received: {part}"
            )
        own = Part(devices.worker, devices.workers)
    if own:
        own.require_fits(folder)
    student = wiring.student
    if views is None:
        # Arrays give the same view every time, unless the student's own layers vary it.
        views = 1 if source.is_arrays and not student.augmentation else DEFAULT_VIEWS
    require_count("views", views)
    if steps_per_view is not None:
        require_count("steps_per_view", steps_per_view)
    wiring.refresh()
    stream = ViewStream(
        source,
        steps_per_view,
        sample=source.sample()._replace(x=wiring.view_of(source.sample().x)),
        augment=lambda x: to_numpy(student.view(x, training=True)),
        signature=student.augmentation_signature,
        part=own,
    )
    chosen = wiring.chosen_precisions
    target = own.folder(folder) if own else folder
    precompute(target, wiring.panel, stream, views, chosen, overwrite, reporter)
    return None if part else TeacherStore(folder)
