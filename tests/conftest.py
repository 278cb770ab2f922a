import gc
import os
import shutil
import sys
import tempfile

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# Without a GPU, Triton kernels run in its interpreter, which is chosen before Triton is imported.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning takes another worker's core


def pytest_collection_finish():
    if torch := sys.modules.get("torch"):
        # MKL can lose accuracy in a function's first call, if several threads make it at once:
        # https://github.com/pytorch/pytorch/issues/188792
        for name in "sqrt", "exp", "log", "tanh", "erf", "erfc", "trunc":
            for dtype in torch.float32, torch.float64:
                getattr(torch, name)(torch.ones(1, dtype=dtype))
    gc.freeze()  # or every full collection walks all of PyTorch


def pytest_unconfigure():
    gc.unfreeze()  # or Triton reports its objects as leaked


def pytest_configure(config):
    """Compile into a cache of this run's own, which xdist's workers inherit and share."""
    if not hasattr(config, "workerinput"):
        cache = os.environ["TILEWRIGHT_CACHE_DIR"] = tempfile.mkdtemp(prefix="tilewright-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
