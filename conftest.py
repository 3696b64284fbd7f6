import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# The command sets this, and a test's child process must round as its parent does.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# The tests compile many tiny programs and run each of them once or twice.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_gpu_autotune_level=0")
# On a GPU, the tests' processes share its memory, and compare results in full float32.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")

import keras  # noqa: E402
import pytest  # noqa: E402


def pytest_runtest_setup(item):
    if item.get_closest_marker("tensorflow") and keras.backend.backend() != "tensorflow":
        pytest.skip("needs the TensorFlow backend")


@pytest.fixture(autouse=True)
def seeded_float32():
    keras.utils.set_random_seed(0)
    yield
    keras.config.set_dtype_policy("float32")
