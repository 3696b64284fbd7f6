"""Everything that is checked, measured or built between the call of `fit` and its first step."""

from collections.abc import Callable, Mapping
from typing import Any

import keras

from keras_kd.data.source import Batch, Source
from keras_kd.messages import Reporter
from keras_kd.objectives.coefficient import Coefficient
from keras_kd.tasks.regression import Regression
from keras_kd.teachers.panel import Statistics, output_variance
from keras_kd.teachers.store.stored_batches import StoredBatches
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import preserved_random_state
from keras_kd.training.lesson import Lesson
from keras_kd.training.supervision import Compilation, Supervision
from keras_kd.training.wiring import Wiring


class Preparation:
    """Keeps the lesson that the compiled functions were traced from, until it is out of date.

    Args:
        retrace: Called when the compiled functions must be made anew.
    """

    def __init__(
        self,
        wiring: Wiring,
        label_weight: Coefficient,
        step: keras.Variable,
        retrace: Callable[[], None],
    ) -> None:
        self.wiring = wiring
        self.label_weight = label_weight
        self.step = step
        self.retrace = retrace
        self.compilation = Compilation()
        self.lesson: Lesson | None = None
        self._batch_lesson: Lesson | None = None
        self._traced: tuple[Any, ...] = ()

    def recompile(self, compilation: Compilation) -> None:
        self.compilation, self.lesson = compilation, None

    def begin_training(
        self,
        data: Source | StoredBatches,
        validation: Source | None,
        class_weight: Mapping[int, float] | None,
        reporter: Reporter,
    ) -> Callable[[], None]:
        """Returns what must be called as each epoch begins, which is after any restoring."""
        wiring, self._batch_lesson = self.wiring, None
        wiring.take_note_of(data.sample().x)
        wiring.refresh()
        lesson = self._plan({"x": data} | ({"validation_data": validation} if validation else {}))
        lesson.class_weights = lesson.supervision.class_weights(class_weight)
        lesson.reads_store = isinstance(data, StoredBatches)
        if isinstance(data, StoredBatches):
            self._study_teachers(
                lesson, None, data.serve(wiring.panel, wiring.student.augmentation_signature)
            )
            runs_teachers = validation is not None and lesson.runs_teachers(training=False)
            view = wiring.view_of(validation.sample().x) if validation and runs_teachers else None
        else:
            view = wiring.view_of(data.sample().x)
            self._study_teachers(lesson, view)

        def begin_epoch() -> None:
            if isinstance(data, StoredBatches):
                data.next_pass = int(self.step.numpy()) // len(data)
            self._settle(view, reporter)

        return begin_epoch

    def begin_batch(self, data: Source, class_weight: Mapping[int, float] | None) -> None:
        """Prepares for one batch. The work of a whole run is done for the first one only."""
        lesson = self.lesson
        if (
            lesson is None
            or self._batch_lesson is not lesson
            or not lesson.is_for(lesson.supervision)
        ):
            self.begin_training(data, None, class_weight, Reporter(0))()
            self._batch_lesson = self.lesson
        else:
            lesson.class_weights = lesson.supervision.class_weights(class_weight)
            self._settle(None, Reporter(0))

    def begin_evaluation(self, data: Source, reporter: Reporter) -> None:
        lesson = self._plan({"x": data})
        view = None
        if lesson.runs_teachers(training=False):
            self.wiring.refresh()
            view = self.wiring.view_of(data.sample().x)
            self._study_teachers(lesson, view)
        self._settle(view, reporter)

    def _plan(self, data: Mapping[str, Source | StoredBatches]) -> Lesson:
        """The lesson for this data, whose labels are checked. The keys name the arguments."""
        uses_labels = not self.label_weight.is_zero
        samples = {argument: source.sample() for argument, source in data.items()}
        for argument, sample in samples.items():
            if uses_labels and sample.y is None:
                raise ValueError(
                    f"`{argument}` must have labels, unless the distiller has `label_weight=0`. "
                    "Received: y=None"
                )
        sample = max(samples.values(), key=lambda batch: batch.y is not None)
        objectives = self.wiring.objectives
        must_know = uses_labels or any(objective.reads_outputs for objective in objectives)
        with preserved_random_state():
            supervision = Supervision(self.wiring.student, self.compilation, sample, must_know)
            for source in data.values():
                supervision.require_valid(source.known_labels())
            for objective in objectives:
                for task in supervision.tasks:
                    objective.require_suits(task)
            return self._lesson_for(supervision, sample)

    def _lesson_for(self, supervision: Supervision, sample: Batch) -> Lesson:
        lesson = self.lesson
        if lesson is None or not lesson.is_for(supervision):
            lesson = Lesson(
                self.wiring, supervision, self.compilation, self.label_weight, self.step
            )
        lesson.build_metrics(sample)
        self.lesson = lesson
        return lesson

    def _study_teachers(
        self, lesson: Lesson, view: Nested, stored: Statistics | None = None
    ) -> None:
        """Learns what their outputs are and how large their maps are, unless a store tells."""
        panel = self.wiring.panel
        objectives = self.wiring.objectives
        if stored is None:
            panel.observe_heads(view)
        tasks = lesson.supervision.tasks
        reads_outputs = any(objective.reads_outputs for objective in objectives)
        if reads_outputs:
            panel.require_tasks(tasks)
        if uncalibrated := [objective for objective in objectives if not objective.is_calibrated]:
            statistics = panel.measure(view) if stored is None else stored
            is_regression = reads_outputs and all(isinstance(task, Regression) for task in tasks)
            variance = output_variance(statistics) if is_regression else 1.0
            for objective in uncalibrated:
                objective.calibrate(statistics, variance)

    def _settle(self, view: Nested, reporter: Reporter) -> None:
        """Builds the teachers' forms if they are to run, and drops traces of anything older."""
        assert self.lesson is not None
        if view is not None:
            self.wiring.panel.build_forms(view, self.wiring.chosen_precisions, reporter)
        traced = (self.lesson, self.lesson.class_weights, self.wiring.forms)
        if traced != self._traced:
            self._traced = traced
            self.retrace()
