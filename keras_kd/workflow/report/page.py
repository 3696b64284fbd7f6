import base64
import io
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from keras_kd.workflow import result
from keras_kd.workflow.report import charts
from keras_kd.workflow.run_folder import Record
from keras_kd.workflow.watching import format_duration

SHOWN_CLASSES = 12
THUMBNAIL_SIZE = (192, 192)


def render(results: Record, pixels: np.ndarray) -> str:
    """`pixels` are those of the images on which the models were scored."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "percent": "{:.0%}".format,
        "precise_percent": "{:.1%}".format,
        "number": "{:,}".format,
        "duration": format_duration,
        "svg": lambda content: _data_uri("image/svg+xml", content),
        "thumbnail": lambda row: _data_uri("image/png", _thumbnail(pixels[row])),
    }
    by_class = results["by_class"]
    uneven = sorted(by_class, key=lambda row: -np.ptp(list(row["weights"].values())))
    return environment.get_template("page.html").render(
        run=results,
        result=result,
        charts=charts,
        losing=[row for row in by_class[:SHOWN_CLASSES] if row["student"] < row["ensemble"]],
        uneven=uneven[:SHOWN_CLASSES],
    )


def _thumbnail(pixels: np.ndarray) -> bytes:
    image, buffer = (
        Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels),
        io.BytesIO(),
    )
    image.thumbnail(THUMBNAIL_SIZE)
    image.save(buffer, "PNG")
    return buffer.getvalue()


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
