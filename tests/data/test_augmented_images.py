import keras
import numpy as np
import pytest

from keras_kd.data import AugmentedImages
from tests.helpers import CLASSES, convnet, distiller, fit, images

COUNT = 50
LABELS = np.arange(COUNT)
# Every pixel of an image holds its class.
FLAT = np.broadcast_to(LABELS[:, None, None, None], (COUNT, 6, 8, 1)).astype("uint8")


def test_an_epoch_has_each_image_once_and_the_next_has_another_order():
    data = AugmentedImages(FLAT, LABELS, 16, padding=0)
    x, y = (np.concatenate(parts) for parts in zip(*data, strict=True))
    assert sorted(y) == list(LABELS)
    np.testing.assert_array_equal(x, FLAT[y])
    data.on_epoch_end()
    assert list(data[0][1]) != list(y[:16])


def test_each_image_gets_its_own_crop_and_flip_and_the_source_stays_as_it_was():
    dots = np.zeros((400, 7, 9, 1))
    dots[:, 3, 1] = 1
    x, _ = AugmentedImages(dots, np.zeros(400), 400, padding=1)[0]
    places = {tuple(place) for place in np.argwhere(x)[:, 1:3]}
    assert places == {(row, column) for row in (2, 3, 4) for column in (0, 1, 2, 6, 7, 8)}
    assert dots[:, 3, 1].all()


@pytest.mark.parametrize("mix", ["cutmix", "mixup"])
def test_mixed_labels_match_the_pixels(mix):
    x, y = AugmentedImages(FLAT, LABELS, padding=0, mix=mix, classes=COUNT)[0]
    np.testing.assert_allclose(y.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(y @ LABELS, x.mean(axis=(1, 2, 3)), atol=1e-4)
    assert len(np.unique(y.max(axis=1))) > 10


def test_a_mixture_with_an_unlabelled_image_is_unlabelled():
    labels = np.where(LABELS == 7, -1, LABELS)
    _, y = AugmentedImages(FLAT, labels, mix="mixup", classes=COUNT)[0]
    assert sorted(y.sum(axis=1).round()) == [0] * 2 + [1] * (COUNT - 2)


def test_it_follows_the_global_seed():
    orders = []
    for seed in (1, 1, 2):
        keras.utils.set_random_seed(seed)
        orders.append(list(AugmentedImages(FLAT, LABELS)[0][1]))
    assert orders[0] == orders[1] != orders[2]


def test_a_distiller_learns_from_mixed_views():
    data = AugmentedImages(*images(), mix="cutmix", classes=CLASSES)
    assert fit(distiller(convnet(activation="softmax"), convnet()), data)["label_loss"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": LABELS[1:]}, "one of `labels` each"),
        ({"images": FLAT[..., 0]}, "`images` must have shape"),
        ({"padding": -1}, "`padding` must be"),
        ({"mix": "cutup", "classes": COUNT}, "nearest are: 'cutmix'"),
        ({"mix": "mixup"}, "`classes` must be a positive integer"),
        ({"mix": "mixup", "classes": 49}, "from 0 to 48, or -1. Received: 49"),
        ({"mix": "mixup", "classes": 2, "labels": np.ones((COUNT, 2))}, "one class for each"),
        ({"classes": COUNT}, "left out without `mix`"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        AugmentedImages(**{"images": FLAT, "labels": LABELS} | arguments)


def test_a_resumed_epoch_has_the_views_of_an_unbroken_one():
    x = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), "uint8")
    unbroken, resumed = (AugmentedImages(x, np.arange(6), 4, seed=1, epoch_size=9) for _ in "ab")
    first = unbroken[0][0]
    unbroken.on_epoch_end()
    resumed.seek(1)
    assert (resumed[0][0] == unbroken[0][0]).all() and (resumed[0][0] != first).any()
    assert sorted(np.bincount(np.concatenate([y for _, y in resumed]))) == [1, 1, 1, 2, 2, 2]


@pytest.mark.tensorflow
def test_rand_augment_draws_for_each_image():
    pytest.importorskip("keras_cv")
    x = np.random.default_rng(0).integers(40, 200, (1, 8, 8, 3), "uint8").repeat(16, axis=0)
    views = AugmentedImages(x, np.arange(16), 16, 0, flip=False, rand_augment=0.5)[0][0]
    assert views.dtype == "uint8"
    assert len(np.unique(views, axis=0)) > 8
