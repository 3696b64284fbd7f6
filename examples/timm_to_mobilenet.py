"""Puts new heads on timm's ResNet-18 and ResNet-50, and distils both into an int8 MobileNet.

    pip install '.[hub,litert]'
    python examples/timm_to_mobilenet.py photos/ run/

`photos/` has `train/<class>/…` and `test/<class>/…`.
"""

import sys
from pathlib import Path

import keras
import keras_hub

import keras_kd as kd

SIZE = (96, 96)
photos, out = map(Path, sys.argv[1:])
keras.utils.set_random_seed(0)
training = keras.utils.image_dataset_from_directory(photos / "train", image_size=SIZE)

teachers = []
for name in ("resnet18", "resnet50"):
    teachers.append(path := out / f"{name}.keras")
    if path.exists():
        continue
    teacher = keras_hub.models.ImageClassifier.from_preset(
        f"hf://timm/{name}.a1_in1k", num_classes=len(training.class_names)
    )
    teacher.preprocessor.image_size = SIZE
    teacher.backbone.trainable = False
    teacher.compile(keras.optimizers.Adam(0.003))
    teacher.fit(training, epochs=2, verbose=2)
    out.mkdir(exist_ok=True)
    teacher.save(path)

run = kd.distill(
    teachers=teachers, student="MobileNet", data=photos, out=out, epochs=8, formats=["litert_int8"]
)
print(run)
