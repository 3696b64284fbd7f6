"""Times the `keras-kd` commands from start to exit, on class folders of PNG files."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.features import Figures, Job, timing
from benchmarks.features.in_python import make_data, make_models


def each_command(job: Job) -> Figures:
    from keras_kd.workflow import report

    figures: Figures = {}
    with tempfile.TemporaryDirectory() as name:
        folder, (x, y) = Path(name), make_data(job)
        for index, (image, label) in enumerate(zip(x, y, strict=True)):
            (folder / f"photos/{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"photos/{label}/{index}.png")
        for index, model in enumerate(make_models(job)):
            model.save(folder / f"{index}.keras")
        inputs = "--data photos --teacher " + " ".join(
            f"{k + 1}.keras" for k in range(job.teachers)
        )
        commands = {
            "`--help`": "--help",
            "`check`": f"check {inputs}",
            "`distill`, 5 epochs": f"distill {inputs} --student 0.keras --out run --epochs 5 "
            "--allow-weak-teachers",
            "`export`, int8": "export run --out int8.tflite --format litert_int8 --data photos",
        }
        for title, arguments in commands.items():
            command = [Path(sys.executable).with_name("keras-kd"), *arguments.split()]
            with timing(figures, title):
                result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            # Untrained teachers fail the check.
            if result.returncode and "is at chance" not in result.stderr:
                raise RuntimeError(result.stderr)
        with timing(figures, "The report, within `distill`"):
            report.render(json.loads((folder / "run/results.json").read_bytes()), x)
    return figures | {"Peak GB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6}
