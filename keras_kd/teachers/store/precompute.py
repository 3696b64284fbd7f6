"""Plans a store or checks the one that is there, says what it will cost, and has it written."""

import shutil
from pathlib import Path

import numpy as np

from keras_kd.data import arrays
from keras_kd.devices import current_devices
from keras_kd.files import STAGING_PREFIX, free_bytes, remove_drafts
from keras_kd.messages import Reporter, format_size
from keras_kd.teachers.panel import MEASURED_SAMPLES, Panel
from keras_kd.teachers.signals import output_key, source_keys
from keras_kd.teachers.store import shards
from keras_kd.teachers.store.encoding import choose_signals, encode
from keras_kd.teachers.store.manifest import FILE_NAME, Manifest, StoredTeacher
from keras_kd.teachers.store.matching import find_stored, probe
from keras_kd.teachers.store.parts import PATTERN, Seal
from keras_kd.teachers.store.reader import SampleReader
from keras_kd.teachers.store.teacher_store import is_intact, listed_shards
from keras_kd.teachers.store.views import ViewStream
from keras_kd.teachers.store.writer import StoreWriter

SHARD_BYTES = 2**26


class StoreTooLarge(OSError):
    """Raised before anything is written."""


def precompute(
    folder: Path,
    panel: Panel,
    stream: ViewStream,
    views: int,
    chosen: dict[str, str],
    overwrite: bool,
    reporter: Reporter,
) -> None:
    """`chosen` holds the precisions that `"auto"` has settled on, and gains the new ones."""
    devices = current_devices()
    found = devices.together(
        lambda: (
            None if _is_vacant(folder) or overwrite else _resumable(folder, panel, stream, chosen)
        )
    )
    # Workers must make their variables in step, whatever their own folders hold.
    for theirs in devices.gather(chosen):
        chosen.update(theirs)
    panel.build_forms(stream.sample.x, chosen, reporter)
    planned = None if all(devices.gather(found is not None)) else _plan(panel, stream, views)
    manifest = found or planned
    assert manifest is not None
    devices.together(lambda: _write(folder, manifest, not found, panel, stream, views, reporter))


