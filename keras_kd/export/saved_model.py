from pathlib import Path

import keras

from keras_kd.export.served import Arrays, Runner, Served, Signature, name_outputs
from keras_kd.tensors.backend import to_numpy


def write(student: keras.Model, path: Path, signature: Signature, examples: Arrays) -> Runner:
    import tensorflow as tf

    Served(student).export(str(path), input_signature=[signature.structure], verbose=False)
    loaded = tf.saved_model.load(str(path))
    return lambda inputs: to_numpy(name_outputs(loaded.serve(signature.pack(inputs))))
