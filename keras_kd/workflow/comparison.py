"""Compares the student with its teachers and its baseline, on images that it never trained on."""

from dataclasses import asdict

import keras
import numpy as np

from keras_kd.data import arrays
from keras_kd.data.images.image_set import ImageSet
from keras_kd.tensors.backend import to_numpy
from keras_kd.weighting import Weighting
from keras_kd.workflow.measures import BATCH_SIZE, Measures
from keras_kd.workflow.run_folder import Record

Measured = tuple[Measures, np.ndarray]
SHOWN_DISAGREEMENTS = 18


def compare(
    images: ImageSet,
    teachers: dict[str, Measured],
    students: dict[str, Measured],
    weighting: Weighting,
) -> Record:
    """`students` holds `"student"`, and may hold `"baseline"`."""
    labels, classes = images.scored.labels, images.classes
    teacher_logits = np.stack([logits for _, logits in teachers.values()], axis=1)
    beliefs = to_numpy(keras.ops.softmax(teacher_logits)).mean(axis=1)
    answers = {name: logits.argmax(axis=1) for name, (_, logits) in students.items()}
    answers["ensemble"] = beliefs.argmax(axis=1)
    right = {name: (given == labels).astype(float) for name, given in answers.items()}

    each = [asdict(measures) for measures, _ in teachers.values()]
    together = {key: sum(figures[key] for figures in each) for key in each[0]}
    models = {name: asdict(measures) for name, (measures, _) in students.items()}
    batches = arrays.split((teacher_logits, labels, students["student"][1]), BATCH_SIZE)
    trust = np.hstack([to_numpy(weighting(z.swapaxes(0, 1), y, own)) for z, y, own in batches])
    return {
        "teachers": dict(zip(teachers, each, strict=True)),
        "ensemble": together | {"accuracy": float(right["ensemble"].mean())},
        **models,
        "student_minus": {
            name: _mean_and_margin(right["student"] - right[name])
            for name in right
            if name != "student"
        },
        "by_class": _by_class(labels, classes, right, dict(zip(teachers, trust, strict=True))),
        "disagreements": _disagreements(images, answers, beliefs),
    }


def _mean_and_margin(differences: np.ndarray) -> Record:
    """The margin is that of a 95% interval over images. It says nothing of other seeds."""
    margin = 1.96 * differences.std() / np.sqrt(len(differences))
    return {"accuracy": float(differences.mean()), "margin": float(margin)}


def _by_class(
    labels: np.ndarray,
    classes: list[str],
    right: dict[str, np.ndarray],
    trust: dict[str, np.ndarray],
) -> list[Record]:
    """From the class where the student is furthest behind the ensemble."""
    counts = np.bincount(labels)
    accuracies, weights = (
        {name: np.bincount(labels, values) / counts.clip(1) for name, values in group.items()}
        for group in (right, trust)
    )
    rows = [
        {"name": classes[label], "images": int(counts[label])}
        | {name: float(means[label]) for name, means in accuracies.items()}
        | {"weights": {name: float(means[label]) for name, means in weights.items()}}
        for label in np.flatnonzero(counts)
    ]
    return sorted(rows, key=lambda row: (row["student"] - row["ensemble"], -row["images"]))


def _disagreements(images: ImageSet, answers: dict[str, np.ndarray], beliefs: np.ndarray) -> Record:
    """The examples are those where the ensemble is surest, of as many classes as possible."""
    scored = images.scored
    rows = np.flatnonzero(answers["student"] != answers["ensemble"])
    rows = rows[np.argsort(-beliefs[rows].max(axis=1))]
    firsts = np.sort(np.unique(scored.labels[rows], return_index=True)[1])
    shown = [*rows[firsts], *np.delete(rows, firsts)][:SHOWN_DISAGREEMENTS]
    examples = [
        {"row": int(row), "image": scored.names[row], "label": images.classes[scored.labels[row]]}
        | {name: images.classes[answers[name][row]] for name in ("student", "ensemble")}
        for row in shown
    ]
    return {"share": len(rows) / len(scored), "examples": examples}
