import re

import pytest

from keras_kd.cli.main import main
from keras_kd.workflow import quickstart
from tests.helpers import run_python


@pytest.mark.tensorflow
def test_the_quickstart_prints_its_table_and_writes_the_student(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(quickstart, "TEACHER_WIDTHS", ((8, 8), (4, 12)))
    monkeypatch.setattr(quickstart, "TEACHER_EPOCHS", 1)
    monkeypatch.setattr(quickstart, "STUDENT_EPOCHS", 4)
    main(["quickstart", "--out", str(tmp_path / "run")])
    said = capsys.readouterr().out
    accuracy = {name: float(x) for name, x in re.findall(r"\| (\w.*?) +\| ([\d.]+)%", said)}
    assert list(accuracy) == ["teacher_0", "teacher_1", "student, alone", "student, CA-MKD"]
    assert min(accuracy.values()) > 30
    gain = float(re.search(r"by ([+-][\d.]+) points", said)[1])
    assert gain == pytest.approx(accuracy["student, CA-MKD"] - accuracy["student, alone"], abs=0.11)
    assert (tmp_path / "run" / "saved_model" / "saved_model.pb").is_file()


def test_an_earlier_run_is_not_overwritten(tmp_path):
    (tmp_path / "saved_model").mkdir()
    (tmp_path / "saved_model" / "saved_model.pb").write_text("mine")
    with pytest.raises(SystemExit, match="no saved_model in it"):
        main(["quickstart", "--out", str(tmp_path)])


def test_help_answers_without_importing_keras():
    code = """
import sys
sys.modules["keras"] = None
sys.argv = ["keras-kd", "quickstart", "--help"]
from keras_kd.cli.main import main
main()
"""
    assert "--out" in run_python(code)
