import keras
import numpy as np
import pytest
from benchmarks import full_scale

from tests.helpers import images


def test_the_decay_goes_through_the_momentum():
    variable = keras.Variable([1000.0])
    optimizer = full_scale.DecayedSGD(1.0, momentum=0.9)
    for _ in range(2):
        optimizer.apply([keras.ops.zeros((1,))], [variable])
    assert float(variable[0]) == pytest.approx(1000 - 0.5 - (0.9 * 0.5 + 0.49975), abs=1e-3)


@pytest.mark.tensorflow
def test_the_published_recipe_runs_and_keeps_what_it_finished(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(full_scale, "TEACHER_SEEDS", [1])
    x, y = images(4, size=32)
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    arguments = ["--data", str(tmp_path / "data.npz"), "--cache", str(tmp_path), "--epochs", "2"]
    arguments += ["--teacher", "resnet8", "--student", "resnet8"]
    full_scale.main(arguments)
    first = capsys.readouterr().out
    assert first.count("feature_loss") == 2
    full_scale.main(arguments)
    assert capsys.readouterr().out.splitlines() == first.splitlines()[-2:]
