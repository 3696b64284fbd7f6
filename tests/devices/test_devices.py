"""Devices are set up once in a process, so each test starts its own. They talk over loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ON_TENSORFLOW, ROOT
from tests.workflow.helpers import colours, network, teacher

pytestmark = pytest.mark.devices
SECONDS = 600
CASES = ["-m", "pytest", "-xq", "-p", "no:cacheprovider", Path(__file__).with_name("cases.py")]
COMMAND = "from keras_kd.cli.main import main; main()"
TWO_CPUS = """
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
"""


@pytest.fixture
def start(tmp_path):
    """Starts Python, with its output in a file. Whatever still runs after the test is killed."""
    processes = []

    def start(*arguments, **environment):
        log = tmp_path / f"process_{len(processes)}.log"
        dumps = tmp_path / f"xla_{len(processes)}"
        environment |= {
            "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
            "CUDA_VISIBLE_DEVICES": "",
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": "2",
            "SHARED_FOLDER": str(tmp_path),
            "XLA_DUMPS": str(dumps),
            "XLA_FLAGS": f"{os.environ['XLA_FLAGS']} --xla_dump_to={dumps} --xla_dump_hlo_as_text",
        }
        with log.open("w") as output:
            command = [sys.executable, *map(str, arguments)]
            process = subprocess.Popen(
                command, env=os.environ | environment, stdout=output, stderr=output, cwd=ROOT
            )
        process.log = log
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()


def cluster():
    """Each of two workers' `TF_CONFIG`."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        workers = [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]
    tasks = [{"type": "worker", "index": index} for index in range(2)]
    return [json.dumps({"cluster": {"worker": workers}, "task": task}) for task in tasks]


def wait_until(condition, processes):
    deadline = time.monotonic() + SECONDS
    while not condition():
        has_failed = any(process.poll() for process in processes)
        logs = "\n".join(process.log.read_text() for process in processes)
        assert not has_failed and time.monotonic() < deadline, logs
        time.sleep(0.02)


def outputs(*processes):
    wait_until(lambda: all(process.poll() == 0 for process in processes), processes)
    return [process.log.read_text() for process in processes]


def distill(folder, out, epochs):
    if not (folder / "data.npz").exists():
        x, y = colours(600)
        np.savez(folder / "data.npz", x=x, y=y)
        teacher().save(folder / "teacher.keras")
        network().save(folder / "student.keras")
    files = {"teacher": "teacher.keras", "student": "student.keras", "data": "data.npz", "out": out}
    options = f"--epochs {epochs} --views 2 --batch-size 11 --teacher-precision float32".split()
    return ["distill", *options, *(f"--{flag}={folder / name}" for flag, name in files.items())]


def losses(run):
    history = json.loads((run / "results.json").read_text())["history"]["student"]
    return [epoch["val_loss"] for epoch in history]


@pytest.mark.core
def test_two_devices_in_one_process(start):
    assert "7 passed" in outputs(start(*CASES))[0]


@pytest.mark.tensorflow
def test_two_workers(start):
    for output in outputs(*(start(*CASES, TF_CONFIG=config) for config in cluster())):
        assert "4 passed" in output


def test_the_command_takes_every_device(start, tmp_path):
    twice = f"{COMMAND}; import sys; main([*sys.argv[1:], '--out={tmp_path}/2', '--views=0'])"
    code = TWO_CPUS + twice if ON_TENSORFLOW else twice
    pytest.importorskip("tensorflow", reason="the command exports a SavedModel")
    (output,) = outputs(start("-c", code, *distill(tmp_path, "run", 2), "--baseline"))
    assert output.count("Distilling on 2 devices") == 2
    first, second = losses(tmp_path / "run")
    assert second < first


@pytest.mark.tensorflow
def test_the_command_resumes_after_a_worker_is_killed(start, tmp_path):
    arguments = ["-c", COMMAND, *distill(tmp_path, "run", 5)]
    history = tmp_path / "run" / "keras_kd_work" / "student" / "history.json"
    chief, other = (start(*arguments, TF_CONFIG=config) for config in cluster())
    wait_until(history.exists, [chief, other])
    other.kill()
    assert chief.wait(SECONDS) != 0
    assert "Start them all again" in chief.log.read_text()
    kept = [epoch["val_loss"] for epoch in json.loads(history.read_text())]

    chief, other = outputs(*(start(*arguments, TF_CONFIG=config) for config in cluster()))
    assert f"Resuming after epoch {len(kept)}" in chief
    assert "Epoch" not in other
    finished = losses(tmp_path / "run")
    assert finished[: len(kept)] == kept
    assert finished == sorted(finished, reverse=True) and len(finished) == 5
    assert (tmp_path / "run" / "saved_model").is_dir()
