"""The student as the distiller runs it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import keras

from keras_kd.graph.augmentation import split_augmentation
from keras_kd.graph.extractor import Extractor, Selector
from keras_kd.graph.feeding import Feeder
from keras_kd.graph.fusing import fuse_batch_norm
from keras_kd.graph.heads import Scores
from keras_kd.graph.inputs import input_names, match_inputs
from keras_kd.graph.layers import MaskReader, all_layers
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.backend import to_float32, to_tensors

OWNER = "the student"


class StudentOutputs(NamedTuple):
    scores: list[Scores]
    masks: list[Tensor | None]
    maps: dict[int, Tensor]


class Student:
    """The student's graph, split into its leading random layers and the rest."""

    def __init__(
        self,
        model: keras.Model,
        sample: Nested,
        features: Sequence[Selector] | None,
        outputs: Sequence[Selector] | None,
        reads_maps: bool,
    ) -> None:
        self.model = model
        self.extractor = extractor = Extractor(Feeder(model, OWNER), sample)
        if outputs is None:
            taps = [extractor.select(selector, "student_features") for selector in features or ()]
            names = [name for name, tensor in extractor.outputs.items() if tensor not in taps]
        else:
            names = [extractor.output_name(selector, "student_output") for selector in outputs]
        extractor.choose_outputs(names or list(extractor.outputs))
        if reads_maps:
            extractor.choose_taps(features, "student_features")
        self.layout = extractor.layout
        self.augmentation, graph = split_augmentation(extractor.graph)
        self.graph = fuse_batch_norm(graph)
        self._crops = any("Crop" in type(layer).__name__ for layer in self.augmentation)
        self._feeder = replace(extractor.feeder, is_cropped=self._crops)
        self._pass = _Pass(self)

    @property
    def layer_metrics(self) -> list[keras.Metric]:
        """The metrics that the student's layers update themselves."""
        layers = [layer for layer in all_layers(self.model) if not isinstance(layer, keras.Model)]
        return list({id(metric): metric for layer in layers for metric in layer.metrics}.values())

    @property
    def augmentation_signature(self) -> list[str]:
        def describe(layer: keras.Layer) -> str:
            config = layer.get_config()
            settings = {
                key: config[key] for key in config.keys() - {"name", "seed", "dtype", "trainable"}
            }
            return f"{type(layer).__name__}{json.dumps(settings, sort_keys=True, default=str)}"

        return [describe(layer) for layer in self.augmentation]

    def view(self, x: Nested, training: bool) -> Nested:
        """Applies the leading random layers, whose result the teachers must see too."""
        if not self.augmentation:
            return x
        x = to_tensors(x)
        inputs = self.graph.inputs
        images = self.extractor.feeder(x) if self._crops else match_inputs(inputs, x, OWNER)
        images = keras.tree.flatten(images)[0]
        for layer in self.augmentation:
            images = layer(images, training=training)
        name = input_names(inputs)[0]
        is_entry = isinstance(x, dict) and name in x
        return {**x, name: to_float32(images)} if is_entry else to_float32(images)

    def run(self, view: Nested, training: bool, with_maps: bool) -> StudentOutputs:
        inputs = self._feeder(view)
        if self._crops:
            inputs = match_inputs(self.graph.inputs, inputs, OWNER)
        values, masks, maps = self._pass(inputs, training=training, with_maps=with_maps)
        return StudentOutputs(
            self.extractor.as_scores(values),
            [mask[0] if mask else None for mask in masks],
            dict(zip(self.extractor.taps, map(self.extractor.as_map, maps), strict=False)),
        )


class _Pass(keras.Layer):
    """Keras clears `add_loss` terms at the outermost call, so there must be just one."""

    def __init__(self, student: Student) -> None:
        super().__init__(name="student_pass", autocast=False, dtype="float32")
        self.student = student
        self.model = student.model
        self.read_mask = MaskReader()
        self.built = True

    def call(self, inputs: Nested, training: bool = False, with_maps: bool = False) -> Nested:
        extractor = self.student.extractor
        taps = list(extractor.taps.values()) if with_maps else []
        wanted = (extractor.sources, taps, extractor.graph.outputs)
        values, maps, _ = extractor.run(inputs, wanted, self.student.graph, training)
        return values, [self.read_mask(value) for value in values], maps
