from pathlib import Path

import keras

from keras_kd.export.served import Arrays, Runner, Served, Signature, name_outputs
from keras_kd.graph.layers import all_layers
from keras_kd.tensors.backend import compile_inference


def write(student: keras.Model, path: Path, signature: Signature, examples: Arrays) -> Runner:
    student.save(path)
    # Keras's own layers would shadow its operations of the same name, such as `Add`.
    kinds = map(type, all_layers(student))
    classes = {kind.__name__: kind for kind in kinds if not kind.__module__.startswith("keras.")}
    # Any code in the file is that of the model in memory, which has just written it.
    loaded = keras.saving.load_model(path, classes, compile=False, safe_mode=False)
    if student.compiled:
        # An optimizer's state can be twice the size of the weights.
        loaded.save(path)
    infer = compile_inference(Served(loaded), loaded.variables)
    return lambda inputs: name_outputs(infer(signature.pack(inputs)))
