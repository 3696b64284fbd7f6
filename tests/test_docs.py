"""Runs each page's Python examples in order, on tiny stand-ins for the reader's models."""

import inspect
import re

import keras
import pytest

import keras_kd as kd
from tests.helpers import ROOT, convnet, distiller, fit, images

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"student": convnet(2), "a": convnet(4), "b": convnet(5), "c": convnet(6)}
    scope["x"], scope["y"] = scope["x_val"], scope["y_val"] = images()
    scope["pixels"] = (128 + 30 * scope["x"]).clip(0, 255)
    before = scope["student"].get_weights()[0]
    code = "\n".join(EXAMPLE.findall(page.read_text("utf-8")))
    exec(code, scope)
    has_trained = (scope["student"].get_weights()[0] != before).any()
    assert has_trained == any(call in code for call in (".fit(", ".distill("))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / path if path else page).read_text("utf-8", "replace")
        headings = [
            h.lower().replace(" ", "-") for h in re.findall(r"^#+ (.*)", text, re.MULTILINE)
        ]
        assert not anchor or anchor in headings


def test_the_reference_has_every_public_name_and_its_true_signature():
    text = " ".join((ROOT / "docs" / "api.md").read_text("utf-8").split())
    modules = (kd, kd.data, kd.losses, kd.objectives, kd.optimizers, kd.weighting)
    public = {name: getattr(module, name) for module in modules for name in module.__all__}
    public |= {recipe.__name__: recipe for recipe in kd.methods.BY_NAME.values()}
    assert all(re.search(rf"[`.]{name}\b", text) for name in public)
    public |= vars(kd.MultiTeacherDistiller)
    for name, arguments in re.findall(r"[`.](\w+)\(([^`]*)\)`", text):
        if name in public and name != "distill":
            parameters = inspect.signature(public[name]).parameters.values()
            true = [
                p.name if p.default is p.empty else f"{p.name}={p.default!r}" for p in parameters
            ]
            true = [x for x in true if x not in ("self", "kwargs")]
            written = arguments.replace('"', "'").replace("*, ", "")
            assert written == ", ".join(true).replace("<built-in function print>", "print"), name


@pytest.mark.tensorflow
def test_the_migrated_distiller_minimises_the_same_loss():
    student, teacher, (x, y) = convnet(norm=False), convnet(6), images()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    soft = keras.distillation.LogitsDistillation(3.0, keras.losses.KLDivergence())
    theirs = keras.distillation.Distiller(teacher, student, soft, student_loss_weight=0.3)
    theirs.compile(keras.optimizers.SGD(0.0), loss)
    ours = distiller(student, teacher, kd.methods.kd(0.7, 3.0), rate=0.0, label_weight=0.3)
    assert fit(ours, x, y)["loss"] == pytest.approx(fit(theirs, x, y)["total_loss"], rel=1e-4)
