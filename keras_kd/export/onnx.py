from pathlib import Path

import keras

from keras_kd.export.served import Arrays, Runner, Served, Signature


def write(student: keras.Model, path: Path, signature: Signature, examples: Arrays) -> Runner:
    import onnxruntime
    import tensorflow as tf
    import tf2onnx

    specs = signature.tensor_specs()
    function = tf.function(signature.flat_call(Served(student)), autograph=False)
    tf2onnx.convert.from_function(function, specs, output_path=str(path))
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    # The converter may respell an input's name, but keeps its position.
    taken, given = (
        [x.name for x in side] for side in (session.get_inputs(), session.get_outputs())
    )

    def run(inputs: Arrays) -> Arrays:
        feed = dict(zip(taken, (inputs[name] for name in signature.specs), strict=True))
        return dict(zip(given, session.run(given, feed), strict=True))

    return run
