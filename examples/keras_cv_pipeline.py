"""Distils three keras-cv classifiers inside an ordinary Keras pipeline, and serves the student.

    pip install '.[cv]' tensorboard
    python examples/keras_cv_pipeline.py cifar10 run/

The first argument names a tfds dataset of small RGB images.
"""

import sys
from pathlib import Path

import keras
import keras_cv
import tensorflow as tf
import tensorflow_datasets as tfds

import keras_kd as kd

out = Path(sys.argv[2])
keras.utils.set_random_seed(0)
splits, info = tfds.load(
    sys.argv[1], split=["train[:90%]", "train[90%:]", "test"], as_supervised=True, with_info=True
)
training = splits[0].shuffle(10_000).batch(64).prefetch(2)
validation, test = (split.batch(64) for split in splits[1:])
classes, shape = info.features["label"].num_classes, info.features["image"].shape

stages = {"stackwise_filters": [64, 96], "stackwise_blocks": [2, 2], "stackwise_strides": [1, 2]}
inputs = {"include_rescaling": True, "input_shape": shape}
backbones = {
    "resnet": keras_cv.models.ResNetBackbone(**stages, **inputs, block_type="basic_block"),
    "resnet_v2": keras_cv.models.ResNetV2Backbone(**stages, **inputs, block_type="basic_block"),
    "densenet": keras_cv.models.DenseNetBackbone(stackwise_num_repeats=[1, 1], **inputs),
}
teachers = {name: keras_cv.models.ImageClassifier(x, classes) for name, x in backbones.items()}
for teacher in teachers.values():
    teacher.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    teacher.fit(training, epochs=4, verbose=2)

student = kd.models.resnet8(classes, shape, width=0.5)
distiller = kd.MultiTeacherDistiller(student, teachers)
distiller.check(validation)
distiller.compile(keras.optimizers.Adam(0.01), metrics=["accuracy"])
callbacks = [
    keras.callbacks.BackupAndRestore(out / "backup"),
    keras.callbacks.EarlyStopping("val_accuracy", patience=3, restore_best_weights=True),
    keras.callbacks.ReduceLROnPlateau(patience=1),
    keras.callbacks.TensorBoard(out / "logs"),
]
distiller.fit(training, validation_data=validation, epochs=6, callbacks=callbacks, verbose=2)
distiller.export(out / "student")

served = tf.saved_model.load(out / "student")
right = tf.concat([tf.argmax(served.serve_uint8(x), 1) == y for x, y in test], 0)
print(f"The served student is right on {right.numpy().mean():.1%} of the test images.")
