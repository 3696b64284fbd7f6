"""Distils three wide networks into a narrow one, on a table in which most rows have no label.

    pip install . pandas
    python examples/mostly_unlabelled_table.py table.csv COLUMN student/

`COLUMN` holds the class, or nothing. The other columns hold numbers or words.
"""

import sys

import keras
import pandas as pd
import tensorflow as tf
from keras import layers

import keras_kd as kd

keras.utils.set_random_seed(0)
table = pd.read_csv(sys.argv[1]).sample(frac=1, random_state=0)
labels, classes = pd.factorize(table.pop(sys.argv[2]), sort=True)  # An empty cell becomes -1.
labelled = (labels >= 0).nonzero()[0]
test, known = labelled[: len(labelled) // 3], labelled[len(labelled) // 3 :]
training = [*known, *(labels < 0).nonzero()[0]]


def columns(rows):
    return {name: column.to_numpy()[rows, None] for name, column in table.items()}


def batches(rows, size=128):
    return (
        tf.data.Dataset.from_tensor_slices((columns(rows), labels[rows]))
        .shuffle(len(rows))
        .batch(size)
    )


def network(*widths):
    inputs, encoded = {}, []
    for name, values in columns(known).items():
        is_text = values.dtype == object
        encoder = layers.StringLookup(output_mode="one_hot") if is_text else layers.Normalization()
        encoder.adapt(values)
        inputs[name] = keras.Input((1,), dtype="string" if is_text else "float32", name=name)
        encoded.append(keras.ops.cast(encoder(inputs[name]), "float32"))
    x = layers.concatenate(encoded)
    for width in widths:
        x = layers.Dense(width, "relu")(x)
    return keras.Model(inputs, layers.Dense(len(classes), "softmax")(x))


def trained_alone(model, epochs):
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(batches(known, 32), epochs=epochs, verbose=0)
    return model


teachers = [trained_alone(network(width, width), epochs=30) for width in (128, 192, 256)]
distiller = kd.MultiTeacherDistiller(network(24), teachers)
distiller.check(batches(test))
distiller.compile(keras.optimizers.Adam(0.01), metrics=["accuracy"])
distiller.fit(batches(training), epochs=10, verbose=2)
distiller.export(sys.argv[3])

for name, model in {"alone": trained_alone(network(24), 60), "distilled": distiller}.items():
    _, accuracy = model.evaluate(batches(test), verbose=0)
    print(f"The student, {name}: {accuracy:.1%} of {len(test):,} held-out rows")
