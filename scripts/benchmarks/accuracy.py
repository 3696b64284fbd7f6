"""The small CIFAR-100 benchmark. Finished runs are cached, so it resumes after a kill.

python -m benchmarks.accuracy tune  --data cifar100.npz --cache DIR    validation images
python -m benchmarks.accuracy final --data cifar100.npz --cache DIR    test images, three seeds
"""

import argparse
import hashlib
import json
import statistics
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import keras

import keras_kd as kd
from benchmarks import cifar
from keras_kd.files import staged
from keras_kd.messages import format_table

SEEDS = (1, 2, 3)
FASTEST = {"precision": "auto", "policy": "mixed_bfloat16"}
LONG_EPOCHS, SHORT_EPOCHS = 40, 12


@dataclass(frozen=True)
class Run:
    """One way to train the student.

    Attributes:
        methods: The arguments of each function of `kd.methods` to use. None: the student alone.
        is_short: Adam and no augmentation, in place of the benchmark's recipe.
        is_stored: Whether it trains from `precompute`, with the default number of views.
        precision: The teachers'.
        policy: The student's dtype policy.
    """

    title: str
    methods: dict[str, dict[str, float]] = field(default_factory=dict)
    is_short: bool = False
    is_stored: bool = True
    precision: str = "float32"
    policy: str = "float32"
    views: int | None = None


def tuning_runs() -> list[Run]:
    methods = [{"ca_mkd": {"beta": beta}} for beta in (10, 30, 100)]
    methods += [{"fsp": {"weight": weight}} for weight in (1, 10, 100)]
    return [Run(f"short: {method}", method, is_short=True, **FASTEST) for method in methods]


def final_runs() -> list[Run]:
    default: dict[str, dict[str, float]] = {"ca_mkd": {}}
    return [
        Run("alone"),
        Run("default, fresh views, float32", default, is_stored=False),
        Run("default, stored views, auto, bfloat16 student", default, **FASTEST),
        Run("short: alone", is_short=True),
        Run("short: default", default, is_short=True),
    ]


def train(run: Run, seed: int, split: cifar.Split, teachers: list[keras.Model]) -> keras.Model:
    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy(run.policy)
    student = kd.models.vgg8(width=0.25)
    keras.config.set_dtype_policy("float32")
    views = cifar.Views(split, seed)
    epochs = SHORT_EPOCHS if run.is_short else LONG_EPOCHS
    optimizer = keras.optimizers.Adam() if run.is_short else cifar.cosine_sgd(epochs * len(views))
    data = split if run.is_short else (views,)
    batching = {"batch_size": cifar.BATCH_SIZE} if run.is_short else {}
    if not run.methods:
        cifar.compile_classifier(student, optimizer)
        student.fit(*data, **batching, epochs=epochs, verbose=0)
        return student

    method = [getattr(kd.methods, name)(**arguments) for name, arguments in run.methods.items()]
    distiller = kd.MultiTeacherDistiller(student, teachers, method, teacher_precision=run.precision)
    distiller.compile(optimizer)
    with tempfile.TemporaryDirectory() as folder:
        if run.is_stored:
            data = (
                distiller.precompute(*data, **batching, path=folder, views=run.views, verbose=2),
            )
        distiller.fit(*data, **batching, epochs=epochs, verbose=0)
    return student


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("stage", choices=["tune", "final"])
    parser.add_argument("--data", type=Path, required=True, help="x_train, y_train, x_test, y_test")
    parser.add_argument("--cache", type=Path, required=True, help="for the teachers and results")
    arguments = parser.parse_args()

    arguments.cache.mkdir(parents=True, exist_ok=True)
    splits = cifar.load_splits(arguments.data)
    teachers = [
        cifar.load_or_train_teacher(splits.teacher, seed, arguments.cache)
        for seed in cifar.TEACHER_SEEDS
    ]
    is_tuning = arguments.stage == "tune"
    runs, seeds = (tuning_runs(), SEEDS[:1]) if is_tuning else (final_runs(), SEEDS)
    scored = splits.validation if is_tuning else splits.test

    scores: dict[str, list[float]] = {run.title: [] for run in runs}
    for seed in seeds:
        for run in runs:
            digest = hashlib.sha256(repr(run).encode()).hexdigest()[:12]
            path = arguments.cache / f"{arguments.stage}_{digest}_{seed}.json"
            if not path.exists():
                start = time.perf_counter()
                score = cifar.accuracy(train(run, seed, splits.student, teachers), scored)
                result = {"run": run.title, "top1": score, "seconds": time.perf_counter() - start}
                with staged(path) as draft:
                    draft.write_text(json.dumps(result))
                print(f"seed {seed}: {result}", flush=True)
            scores[run.title].append(json.loads(path.read_text())["top1"])

    scores["teachers"] = [cifar.accuracy(teacher, scored) for teacher in teachers]
    rows = [
        (title, f"{statistics.mean(values):.1f}", ", ".join(f"{value:.1f}" for value in values))
        for title, values in scores.items()
    ]
    print(format_table(("run", "top-1", "each"), rows))


if __name__ == "__main__":
    main()
