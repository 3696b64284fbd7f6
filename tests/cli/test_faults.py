"""One run of the command, killed and damaged again and again, still ends as an unbroken one."""

import json
import random
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.workflow.helpers import colours, network, teacher

pytestmark = [pytest.mark.slow, pytest.mark.tensorflow]
OPTIONS = "--teacher teacher.keras --student student.keras --data data.npz --epochs 12 --views 2"
# The lines that begin a stage. A kill comes at a random moment after each.
STAGES = ("Reading", "Checking", "Storing", "Distilling", "Epoch", "Exporting")


def start(folder, out):
    code = "from keras_kd.cli.main import main; main()"
    command = [sys.executable, "-c", code, "distill", *OPTIONS.split(), "--out", out]
    command += ["--teacher-precision", "float32"]
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(folder, out, status=0):
    process = start(folder, out)
    output, _ = process.communicate(timeout=600)
    assert process.returncode == status and "Traceback" not in output, output
    return output


def truncate(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return whole


def losses(run):
    return [x["loss"] for x in json.loads((run / "results.json").read_text())["history"]["student"]]


def test_kills_and_truncated_files_lose_nothing(tmp_path):
    x, y = colours(6000)
    np.savez(tmp_path / "data.npz", x=x, y=y)
    teacher().save(tmp_path / "teacher.keras")
    network().save(tmp_path / "student.keras")
    work = tmp_path / "run" / "keras_kd_work"
    for stage in STAGES:
        with start(tmp_path, "run") as process:
            seen = []
            for line in process.stdout:
                seen.append(line)
                if line.startswith((stage, "Epoch" if stage != "Exporting" else stage)):
                    break
            time.sleep(random.uniform(0, 0.6))
            assert process.poll() is None, "".join(seen)
            process.kill()
        if stage == "Epoch":
            truncate(next(work.glob("views/view_001/*.npy")))
            truncate(next(work.glob("images_*.npy")))
    truncate(work / "student" / "last_12.weights.h5")

    whole = truncate(tmp_path / "teacher.keras")
    assert "must be a whole .keras file" in finish(tmp_path, "run", status=1)
    (tmp_path / "teacher.keras").write_bytes(whole)
    assert "Resuming after epoch 11" in finish(tmp_path, "run")
    finish(tmp_path, "unbroken")
    assert losses(tmp_path / "run") == pytest.approx(losses(tmp_path / "unbroken"), rel=1e-4)
