from pathlib import Path

import keras

from keras_kd.export.served import Arrays, Runner, Served, Signature, name_outputs
from keras_kd.tensors.backend import to_numpy


def write(student: keras.Model, path: Path, signature: Signature, examples: Arrays) -> Runner:
    import tensorflow as tf

    archive = keras.export.ExportArchive()
    serve = archive.track_and_add_endpoint("serve", Served(student), [signature.structure])
    spec = signature.structure
    if isinstance(spec, keras.InputSpec) and len(spec.shape) == 4 and spec.dtype == "float32":
        # Images are decoded as bytes, and `fit` took them so.
        from_bytes = tf.function(lambda x: serve(tf.cast(x, "float32")), autograph=False)
        from_bytes.get_concrete_function(tf.TensorSpec(spec.shape, "uint8", spec.name))
        archive.add_endpoint("serve_uint8", from_bytes)
    archive.write_out(str(path), verbose=False)
    loaded = tf.saved_model.load(str(path))
    return lambda inputs: to_numpy(name_outputs(loaded.serve(signature.pack(inputs))))
