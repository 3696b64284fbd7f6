"""Each kind of data that `fit` takes trains the same student."""

import keras
import numpy as np
import pytest

from keras_kd.data.arrays import rebatch
from keras_kd.data.records import split_record
from tests.helpers import assert_same_weights, convnet, distiller, fit, images, mlp, vectors

X, Y = images()


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return X[4 * index : 4 * index + 4], Y[4 * index : 4 * index + 4]


def from_slices(data):
    import tensorflow as tf

    return tf.data.Dataset.from_tensor_slices(data)


@pytest.mark.core
@pytest.mark.parametrize(
    "make",
    [
        Batches,
        lambda: (Batches()[index] for index in range(2)),
        pytest.param(lambda: from_slices((X, Y)).batch(4), marks=pytest.mark.tensorflow),
    ],
)
def test_streams_train_as_arrays_do(make):
    teacher, students = convnet(6), [convnet(seed=1), convnet(seed=1)]
    fit(distiller(students[0], teacher, rate=0.01), X, Y, batch_size=4)
    fit(distiller(students[1], teacher, rate=0.01), make())
    assert_same_weights(*students)


@pytest.mark.tensorflow
@pytest.mark.parametrize("as_supervised", [False, True])
def test_a_tfds_dataset_goes_in_as_it_is(tmp_path, as_supervised):
    import tensorflow_datasets as tfds

    pixels = (X * 30 + 128).astype("uint8")
    features = {
        "image": tfds.features.Tensor(shape=(8, 8, 3), dtype=np.uint8),
        "label": tfds.features.ClassLabel(num_classes=3),
        "id": tfds.features.Text(),
    }

    class Tiny(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            return tfds.core.DatasetInfo(
                builder=self,
                features=tfds.features.FeaturesDict(features),
                supervised_keys=("image", "label"),
            )

        def _split_generators(self, _):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return ((i, {"image": pixels[i], "label": Y[i], "id": f"n{i}"}) for i in range(8))

    builder = Tiny(data_dir=tmp_path)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    data = builder.as_dataset("train", as_supervised=as_supervised).batch(8)
    model = distiller(convnet(), convnet(6), rate=0.0)
    logs = fit(model, data, validation_data=data)
    assert logs["val_loss"] == pytest.approx(model.evaluate(pixels, Y, verbose=0), rel=1e-4)
    assert model.predict(data, verbose=0).shape == (8, 3)


@pytest.mark.tensorflow
def test_a_dataset_that_is_not_batched_is_refused():
    with pytest.raises(ValueError, match=r"needs `.batch"):
        fit(distiller(convnet(), convnet()), from_slices((X, Y)))


def test_arrays_of_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match=r"as many samples each. Received: \[8, 7\]"):
        fit(distiller(mlp(), mlp()), vectors()[0], Y[:7])


def test_records_are_split_by_the_models_names():
    record = {"a": 1, "b": 2, "size": 3, "id": 4}
    assert split_record(record, ["a", "b"], ["size"]) == ({"a": 1, "b": 2}, {"size": 3})
    assert split_record({"image": 1, "id": 2}, ["input_layer"], ["head"]) == (1,)


def test_rebatching_keeps_every_sample_in_order():
    batches = list(rebatch(np.split(np.arange(11), [1, 8, 8]), 3))
    assert [batch.tolist() for batch in batches] == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10]]
