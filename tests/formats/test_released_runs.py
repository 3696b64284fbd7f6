"""Run folders that released versions wrote. They are never regenerated.

Each `runs/` holds one run of `kd.distill`, after its first epoch and finished.
"""

import shutil
from pathlib import Path

import pytest

import keras_kd as kd

pytestmark = [pytest.mark.core, pytest.mark.tensorflow]
FORMATS = Path(__file__).parent


def distill_into(out, optimizer):
    return kd.distill(
        teachers=[FORMATS / "v1" / "teacher_0.keras"],
        student=FORMATS / "v1" / "teacher_1.keras",
        data=FORMATS / "v1" / "runs" / "data.npz",
        out=out,
        epochs=2,
        optimizer=optimizer,
        views=1,
        teacher_precision="float32",
        allow_weak_teachers=True,
        verbose=0,
    )


@pytest.mark.parametrize(
    ("version", "optimizer", "other"), [("v1", "adamw", "muon"), ("v2", "muon", "adamw")]
)
def test_an_unfinished_run_resumes_and_a_finished_one_opens(tmp_path, version, optimizer, other):
    runs = shutil.copytree(FORMATS / version / "runs", tmp_path / "runs")
    with pytest.raises(FileExistsError, match="with other `optimizer`"):
        distill_into(runs / "unfinished", other)
    resumed, finished = (
        distill_into(runs / name, optimizer).results["history"]["student"]
        for name in ("unfinished", "finished")
    )
    assert resumed[0] == finished[0]
    assert resumed[1]["loss"] == pytest.approx(finished[1]["loss"], rel=1e-3)