def _write(
    folder: Path,
    manifest: Manifest,
    is_new: bool,
    panel: Panel,
    stream: ViewStream,
    views: int,
    reporter: Reporter,
) -> None:
    free = free_bytes(folder)
    samples = stream.count_samples(limit=free // manifest.record_bytes)
    # The other workers' parts go on the same disk.
    whole = folder.parent if stream.part else folder
    size = views * samples * manifest.record_bytes
    amount = f"{views} view{'s' * (views > 1)} of {'about ' * (not stream.source.is_arrays)}"
    reporter.say(f"Storing {amount}{samples:,} samples in {whole}: {format_size(size)}.")
    # What the folder holds is either kept as a part of the store or deleted to make room for it.
    held = sum(path.stat().st_size for path in shards.find_shards(whole))
    if size > free + held:
        raise StoreTooLarge(
            f"The store must fit on the disk of {folder}: it needs {format_size(size)}, and "
            f"{format_size(free + held)} are free. "
            'Store fewer `views`, or only logits with `method="kd"`.'
        )

    for inner in (folder, *folder.glob("view_*")):
        remove_drafts(inner)
    if is_new:
        manifest.save(folder)
        for old_view in folder.glob("view_[0-9][0-9][0-9]"):
            shutil.rmtree(old_view)
    own = views * samples // (stream.part.total if stream.part else 1)
    reporter.follow(StoreWriter(folder, manifest, panel, stream).write(views), own)
    if stream.part:
        Seal(stream.orders).save(folder)


def _is_vacant(folder: Path) -> bool:
    if (folder / FILE_NAME).exists() and any(folder.glob("view_000")):
        return False
    entries = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    others = [name for name in entries if not name.startswith(STAGING_PREFIX)]
    if FILE_NAME in others:
        # Another program's manifest must not be overwritten.
        Manifest.load(folder)
    elif any(folder.glob(PATTERN)):
        raise FileExistsError(
            f"{folder} holds a store that was written in parts. Open it with "
            "`kd.TeacherStore(path)`, finish it with as many workers as before, or delete it."
        )
    elif others or folder.is_file():
        raise FileExistsError(
            f"`path` must be new, empty or a teacher store. Received: {folder}, which is none."
        )
    return True


def _resumable(
    folder: Path, panel: Panel, stream: ViewStream, chosen: dict[str, str]
) -> Manifest | None:
    """The manifest of the store that is there, or `None` if it has nothing to build on."""
    manifest = Manifest.load(folder)
    first = manifest.views[0][:1] if manifest.views else []
    if not (first and is_intact(shards.shard_path(folder, 0, 0), first[0])):
        return None
    reader = SampleReader([listed_shards(folder, manifest, 0)], manifest.dtypes)
    x = reader.read(0, np.arange(1), manifest.structure["x"])
    names = [find_stored(manifest, teacher, x, folder) for teacher in panel.teachers.values()]
    precisions = {name: stored.precision for name, stored in manifest.teachers.items()}
    inputs = {
        name: dtype for name, dtype in manifest.dtypes.items() if not name.startswith("teachers")
    }
    sample = shards.to_fields(stream.sample._asdict())
    differences = {
        "teachers": names != list(panel.teachers) or set(names) != set(precisions),
        "`teacher_precision`": panel.precision != "auto"
        and set(precisions.values()) != {panel.precision},
        "data": inputs != {name: _read_as(array) for name, array in sample.items()}
        or arrays.shapes_of_a_sample(x) != arrays.shapes_of_a_sample(stream.sample.x),
        "objectives": any(
            not {source for key in manifest.teachers[name].signals for source in source_keys(key)}
            <= set(teacher.wanted())
            for name, teacher in zip(names, panel.teachers.values(), strict=True)
        ),
        "random layers in the student": manifest.augmentation != stream.signature,
    }
    if cause := next((name for name, differs in differences.items() if differs), None):
        raise FileExistsError(
            f"{folder} holds a store that was written with other {cause}. Open it with "
            "`kd.TeacherStore(path)`, or replace it by passing `overwrite=True`."
        )
    if panel.precision == "auto":
        chosen.update({name: precision for name, precision in precisions.items() if precision})
    return manifest


def _plan(panel: Panel, stream: ViewStream, views: int) -> Manifest:
    batch_size = stream.source.batch_size
    sample = arrays.take_samples(stream.sample, slice(min(batch_size, MEASURED_SAMPLES)))
    panel.observe_heads(stream.sample.x)
    statistics, values = panel.measure(stream.sample.x), panel.infer(sample.x)
    teachers = {
        name: StoredTeacher(
            fingerprint=teacher.fingerprint,
            probe=probe(teacher, sample.x),
            precision=panel.forms[name].precision,
            signals=choose_signals(teacher, values[name]),
            statistics=dict(statistics[name]),
            activations={
                output_key(output): head.activation
                for output, head in zip(
                    teacher.layout.outputs, teacher.extractor.heads, strict=True
                )
            },
        )
        for name, teacher in panel.teachers.items()
    }
    signals = {name: stored.signals for name, stored in teachers.items()}
    record = encode(panel, signals, sample, batch_size)
    count = arrays.count_samples(sample)
    shard_batches = SHARD_BYTES * count // arrays.count_bytes(record) // batch_size
    return Manifest(
        teachers=teachers,
        structure=shards.field_names(record),
        dtypes={name: _read_as(array) for name, array in shards.to_fields(record).items()},
        augmentation=stream.signature,
        batch_size=batch_size,
        record_bytes=arrays.count_bytes(shards.with_compact_inputs(record)) // count,
        shard_samples=max(1, shard_batches) * batch_size,
        planned_views=views,
    )


def _read_as(array: np.ndarray) -> str:
    return "float32" if array.dtype == "float64" else array.dtype.name
