"""The published CIFAR-100 recipe of CA-MKD, teachers included. Run it again to resume it.

python -m benchmarks.full_scale --data cifar100.npz --cache DIR --teacher vgg13 --student vgg8
"""

import argparse
from pathlib import Path

import keras
from keras.optimizers.schedules import PiecewiseConstantDecay

import keras_kd as kd
from benchmarks import cifar

EPOCHS, MILESTONES = 240, (150, 180, 210)
DECAY = 5e-4
TEACHER_SEEDS = (101, 102, 103)
STUDENT_SEED = 1


class DecayedSGD(keras.optimizers.SGD):
    """L2 decay as a part of the gradient. Keras's `weight_decay` would bypass the momentum."""

    def update_step(self, gradient, variable, learning_rate) -> None:
        super().update_step(gradient + DECAY * variable, variable, learning_rate)


def optimizer_for(architecture: str, steps: int) -> DecayedSGD:
    rate = 0.01 if architecture in ("mobilenet_v2", "shufflenet_v2") else 0.05
    boundaries = [steps * epoch // EPOCHS for epoch in MILESTONES]
    schedule = PiecewiseConstantDecay(boundaries, [rate / 10**drops for drops in range(4)])
    return DecayedSGD(schedule, momentum=0.9, nesterov=True)


def train(
    name: str, seed: int, teachers: list[keras.Model], split: cifar.Split, epochs: int, path: Path
) -> keras.Model:
    """The model saved at `path`, which is trained first if need be: alone, or from `teachers`."""
    if not path.exists():
        keras.utils.set_random_seed(seed)
        model = trained = kd.models.get(name)()
        views = cifar.views(split, seed)
        if teachers:
            method = cifar.published_ca_mkd(len(teachers), len(views))
            trained = kd.MultiTeacherDistiller(model, teachers, method)
        cifar.compile_classifier(trained, optimizer_for(name, epochs * len(views)))
        cifar.fit_and_save(trained, model, views, epochs, path)
    return keras.saving.load_model(path, compile=False)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, help=cifar.DATA_HELP)
    parser.add_argument("--cache", type=Path, required=True, help="for models and checkpoints")
    for role in ("--teacher", "--student"):
        parser.add_argument(role, choices=kd.models.BY_NAME, required=True)
    parser.add_argument("--epochs", type=int, default=EPOCHS, help="the schedule scales with it")
    options = parser.parse_args(arguments)

    training, test = cifar.load_data(options.data)
    folder = options.cache / f"{options.epochs}_epochs"
    models: dict[str, keras.Model] = {}
    for seed in TEACHER_SEEDS:
        path = folder / f"{options.teacher}_{seed}.keras"
        models[path.stem] = train(options.teacher, seed, [], training, options.epochs, path)
    path = folder / f"{options.student}_from_{options.teacher}.keras"
    teachers = list(models.values())
    models[path.stem] = train(
        options.student, STUDENT_SEED, teachers, training, options.epochs, path
    )
    for name, model in models.items():
        print(f"{name}: {cifar.accuracy(model, test):.2f}% of the test images, at the last epoch")


if __name__ == "__main__":
    main()
