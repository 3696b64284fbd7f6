"""Training the student must not change a teacher."""

import keras

from keras_kd.graph.layers import all_layers


def require_separate(student: keras.Model, teacher: keras.Model, name: str) -> None:
    layers = {id(layer) for layer in all_layers(teacher)}
    variables = {id(variable) for variable in teacher.weights}
    shared = [x.name for x in all_layers(student) if id(x) in layers and _changes_in_training(x)]
    shared += [variable.path for variable in student.trainable_weights if id(variable) in variables]
    if shared:
        raise ValueError(
            f"`student` and {name} must share no trainable layer, or training would change the "
            f"teacher. Give the student a copy, or freeze it. "
            f"Received the shared layer {shared[0]!r}"
        )


def _changes_in_training(layer: keras.Layer) -> bool:
    if isinstance(layer, keras.layers.BatchNormalization):
        return layer.trainable
    return bool(layer.trainable_weights)
