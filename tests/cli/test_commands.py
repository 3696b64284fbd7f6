import json

import keras
import pytest

from keras_kd.cli.main import main
from tests.helpers import run_python
from tests.workflow.helpers import NAMES, colours, network, teacher, write_folders

WITHOUT_KERAS = """
import sys
sys.modules["keras"] = None
sys.argv[0] = "keras-kd"
sys.stderr = sys.stdout
from keras_kd.cli.main import main
main()
"""
CUSTOM_LAYER = """
import keras

class Halve(keras.Layer):
    def call(self, x):
        return x / 2
"""


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folders(tmp_path / "my photos")
    teacher().save("<i>a.keras")
    teacher(scale=1.0).save("b.keras")
    network().save("small.keras")
    return ["--teacher", "<i>a.keras", "--teacher", "b.keras", "--data", "my photos"]


@pytest.mark.tensorflow
def test_the_whole_job_and_a_later_export(job, tmp_path, capsys):
    training = "--student small.keras --epochs 5 --batch-size 8 --learning-rate 0.1 --baseline"
    settings = "--preprocess b.keras=0..1 --teacher-precision float32 --out run"
    main(["distill", *job, *training.split(), *settings.split()])
    assert "with 4 stored views" in capsys.readouterr().out
    results = json.loads((tmp_path / "run" / "results.json").read_text())
    x, y = colours()
    student = keras.saving.load_model("run/student.keras")
    assert (student.predict(x, verbose=0).argmax(axis=1) == y).all()
    assert results["files"]["saved_model"]["accuracy"] == results["student"]["accuracy"] == 1
    assert results["history"]["baseline"][0]["loss"] > 0.3
    assert results["by_class"][0]["weights"] == pytest.approx({"<i>a": 0.5, "b": 0.5})
    assert (tmp_path / "run" / "classes.txt").read_text("utf-8").splitlines() == NAMES
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "&lt;b&gt;blue" in page and "&lt;i&gt;a" in page
    assert not any(text in page for text in ("<b>blue", "<i>a", "<img src=x>", "http://", "https:"))

    export = ["export", "run", "--out", "a.tflite", "--format", "litert_int8"]
    with pytest.raises(SystemExit, match="--data must be given"):
        main(export)
    main([*export, "--data", "my photos"])
    assert "100.0%" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="--overwrite"):
        main(export)


def test_the_check_names_the_flag_that_mends_a_teacher(job, capsys):
    teacher(order=(2, 1, 0)).save("b.keras")
    with pytest.raises(SystemExit, match="--preprocess to b=.*,bgr|--classes"):
        main(["check", *job])
    main(["check", *job, "--preprocess", "b=0..255,bgr"])
    assert "| b        | 100.0%" in capsys.readouterr().out


def test_custom_layers_come_from_a_named_module(job, tmp_path, capsys):
    (tmp_path / "my_layers.py").write_text(CUSTOM_LAYER)
    scope = {}
    exec(CUSTOM_LAYER, scope)
    keras.Sequential([teacher(), scope["Halve"]()]).save("b.keras")
    with pytest.raises(SystemExit, match="--import.*Halve"):
        main(["check", *job])
    main(["check", *job, "--import", "my_layers.py"])
    assert "| b        | 100.0%" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("distill --help", 0, "--baseline"),
        ("distill --teacher . --data . --student a --out b --method cakd", 1, "are: 'ca_mkd'"),
        ("distill --teacher . --data . --student a --out b --epochs 0", 1, "--epochs must be"),
        ("check --teacher lost.keras --data .", 1, "--teacher must exist"),
        ("export . --out a --format tflite", 1, "'litert'"),
    ],
)
def test_help_and_mistakes_are_answered_without_importing_keras(arguments, status, message):
    assert message in run_python(WITHOUT_KERAS, *arguments.split(), status=status)
