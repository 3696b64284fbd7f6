import unicodedata

import keras
import numpy as np
import pytest
from PIL import Image

from keras_kd.data.images import decoding, image_set
from keras_kd.data.images.opening import open_catalogue
from keras_kd.messages import Reporter

RED = (200, 30, 30)


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (12, 9), RED)).save(path, **options)
    return path


def folders(root, classes=("a", "b"), each=2):
    for name in classes:
        for index in range(each):
            save(root / name / f"{index}.png")
    return root


def load(data, cache, seed=0, shape=(4, 4, 3), **arguments):
    return image_set.load_images(open_catalogue(data, **arguments), shape, seed, cache, Reporter(0))


def arrays(count=20):
    y = np.arange(count) % 2
    return np.arange(count, dtype="uint8").repeat(48).reshape(count, 4, 4, 3), y


@pytest.mark.parametrize(
    ("name", "mode", "colour", "expected"),
    [
        ("a.JPG", "RGB", RED, RED),
        ("a.webp", "RGB", RED, RED),
        ("a.bmp", "RGB", RED, RED),
        ("a.jpeg", "CMYK", (55, 225, 225, 0), RED),
        ("a.png", "L", 90, (90, 90, 90)),
        ("a.png", "I;16", 90 * 257, (90, 90, 90)),
        ("a.png", "RGBA", (*RED, 255), RED),
        ("a.png", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("a.png", "LA", (0, 0), (255, 255, 255)),
        ("a.gif", "P", RED, RED),
    ],
)
def test_any_picture_decodes_as_a_viewer_shows_it(tmp_path, name, mode, colour, expected):
    path = save(tmp_path / name, Image.new(mode, (40, 23), colour))
    pixels = decoding.decode(path, (4, 6, 3)).astype(int)
    np.testing.assert_allclose(pixels, np.broadcast_to(expected, (4, 6, 3)), atol=3)


def test_a_photo_is_turned_upright(tmp_path):
    upright = np.zeros((32, 16, 1), "uint8")
    upright[:16] = 255
    exif = Image.Exif()
    exif[274] = 6
    path = save(tmp_path / "a.jpg", Image.fromarray(np.rot90(upright[..., 0])), exif=exif)
    assert np.abs(decoding.decode(path, upright.shape).astype(int) - upright).max() < 10


@pytest.mark.tensorflow
def test_a_real_folder_has_the_classes_that_keras_finds(tmp_path):
    root = folders(tmp_path / "my photos", ["Zebra", "crème brûlée", "10", "9", "train"])
    save(root / "9" / "summer 2020" / "IMG 1.JPEG")
    for junk in (".DS_Store", "9/._0.png", "9/Thumbs.db", ".cache/a.png", "9/notes.txt"):
        (root / junk).parent.mkdir(exist_ok=True)
        (root / junk).write_text("junk")
    catalogue = open_catalogue(root)
    assert catalogue.classes == keras.utils.image_dataset_from_directory(root).class_names
    assert list(np.bincount(catalogue.splits["train"].labels)) == [2, 3, 2, 2, 2]
    assert catalogue.notes == ["Left out files that are not in a known image format: 1 .txt."]


def test_split_folders_share_the_classes_of_the_training_one(tmp_path):
    folders(tmp_path / "data" / "Train", ["a", "é", "train"])
    folders(tmp_path / "data" / "val", [unicodedata.normalize("NFD", "é")], each=1)
    save(tmp_path / "data" / "test" / "unsorted.png")
    images = load(tmp_path / "data", tmp_path, unlabelled=tmp_path / "data" / "test")
    assert [images.classes[label] for label in images.validation.labels] == ["é"]
    assert list(images.training.labels) == [0, 0, 1, 1, 2, 2, -1]
    assert (len(images.labelled), len(images.test)) == (6, 0)
    folders(tmp_path / "data" / "val", ["c"])
    with pytest.raises(ValueError, match=r"only classes of .*\['c'\]"):
        open_catalogue(tmp_path / "data")


def test_all_bad_images_are_named_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MOST_PIXELS", 5000)
    root = folders(tmp_path / "data")
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), "uint8")
    cut = save(root / "a" / "cut.jpg", Image.fromarray(noise))
    cut.write_bytes(cut.read_bytes()[:1500])
    save(root / "a" / "huge.png", Image.new("1", (100, 100)))
    (root / "b" / "page.jpg").write_text("<html>")
    (root / "b" / "link.png").symlink_to("nowhere")
    with pytest.raises(ValueError, match="(?s)4 images.*cut.*truncated.*huge.*100x100.*link.*page"):
        load(root, tmp_path / "cache")
    assert not any((tmp_path / "cache").iterdir())


