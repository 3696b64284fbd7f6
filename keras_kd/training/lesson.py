"""The mathematics of one step, written once for every backend."""

from collections import Counter
from collections.abc import Sequence

import keras
from keras import ops

from keras_kd.data.source import Batch
from keras_kd.objectives import Context, Logits, Objective
from keras_kd.objectives.coefficient import Coefficient
from keras_kd.tasks.target import Target
from keras_kd.teachers.annotation import annotated, split_annotation
from keras_kd.teachers.store.quantization import dequantize
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.backend import to_float32, to_numpy, to_tensors
from keras_kd.tensors.replica import current_replica
from keras_kd.training.scoreboard import Logs, Scoreboard
from keras_kd.training.student import StudentOutputs
from keras_kd.training.supervision import Compilation, Supervision
from keras_kd.training.user_metrics import make_metrics
from keras_kd.training.wiring import Wiring

Figures = dict[str, tuple[Tensor, Tensor]]


class Lesson:
    """Turns a batch into the loss to minimise, and into logs.

    Attributes:
        class_weights: Those of the current `fit`, which validation does not use.
        reads_store: Whether the current `fit` gets the teachers' outputs with its batches.
    """

    def __init__(
        self,
        wiring: Wiring,
        supervision: Supervision,
        compilation: Compilation,
        label_weight: Coefficient,
        step: keras.Variable,
    ) -> None:
        self.wiring = wiring
        self.student = wiring.student
        self.supervision = supervision
        self.label_weight = label_weight
        self.uses_labels = not label_weight.is_zero
        self.step = step
        self.class_weights: list[float] | None = None
        self.reads_store = False
        self.terms = name_terms([objective for objective in wiring.objectives if objective.needs])
        # The teachers' logged weights are those on the logits, where there are any.
        logit_terms = [name for name, term in self.terms.items() if isinstance(term, Logits)]
        self.logged_term = next(iter([*logit_terms, *self.terms]))

        outputs = supervision.names
        names = ["loss", "label_loss", *(f"{name}_loss" for name in outputs if len(outputs) > 1)]
        names += [*self.terms, *(f"{name}_weight" for name in self.terms[self.logged_term].needs)]
        metrics = make_metrics(compilation, outputs)
        self.scoreboard = Scoreboard(names, metrics, self.student.layer_metrics, supervision.tasks)

    def is_for(self, supervision: Supervision) -> bool:
        """Whether a step that was traced from this lesson still does the right thing."""
        is_same_task = self.supervision.signature == supervision.signature
        return is_same_task and self.uses_labels != self.label_weight.is_zero

    def build_metrics(self, sample: Batch) -> None:
        if sample.y is None or all(group.container.built for group in self.scoreboard.user_metrics):
            return
        labels = self.supervision.labels(to_tensors(sample.y))
        tasks = self.supervision.tasks
        blanks = [
            ops.zeros((1, task.classes) if y is None else (*y.shape[: task.rank], task.classes))
            for task, y in zip(tasks, labels, strict=True)
        ]
        scores = self.student.extractor.as_scores(blanks)
        for group in self.scoreboard.user_metrics:
            index = group.index
            group.build(Target.of(tasks[index], scores[index], labels[index]))

    def runs_teachers(self, training: bool) -> bool:
        return training or not self.uses_labels

    def annotates(self, training: bool) -> bool:
        """Whether the teachers must run ahead of the step."""
        is_stored = training and self.reads_store
        in_step = all(form.runs_in_step for form in self.wiring.forms)
        return self.runs_teachers(training) and not is_stored and not in_step

    def annotate(self, data: Nested, training: bool) -> Nested:
        """Runs the teachers on a batch ahead of the step, for forms that cannot run in it."""
        batch = Batch.of(data)
        view = to_numpy(self.student.view(batch.x, training))
        return to_tensors(batch._replace(x=annotated(view, self.wiring.panel.infer(view))).packed())

    def run(
        self, data: Nested, training: bool, added_losses: Sequence[Tensor] = ()
    ) -> tuple[Tensor, Logs]:
        """`added_losses` gains those of the student's layers, where these may lose track."""
        batch = Batch(*to_tensors(tuple(Batch.of(data))))
        view, signals = split_annotation(batch.x)
        if signals is None:
            view = self.student.view(view, training)
        distils = self.runs_teachers(training)
        outputs = self.student.run(view, training, with_maps=distils)
        penalties = {id(x): x for x in (*self.student.model.losses, *added_losses)}.values()
        targets = self.supervision.targets(outputs, batch, self.class_weights if training else None)
        relative_size = current_replica().relative_size
        samples = to_float32(ops.convert_to_tensor(ops.shape(targets[0].present)[0]))
        # Each replica's losses allow for its size already.
        samples /= relative_size

        figures = self._label_figures(targets, samples)
        loss = figures["label_loss"][0] if figures else ops.zeros(())
        if distils:
            loss = loss * self.label_weight.at(self.step)
            context = self._context(outputs, targets, view, signals, training)
            loss += self._distil(context, samples, figures)
        else:
            figures.pop("label_loss", None)
        loss += relative_size * sum(ops.sum(to_float32(x)) for x in penalties)
        if training:
            self.step.assign_add(1)
        return loss, self.scoreboard.update(figures | {"loss": (loss, samples)}, targets)

    def _label_figures(self, targets: Sequence[Target], samples: Tensor) -> Figures:
        named = zip(self.supervision.names, self.supervision.loss_weights, targets, strict=True)
        losses = {(name, w): t.label_loss() for name, w, t in named if t.labels is not None}
        if not losses:
            return {}
        figures = {
            f"{name}_loss": (x, samples) for (name, _), x in losses.items() if len(targets) > 1
        }
        return figures | {"label_loss": (sum(w * x for (_, w), x in losses.items()), samples)}

    def _context(
        self,
        outputs: StudentOutputs,
        targets: Sequence[Target],
        view: Nested,
        signals: Nested,
        training: bool,
    ) -> Context:
        panel = self.wiring.panel
        teachers = {
            name: panel.teachers[name].signals({key: dequantize(x) for key, x in values.items()})
            for name, values in (panel.run(view) if signals is None else signals).items()
        }
        step = ops.convert_to_tensor(self.step)
        return Context(
            targets, self.supervision.loss_weights, outputs.maps, teachers, step, training
        )

    def _distil(self, context: Context, samples: Tensor, figures: Figures) -> Tensor:
        """The sum of the objectives' terms. Their figures are added to `figures`."""
        total = 0.0
        for name, objective in self.terms.items():
            term = objective.compute(context)
            total += objective.weight.at(context.step) * term.loss
            figures[name] = (term.loss, samples)
            if name == self.logged_term:
                present = [target.present for target in context.targets]
                count = sum(ops.sum(mask) for mask in present)
                for i, teacher in enumerate(objective.needs):
                    share = sum(ops.sum(w[i] * m) for w, m in zip(term.trust, present, strict=True))
                    figures[f"{teacher}_weight"] = (ops.divide_no_nan(share, count), count)
        return total


def name_terms(objectives: Sequence[Objective]) -> dict[str, Objective]:
    """Each objective under the name of its log entry: `logit_loss`, then `logit_2_loss`."""
    seen = Counter({"label": 1})
    terms = {}
    for objective in objectives:
        seen[objective.name] += 1
        count = seen[objective.name]
        terms[f"{objective.name}{f'_{count}' if count > 1 else ''}_loss"] = objective
    return terms
