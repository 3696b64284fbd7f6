"""Rebuilds the quickstart's sample from a folder of Fashion-MNIST's four original files.

python scripts/sample_fashion_mnist.py FOLDER
"""

import gzip
import sys
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parents[1] / "keras_kd" / "data" / "fashion_mnist" / "sample.npz"


def read(path: Path, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), "uint8", offset=header)


def main(folder: Path) -> None:
    arrays = {}
    for split, prefix, count in (("train", "train", 8000), ("test", "t10k", 2000)):
        images = read(folder / f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1)
        arrays[f"x_{split}"] = images[:count]
        arrays[f"y_{split}"] = read(folder / f"{prefix}-labels-idx1-ubyte.gz", 8)[:count]
    np.savez_compressed(TARGET, **arrays)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
