"""What the timings depend on. Linux only."""

import os
import re
import shutil
import subprocess
from pathlib import Path

VECTOR_FEATURES = ("avx2", "avx512f", "avx512_bf16", "avx512_vnni", "avx_vnni", "amx_bf16", "asimd")


def cpu_features() -> list[str]:
    words = set(Path("/proc/cpuinfo").read_text().split())
    return [feature for feature in VECTOR_FEATURES if feature in words]


def has_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) and os.environ.get("CUDA_VISIBLE_DEVICES") != ""


def has_bfloat16() -> bool:
    return has_gpu() or any("bf16" in feature for feature in cpu_features())


def describe_hardware() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    cpu = f"{names[0] if names else 'CPU'}, {cores} cores: {', '.join(cpu_features())}"
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    return f"{subprocess.check_output(query, text=True).strip()}; {cpu}" if has_gpu() else cpu


def memory_megabytes(field: str) -> float:
    """`VmRSS` is this process's memory now, and `VmHWM` its peak."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def evict_from_cache(folder: Path) -> None:
    for path in folder.rglob("*.npy"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
