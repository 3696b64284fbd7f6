from pathlib import Path

import keras

from keras_kd.export.served import Arrays, Runner, Served, Signature, name_outputs
from keras_kd.graph.layers import custom_classes
from keras_kd.tensors.backend import compile_inference


def write(student: keras.Model, path: Path, signature: Signature, examples: Arrays) -> Runner:
    student.save(path)
    classes = custom_classes(student)
    # Any code in the file is that of the model in memory, which has just written it.
    loaded = keras.saving.load_model(path, classes, compile=False, safe_mode=False)
    if student.compiled:
        # An optimizer's state can be twice the size of the weights.
        loaded.save(path)
    infer = compile_inference(Served(loaded), loaded.variables)
    return lambda inputs: name_outputs(infer(signature.pack(inputs)))
