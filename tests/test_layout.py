import re

from tests.helpers import ROOT

TOP_DOWN = (
    "cli workflow distiller training methods objectives teachers tasks export devices data models "
    "optimizers weighting losses graph tensors messages files arguments"
)


def test_imports_point_down():
    order = TOP_DOWN.split()
    for path in (ROOT / "keras_kd").rglob("*.py"):
        own = path.relative_to(ROOT / "keras_kd").parts[0].removesuffix(".py")
        if own != "__init__":
            source = path.read_text("utf-8")
            imported = re.findall(r"^\s*from keras_kd(?:\.| import )([a-z]+)", source, re.MULTILINE)
            assert set(imported) <= set(order[order.index(own) :]), path
