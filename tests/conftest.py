"""Settings for the whole suite: a private cache and store, two threads, repeatable random tests."""

import os
import shutil
import signal
import tempfile

from hypothesis import HealthCheck, settings

# The OpenMP runtime reads these once, when the first compiled kernel is loaded.
os.environ["OMP_NUM_THREADS"] = "2"
os.environ["OMP_WAIT_POLICY"] = "passive"

# Otherwise a fault of the optimizer would cost only a warning.
os.environ["DOCC_FATAL_FAILURES"] = "1"

# A shell starts a background job with SIGINT ignored, and tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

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
