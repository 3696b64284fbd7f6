import re

import pytest

from keras_kd.cli.main import main
from keras_kd.workflow import quickstart


@pytest.mark.tensorflow
def test_the_quickstart_prints_its_table_and_writes_the_student(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(quickstart, "TEACHER_WIDTHS", ((8, 8),))
    monkeypatch.setattr(quickstart, "TEACHER_EPOCHS", 1)
    monkeypatch.setattr(quickstart, "STUDENT_EPOCHS", 4)
    main(["quickstart", "--out", str(tmp_path / "run")])
    said = capsys.readouterr().out
    rows = re.findall(r"^\| (.*?) +\| ([\d.]+)%", said, re.MULTILINE)
    accuracy = {name: float(x) for name, x in rows}
    assert min(accuracy.values()) > 30
    gain = float(re.search(r"accuracy by ([+-][\d.]+) points", said)[1])
    distilled = accuracy["Student, distilled"]
    assert gain == pytest.approx(distilled - accuracy["Student, alone"], abs=0.11)
    assert accuracy["saved_model"] == pytest.approx(distilled, abs=0.11)
    assert (tmp_path / "run" / "saved_model" / "saved_model.pb").is_file()


def test_an_earlier_run_is_not_overwritten(tmp_path):
    (tmp_path / "saved_model").mkdir()
    (tmp_path / "saved_model" / "saved_model.pb").write_text("mine")
    with pytest.raises(SystemExit, match="with saved_model"):
        main(["quickstart", "--out", str(tmp_path)])
