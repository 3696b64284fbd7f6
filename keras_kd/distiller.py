import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import keras

from keras_kd import methods
from keras_kd.arguments import unknown_name
from keras_kd.data.source import Batch, Source
from keras_kd.export.served import serving_signature
from keras_kd.export.verified import ExportedFile, export_student
from keras_kd.graph.extractor import Selector
from keras_kd.messages import Reporter
from keras_kd.objectives.coefficient import Coefficient, Setting
from keras_kd.teachers.annotation import split_annotation
from keras_kd.teachers.check.report import CheckReport
from keras_kd.teachers.precision import PRECISIONS
from keras_kd.teachers.store.stored_batches import StoredBatches
from keras_kd.teachers.store.teacher_store import TeacherStore
from keras_kd.teachers.teacher import Teachers, as_selectors, name_teachers
from keras_kd.tensors import Nested
from keras_kd.training import saved_state
from keras_kd.training.blueprint import Blueprint
from keras_kd.training.distributed_model import DistributedModel, in_scope
from keras_kd.training.loss_scaling import with_loss_scaling
from keras_kd.training.preparation import Preparation
from keras_kd.training.steps import Steps, steps_for
from keras_kd.training.summary import summarize
from keras_kd.training.supervision import Compilation
from keras_kd.training.teacher_runs import check_teachers, store_teachers
from keras_kd.training.wiring import Wiring


