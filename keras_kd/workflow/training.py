"""One recipe, by which both the distilled student and its baseline train."""

import time
from pathlib import Path

import keras
import numpy as np

from keras_kd.data.augmented_images import AugmentedImages
from keras_kd.data.images.image_set import Images, ImageSet
from keras_kd.devices import Devices
from keras_kd.graph.feeding import Feeder
from keras_kd.messages import Reporter
from keras_kd.optimizers import Muon
from keras_kd.teachers.store.teacher_store import TeacherStore
from keras_kd.tensors import Tensor
from keras_kd.workflow.checkpoints import Checkpoints
from keras_kd.workflow.measures import Classifier
from keras_kd.workflow.settings import Settings
from keras_kd.workflow.watching import FiniteLoss, Progress

OPTIMIZERS = {"adamw": keras.optimizers.AdamW, "muon": Muon}
NEW_RATE, TRAINED_RATE = 5e-3, 1e-3
WEIGHT_DECAY = 0.05
WARMUP_SHARE = 0.05
PADDING_SHARE = 1 / 8
RAND_AUGMENT_MAGNITUDE = 0.3
REHEARSED_STEPS = 4


class Alone(keras.Model):
    """The student, fed as a distiller feeds it."""

    def __init__(self, student: keras.Model) -> None:
        super().__init__(name="alone", autocast=False, dtype="float32")
        self.student = student
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return self.student(Feeder(self.student, "the student")(inputs), training=training)


class Recipe:
    """The rate warms up and then follows a cosine."""

    def __init__(self, settings: Settings, student: Classifier, images: ImageSet) -> None:
        if settings.mix and student.units == 1:
            raise ValueError(
                "`augment` must not mix images for models with a single output. "
                f"Received: {settings.mix}"
            )
        self.settings = settings
        self.student = student
        self.images = images
        self.steps = len(self.views(images.training))
        is_new = isinstance(settings.student, str) and not Path(settings.student).is_file()
        usual_rate = NEW_RATE if is_new and not settings.pretrained else TRAINED_RATE
        self.learning_rate = settings.learning_rate or usual_rate

    def views(self, images: Images) -> AugmentedImages:
        """An epoch has as many steps with or without the unlabelled images."""
        settings = self.settings
        return AugmentedImages(
            images.pixels,
            images.labels,
            settings.batch_size,
            padding=round(PADDING_SHARE * min(images.pixels.shape[1:3]))
            * ("crop" in settings.augment),
            flip="flip" in settings.augment,
            mix=settings.mix,
            classes=self.student.units if settings.mix else None,
            seed=settings.seed,
            rand_augment=RAND_AUGMENT_MAGNITUDE if "randaugment" in settings.augment else None,
            epoch_size=len(self.images.training),
        )

    def time_a_step(self) -> float:
        """The seconds of a step of the student alone, whose weights are put back."""
        weights = self.student.model.get_weights()
        model, batch = self._compile(Alone(self.student.model)), self.views(self.images.labelled)[0]
        times = []
        for _ in range(REHEARSED_STEPS):
            start = time.perf_counter()
            model.train_on_batch(*batch)
            times.append(time.perf_counter() - start)
        self.student.model.set_weights(weights)
        return min(times)

    def train(
        self,
        model: keras.Model,
        data: AugmentedImages | TeacherStore,
        checkpoints: Checkpoints,
        devices: Devices,
        reporter: Reporter,
    ) -> None:
        """Goes on from the last checkpoint, to the last epoch."""
        keras.utils.set_random_seed(self.settings.seed)
        with devices.scope():
            self._compile(model)
        done = len(checkpoints.history)
        checkpoints.restore_last(model)
        writers = [checkpoints] if devices.worker == 0 else []
        if done:
            reporter.say(f"Resuming after epoch {done}.")
        if isinstance(data, AugmentedImages):
            data.seek(done)
        model.fit(
            data,
            batch_size=self.settings.batch_size if isinstance(data, TeacherStore) else None,
            validation_data=self._validation(),
            epochs=self.settings.epochs,
            initial_epoch=done,
            callbacks=[FiniteLoss(model, devices), Progress(reporter), *writers],
            # The views shuffle themselves, in a way that a resumed run can repeat.
            shuffle=isinstance(data, TeacherStore),
            verbose=0,
        )

    def _compile(self, model: keras.Model) -> keras.Model:
        total = self.settings.epochs * self.steps
        warmup = int(WARMUP_SHARE * total)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, total - warmup, warmup_target=self.learning_rate, warmup_steps=warmup
        )
        optimizer = OPTIMIZERS[self.settings.optimizer](rate, WEIGHT_DECAY)
        optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
        loss, accuracy = keras.losses.SparseCategoricalCrossentropy, "accuracy"
        if self.student.units == 1:
            loss = keras.losses.BinaryCrossentropy
            accuracy = keras.metrics.BinaryAccuracy("accuracy", threshold=self.student.threshold)
        elif self.settings.mix:
            loss = keras.losses.CategoricalCrossentropy
        model.compile(optimizer, loss(from_logits=self.student.gives_logits), metrics=[accuracy])
        # A checkpoint needs its variables, and a step that makes them is traced twice.
        model.optimizer.build(model.trainable_variables)
        return model

    def _validation(self) -> AugmentedImages:
        pixels, labels = self.images.validation.pixels, self.images.validation.labels
        if self.settings.mix:
            labels = (labels[:, None] == np.arange(self.student.units)).astype("uint8")
        return AugmentedImages(pixels, labels, self.settings.batch_size, 0, flip=False, seed=0)
