import pytest

from docc_sdk.native.machine import Machine
from support.programs import EAGER_THREADS
from support.shares import IS_ALL


@pytest.fixture
def small_machine(monkeypatch):
    """Tiles, threads and large arrays start at sizes that a test can afford."""
    monkeypatch.setenv("DOCC_CFLAGS", EAGER_THREADS + ("" if IS_ALL else " -O1"))
    machine = Machine(cores=2, vector_bytes=32, caches=(2048, 8192, 6000))
    monkeypatch.setattr(Machine, "host", staticmethod(lambda: machine))
