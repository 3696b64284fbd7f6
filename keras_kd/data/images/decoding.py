"""Turns any picture into the pixels that a viewer would show, at one size."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from keras_kd.data.images.catalogue import Picture

# Pillow hands some other formats, whatever the file is called, to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
MOST_PIXELS = 150_000_000
Shape = tuple[int, int, int]


def decode(picture: Picture, shape: Shape) -> np.ndarray:
    """Stretches it to `shape`, as `keras.utils.image_dataset_from_directory` does."""
    if isinstance(picture, np.ndarray) and (picture.shape, picture.dtype) == (shape, "uint8"):
        return picture
    height, width, channels = shape
    with _open(picture) as opened:
        # A large JPEG decodes many times faster at a fraction of its size.
        opened.draft(None, (2 * max(shape[:2]),) * 2)
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) // 257).clip(0, 255).astype("uint8"))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB")
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)).reshape(shape)


def try_decoding(picture: Picture, shape: Shape) -> np.ndarray | str:
    """The pixels, or what is wrong with the picture."""
    try:
        return decode(picture, shape)
    except UnidentifiedImageError:
        return f"it is none of {', '.join(FORMATS)}"
    except Exception as error:
        # Each of Pillow's decoders fails in its own way.
        return str(error) or type(error).__name__


def native_size(picture: Picture) -> tuple[int, int] | None:
    """The height and width as stored, or `None` if it cannot be read."""
    try:
        with _open(picture) as image:
            return image.height, image.width
    except Exception:
        # `try_decoding` tells the user.
        return None


def _open(picture: Picture) -> Image.Image:
    if isinstance(picture, np.ndarray):
        if not (picture.min() >= 0 and picture.max() <= 255):
            raise ValueError(f"it has values from {picture.min()} to {picture.max()}, not 0 to 255")
        pixels = np.rint(picture).astype("uint8")
        return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    image = Image.open(picture if isinstance(picture, Path) else io.BytesIO(picture), "r", FORMATS)
    if image.width * image.height > MOST_PIXELS:
        image.close()
        raise ValueError(f"it is {image.width}x{image.height}, over {MOST_PIXELS:,} pixels")
    return image
