"""One teacher as the distiller uses it."""

from collections.abc import Collection, Sequence

from keras import KerasTensor

from keras_kd.graph import hub
from keras_kd.graph.extractor import Extractor
from keras_kd.graph.feeding import Feeder
from keras_kd.graph.graph import Graph
from keras_kd.graph.layers import all_layers
from keras_kd.graph.layout import Tap
from keras_kd.teachers.fingerprint import fingerprint
from keras_kd.teachers.pairing import pair_outputs, require_same_classes
from keras_kd.teachers.signals import Signals, map_key, output_key, source_keys
from keras_kd.teachers.teacher import Teacher
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.backend import to_float32


class FrozenTeacher:
    """A teacher's graph, with the outputs and taps that the objectives read.

    Attributes:
        needs: The keys of the signals that the objectives read.
    """

    def __init__(
        self,
        name: str,
        teacher: Teacher,
        sample: Nested,
        student_outputs: Sequence[Tap],
        *,
        reads_outputs: bool,
        reads_maps: bool,
    ) -> None:
        _require_scaling(name, teacher)
        self.name = name
        self.model = teacher.model
        self.feeder = Feeder(teacher.model, name, teacher.preprocess)
        self.extractor = Extractor(self.feeder, sample)
        paired = pair_outputs(name, teacher, self.extractor, student_outputs, reads_outputs)
        self.extractor.choose_outputs(paired)
        if reads_maps:
            self.extractor.choose_taps(teacher.features, "features")
        self.layout = self.extractor.layout
        if reads_outputs:
            require_same_classes(name, self.layout.outputs, student_outputs)
        self.needs: Collection[str] = ()
        self.fingerprint = fingerprint(self.model)

    @property
    def supports_jit(self) -> bool:
        calls = [call for call in self.extractor.graph.calls if call.is_layer]
        return all(layer.supports_jit for call in calls for layer in all_layers(call.operation))

    def wanted(self) -> dict[str, KerasTensor]:
        """The outputs, and the taps from which the needed signals come."""
        sources = {source for key in self.needs for source in source_keys(key)}
        taps = {map_key(tap): self.extractor.taps[tap.index] for tap in self.layout.taps}
        outputs = zip(map(output_key, self.layout.outputs), self.extractor.sources, strict=True)
        return dict(outputs) | {key: tensor for key, tensor in taps.items() if key in sources}

    def run(self, inputs: Nested, graph: Graph) -> dict[str, Tensor]:
        """Runs a form of the graph on inputs that the feeder made."""
        return {
            key: self.extractor.as_map(value) if key.startswith("map") else to_float32(value)
            for key, value in self.extractor.run(inputs, self.wanted(), graph).items()
        }

    def signals(self, values: dict[str, Tensor]) -> Signals:
        return Signals(values, self.layout.outputs, self.extractor)


def _require_scaling(name: str, teacher: Teacher) -> None:
    model = teacher.model
    scales_nothing = hub.is_image_task(model) and not hub.scales_pixels(hub.image_converter(model))
    if teacher.preprocess is None and scales_nothing:
        raise ValueError(
            f"{name} needs `preprocess=`: its keras-hub preprocessor scales nothing, so the range "
            "of pixels that it expects is unknown. For example, pass "
            "`kd.Teacher(model, preprocess=lambda x: x / 127.5 - 1)`. Received: preprocess=None"
        )