@keras.saving.register_keras_serializable("keras_kd")
class MultiTeacherDistiller(DistributedModel):
    """Trains `student` on its labels and on what one or more frozen teachers know.

    Args:
        student: The model to train. It is trained in place.
        teachers: A model, a list, or a dict from name to model. Each may be a `kd.Teacher`.
        method: The name of a function in `kd.methods`, an objective, or a list of either.
        label_weight: Scales the label loss: a number or a schedule. At 0, labels are optional.
        teacher_precision: `"float32"`, `"bfloat16"`, `"float16"`, `"int8"`, or `"auto"` for the
            fastest that agrees with float32. Left out, each teacher follows its own dtype policy.
        student_features: The student's taps, like `features` of `kd.Teacher`.
        student_output: The outputs of the student to train, if not all.
        name: The model's name.

    >>> from keras_kd.models import resnet8
    >>> distiller = MultiTeacherDistiller(resnet8(10, width=0.25), teachers=[resnet8(10)])
    >>> distiller.compile(optimizer="adam", metrics=["accuracy"])
    >>> x, y = keras.ops.ones((4, 32, 32, 3)), keras.ops.arange(4)
    >>> sorted(distiller.fit(x, y, verbose=0).history)
    ['accuracy', 'feature_loss', 'label_loss', 'logit_loss', 'loss', 'teacher_0_weight']
    """

    jit_compile: bool

    def __init__(
        self,
        student: keras.Model,
        teachers: Teachers | Blueprint,
        method: methods.Method = "ca_mkd",
        label_weight: Setting = 1.0,
        teacher_precision: str | None = None,
        student_features: Selector | Sequence[Selector] | None = None,
        student_output: Selector | Sequence[Selector] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, autocast=False, dtype="float32")
        if not isinstance(student, keras.Model):
            raise ValueError(f"`student` must be a `keras.Model`. Received: student={student!r}")
        if teacher_precision not in (None, "auto", *PRECISIONS):
            raise unknown_name("teacher_precision", teacher_precision, ("auto", *PRECISIONS))
        self._devices.require_on_all("student", student.variables)
        self.student = student
        self.teacher_precision = teacher_precision
        self.student_features = as_selectors(student_features, "student_features")
        self.student_output = as_selectors(student_output, "student_output")
        self.objectives = methods.resolve(method)
        self.label_weight = Coefficient("label_weight", label_weight)
        self.step = self.add_weight((), "zeros", dtype="int", trainable=False, name="step")
        self._wiring = Wiring(
            student, self.objectives, teacher_precision, self.student_features, self.student_output
        )
        self._devices.require_on_all("method", [v for x in self.objectives for v in x.variables])
        self._preparation = Preparation(self._wiring, self.label_weight, self.step, self._retrace)
        if isinstance(teachers, Blueprint):
            self._wiring.build_objectives(teachers)
            self.built = True
        else:
            self.attach_teachers(teachers)

    @in_scope
    def attach_teachers(self, teachers: Teachers) -> None:
        """Gives a loaded distiller its teachers back, as they were given to the constructor."""
        self._wiring.set_teachers(name_teachers(teachers))
        self._note_wiring()

    @property
    def chosen_precisions(self) -> dict[str, str]:
        """What `teacher_precision="auto"` has settled on, by name. Set an entry to fix it."""
        return self._wiring.chosen_precisions

    def prepare(self, x: Any) -> None:
        """Builds the distiller from data, where the models do not say what they take.

        `fit` does so itself, so this is needed only ahead of `load_weights`, `save` or `summary`.
        """
        self._source(x)

    @in_scope
    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        **options: Any,
    ) -> None:
        """Means what `keras.Model.compile` means for the student alone.

        Left out, `loss` is inferred for a softmax or sigmoid head, or for integer class labels.
        """
        options["optimizer"] = optimizer = keras.optimizers.get(optimizer)
        if options.get("auto_scale_loss", True):
            optimizer = with_loss_scaling(optimizer, self.student)
        super().compile(**options | {"optimizer": optimizer})
        self._preparation.recompile(
            Compilation(loss, loss_weights, metrics, weighted_metrics, options)
        )

    def fit(
        self,
        x: Any = None,
        y: Nested = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[int, float] | None = None,
        sample_weight: Nested = None,
        **options: Any,
    ) -> keras.callbacks.History:
        """As `keras.Model.fit`. `x` may also be a `TeacherStore`, or yield dicts as tfds does."""
        self._require_compiled("fit")
        data: Source | StoredBatches
        if isinstance(x, TeacherStore):
            x = data = StoredBatches(x, batch_size, shuffle, self._devices)
            shuffle = False
        else:
            data = self._source(x, y, sample_weight)
            x = data.x
        validation = None
        if validation_data is not None:
            validation = self._source(*Batch.of(validation_data))
            validation_data = Batch.of(validation_data)._replace(x=validation.x).packed()
        with self._scope():
            begin = self._preparation.begin_training(
                data, validation, class_weight, Reporter(verbose)
            )
        self._note_wiring()
        start = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: self._begin_epoch(begin))
        callbacks = [start, *keras.tree.flatten(getattr(callbacks, "callbacks", callbacks) or [])]
        leading = (x, y, batch_size, epochs, verbose, callbacks, validation_split, validation_data)
        return super().fit(*leading, shuffle=shuffle, sample_weight=sample_weight, **options)

    def evaluate(
        self,
        x: Any = None,
        y: Nested = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Nested = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **options: Any,
    ) -> Any:
        """As `keras.Model.evaluate` on the student. With `label_weight=0`, the teachers run too."""
        # Only `fit` passes further options, for validation data that has been prepared already.
        if not options:
            self._require_compiled("evaluate")
            x = self._begin_evaluation(self._source(x, y, sample_weight), verbose).x
        leading = (x, y, batch_size, verbose, sample_weight, steps, callbacks)
        logs = super().evaluate(*leading, return_dict=True, **options)
        return self._present(logs, return_dict)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Nested:
        """As `keras.Model.predict` on the student."""
        return super().predict(Source(x, names=self._wiring.data_names()).x, *args, **kwargs)

    def call(self, inputs: Nested, training: bool = False) -> Nested:
        return self.student(self._wiring.feeder(split_annotation(inputs)[0]), training=training)

    @in_scope
    def check(
        self,
        x: Any,
        y: Nested = None,
        samples: int = 1024,
        output: str | None = None,
        verbose: int = 1,
    ) -> CheckReport:
        """Scores each teacher as it is fed here, and names the likely cause where one is weak.

        Args:
            x, y: Labelled data as for `fit`, or a pair `(x, y)` as for `validation_data`.
            samples: About how many samples to use.
            output: Which of the student's outputs to score, if not the first.
            verbose: 0 keeps the report from being printed.
        """
        source = self._source(*Batch.of(x)) if y is None else self._source(x, y)
        reporter, compilation = Reporter(verbose), self._preparation.compilation
        report = check_teachers(self._wiring, compilation, source, samples, output, reporter)
        reporter.say(str(report))
        return report

    @in_scope
    def precompute(
        self,
        x: Any,
        y: Nested = None,
        *,
        path: str | os.PathLike[str],
        views: int | None = None,
        sample_weight: Nested = None,
        batch_size: int | None = None,
        steps_per_view: int | None = None,
        part: tuple[int, int] | None = None,
        overwrite: bool = False,
        verbose: int = 1,
    ) -> TeacherStore | None:
        """Runs the teachers once over several views of the data, so that `fit` need not run them.

        Args:
            x, y, sample_weight, batch_size: The training data, as for `fit`.
            path: A new or empty folder, or that of an unfinished store, which is resumed.
            views: The passes over the data: 4 by default, and 1 where they could not differ.
            steps_per_view: The batches in a view, which a generator or endless dataset needs.
            part: `(index, count)`, to write one of `count` parts, as other processes write the
                rest. Nothing is then returned: open the finished store with `kd.TeacherStore`.
            overwrite: Whether to replace a store at `path`.
            verbose: 0 for silence.
        """
        source = self._source(x, y, sample_weight, batch_size)
        settings = (Path(path), views, steps_per_view, part, overwrite, Reporter(verbose))
        return store_teachers(self._wiring, source, *settings)

    def export(
        self,
        filepath: str | os.PathLike[str],
        format: str | None = None,
        input_signature: Nested = None,
        overwrite: bool = False,
        samples: Nested = None,
    ) -> ExportedFile:
        """Writes the student alone, once the reloaded file has agreed with it.

        Args:
            filepath: A new file, or for a SavedModel a new or empty folder.
            format: `"tf_saved_model"`, `"keras"`, `"litert"`, `"litert_int8"` or `"onnx"`. Left
                out, it follows the suffix `.keras`, `.tflite` or `.onnx`, or is a SavedModel.
            input_signature: `keras.InputSpec`s in the structure that the student takes. Left out,
                the file takes the student's inputs, in batches of any size.
            overwrite: Whether to replace an earlier export at `filepath`.
            samples: A batch of inputs to compare on, and to calibrate int8 with. Left out, they
                come from the last data that the distiller was given.
        """
        if input_signature is None:
            input_signature = serving_signature(self.student, self._wiring.traced_inputs)
            samples = self._wiring.last_inputs if samples is None else samples
        settings = (format, input_signature, samples, overwrite)
        return export_student(self.student, Path(filepath), *settings)

    def summary(self, line_length: int = 100, print_fn: Callable[[str], Any] = print) -> None:
        """Shows the outputs and taps that were chosen in each model, and the terms of the loss."""
        self._require_built("summary")
        print_fn(summarize(self._wiring, line_length))

    def train_step(self, *arguments: Any) -> Any:
        """Takes a batch on TensorFlow, and the state and a batch on JAX."""
        if self._preparation.lesson is None:
            self._begin_batch(*Batch.of(arguments[-1]))
        return self._steps().train(*arguments)

    def test_step(self, *arguments: Any) -> Any:
        return self._steps().test(*arguments)

    def train_on_batch(
        self,
        x: Nested,
        y: Nested = None,
        sample_weight: Nested = None,
        class_weight: Mapping[int, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        self._begin_batch(x, y, sample_weight, class_weight)
        logs = super().train_on_batch(x, y, sample_weight, return_dict=True)
        return self._present(logs, return_dict)

    def test_on_batch(
        self, x: Nested, y: Nested = None, sample_weight: Nested = None, return_dict: bool = False
    ) -> Any:
        self._require_compiled("test_on_batch")
        self._begin_evaluation(self._source(x, y, sample_weight), verbose=0)
        logs = super().test_on_batch(x, y, sample_weight, return_dict=True)
        return self._present(logs, return_dict)

    @in_scope
    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            super().make_train_function(force=True)
            self.train_function: Any = self._steps().around(self.train_function, training=True)

    @in_scope
    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            super().make_test_function(force=True)
            self.test_function: Any = self._steps().around(self.test_function, training=False)

    @property
    def metrics(self) -> list[keras.Metric]:
        lesson = self._preparation.lesson
        return [] if lesson is None else lesson.scoreboard.metrics

    def get_metrics_result(self) -> dict[str, Any]:
        lesson = self._preparation.lesson
        return {} if lesson is None else lesson.scoreboard.results()

    def get_config(self) -> dict[str, Any]:
        self._require_built("save")
        assert self._wiring.blueprint is not None
        return keras.saving.serialize_keras_object(
            {
                "format_version": saved_state.FORMAT_VERSION,
                "student": self.student,
                "teachers": self._wiring.blueprint.to_dict(),
                "method": list(self.objectives),
                "label_weight": self.label_weight.serialize(),
                "teacher_precision": self.teacher_precision,
                "student_features": self.student_features,
                "student_output": self.student_output,
                "name": self.name,
            }
        )

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = dict(config)
        saved_state.require_known_format(config.pop("format_version"))
        config = keras.saving.deserialize_keras_object(config, custom_objects)
        config["teachers"] = Blueprint.from_dict(config["teachers"])
        return cls(**config)

    def get_build_config(self) -> None:
        """The config alone rebuilds every variable."""

    def get_compile_config(self) -> dict[str, Any]:
        arguments = self._preparation.compilation.arguments() if self.compiled else {}
        return keras.saving.serialize_keras_object(arguments)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self._build_optimizer()

    def load_weights(self, *args: Any, **kwargs: Any) -> None:
        """As `keras.Model.load_weights`. A compiled distiller gets its optimizer's state too."""
        self._require_built("load_weights")
        self._build_optimizer()
        super().load_weights(*args, **kwargs)

    def save_own_variables(self, store: Any) -> None:
        store["step"] = self.step
        saved_state.save_state(self._wiring, store)

    def load_own_variables(self, store: Any) -> None:
        saved_state.load_state(self._wiring, store)
        self.step.assign(store["step"])

    @in_scope
    def _source(self, *data: Any) -> Source:
        source = self._wiring.read(*data)
        self._note_wiring()
        return source

    def _note_wiring(self) -> None:
        self.built = self._wiring.blueprint is not None
        self.supports_jit = self._wiring.supports_jit
        if self.compiled and self.jit_compile and not self.supports_jit:
            self.jit_compile = False

    @in_scope
    def _begin_batch(
        self, x: Nested, y: Nested, sample_weight: Nested, class_weight: Any = None
    ) -> None:
        self._require_compiled("train_on_batch")
        self._preparation.begin_batch(self._source(x, y, sample_weight), class_weight)

    @in_scope
    def _begin_epoch(self, begin: Callable[[], None]) -> None:
        begin()

    @in_scope
    def _begin_evaluation(self, source: Source, verbose: int | str) -> Source:
        self._preparation.begin_evaluation(source, Reporter(verbose))
        return source

    def _steps(self) -> Steps:
        assert self._preparation.lesson is not None
        return steps_for(self, self._preparation.lesson, self._devices)

    def _retrace(self) -> None:
        self.make_train_function(force=True)
        self.make_test_function(force=True)

    def _present(self, logs: dict[str, Any], as_dict: bool) -> Any:
        """The logs with the loss first and the metrics in their compiled order."""
        logs = {name: logs[name] for name in self.get_metrics_result() if name in logs}
        values = list(logs.values())
        return logs if as_dict else values[0] if len(values) == 1 else values

    def _require_compiled(self, action: str) -> None:
        if not self.compiled:
            raise ValueError(f"`compile` must be called before `{action}`.")

    def _require_built(self, action: str) -> None:
        if not self.built:
            raise ValueError(
                f"`prepare(x)` or `fit` must be called before `{action}`, since these models do "
                "not say what inputs they take."
            )
