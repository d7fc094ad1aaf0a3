"""Settings for the whole suite: a private cache and store, two threads, repeatable random tests."""

import gc
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.shares import IS_ALL

#: Folders that test what docc does before the C compiler runs. The others keep -O3.
BUILT_QUICKLY = """
    plugins/cli plugins/mlir plugins/onnx plugins/python/library plugins/torch sdk/model sdk/offload
""".split()

# The OpenMP runtime reads these once, when the first compiled kernel is loaded.
os.environ["OMP_NUM_THREADS"] = "2"
os.environ["OMP_WAIT_POLICY"] = "passive"

# Otherwise a fault of the optimizer would cost only a warning.
os.environ["DOCC_FATAL_FAILURES"] = "1"

# A shell starts a background job with SIGINT ignored, and tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# With PyTorch and the other libraries loaded, a full collection takes a second.
gc.set_threshold(20_000)

settings.register_profile(
    "docc",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("docc")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        return  # A pytest-xdist worker inherits the cache of the process that started it.
    cache = tempfile.mkdtemp(prefix="docc-tests-")
    os.environ["DOCC_CACHE_DIR"] = cache
    os.environ["DOCC_STORE"] = f"{cache}/absent/store.sqlite"
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


@pytest.fixture(autouse=True, scope="module")
def lasting_objects_are_frozen():
    """Later collections pass over what is alive now, which is mostly libraries."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="module")
def quick_builds(request):
    folder = request.path.parent.relative_to(Path(__file__).parent).as_posix()
    with pytest.MonkeyPatch.context() as patch:
        if folder in BUILT_QUICKLY and not IS_ALL:
            patch.setenv("DOCC_CFLAGS", f"-O1 {os.environ.get('DOCC_CFLAGS', '')}")
        yield