def test_the_validation_split_is_seeded_and_stratified_and_labels_keep_their_images(tmp_path):
    x, _ = arrays(61)
    y = np.array([0] * 40 + [1] * 20 + [2])
    first, again, other = (load({"x": x, "y": y}, tmp_path / str(s), s) for s in (1, 1, 2))
    assert list(np.bincount(first.validation.labels)) == [4, 2]
    assert first.validation.names == again.validation.names != other.validation.names
    rows = [part.pixels[:, 0, 0, 0] for part in (first.training, first.validation)]
    assert sorted(np.concatenate(rows)) == list(range(61))
    assert list(y[rows[0]]) == list(first.training.labels)
    assert isinstance(first.training.pixels, np.memmap)


def test_a_few_images_keep_their_labels():
    x, y = arrays()
    few = open_catalogue({"x": x, "y": y}).splits["train"].at_most(5)
    assert [picture[0, 0, 0] % 2 for picture in few.pictures()] == list(few.labels)
    assert len(few.names) == 5


def test_a_list_of_classes_reorders_them_and_may_add_more(tmp_path):
    root = folders(tmp_path / "data", ["a", "é"])
    (tmp_path / "classes.txt").write_text("é \r\nunseen\r\na\r\n\r\n", "utf-8-sig")
    assert list(open_catalogue(root, tmp_path / "classes.txt").splits["train"].labels) == [
        2,
        2,
        0,
        0,
    ]
    with pytest.raises(ValueError, match=r"lacks \['é'\]"):
        open_catalogue(root, ["a", "e"])


@pytest.mark.parametrize("spell", [np.asarray, np.asfortranarray, np.float32])
def test_an_npz_streams_whatever_its_layout(tmp_path, spell):
    x, y = arrays()
    parts = {
        "X_train": spell(x),
        "y_train": np.eye(2)[y],
        "x_test": x[..., 0],
        "y_test": y[:, None],
    }
    np.savez_compressed(tmp_path / "data.npz", class_names=[b"no", b"yes"], **parts)
    images = load(tmp_path / "data.npz", tmp_path)
    assert images.classes == ["no", "yes"]
    assert (images.test.pixels == x).all()
    assert (images.training.pixels[:, 0, 0, 0] % 2 == images.training.labels).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": arrays()[0] / 255}, "pixels from 0 to 255"),
        ({"x": arrays()[0] * 100.0}, "not 0 to 255"),
        ({"x": arrays()[0][:5]}, r"must have shape \(20,"),
        ({"y": arrays()[1] + 0.5}, "one class for each image"),
        ({"y": np.array([print] * 20)}, "allow_pickle"),
        ({"y": np.zeros(20)}, "two or more classes"),
    ],
)
def test_a_wrong_npz_is_refused(tmp_path, change, message):
    np.savez(tmp_path / "data.npz", **dict(zip("xy", arrays(), strict=True)) | change)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "data.npz", tmp_path)


@pytest.mark.tensorflow
def test_a_prepared_tfds_folder_is_read(tmp_path):
    import tensorflow_datasets as tfds

    x, y = arrays()
    kinds = {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(names=["no", "yes"])}
    features = tfds.features.FeaturesDict(kinds)
    (tmp_path / "tiny" / "1.0.0").mkdir(parents=True)
    identity = tfds.core.DatasetIdentity("tiny", "1.0.0", tmp_path / "tiny" / "1.0.0", "tests")
    writer = tfds.core.SequentialWriter(
        tfds.core.DatasetInfo(builder=identity, features=features), 99
    )
    writer.initialize_splits(["train"])
    writer.add_examples({"train": [{"image": a, "label": b} for a, b in zip(x, y, strict=True)]})
    writer.close_all()
    images = load(tmp_path / "tiny", tmp_path)
    assert (images.classes, len(images.training)) == (["no", "yes"], 18)
    assert (images.training.pixels[:, 0, 0, 0] % 2 == images.training.labels).all()
