import shutil
from contextlib import closing
from pathlib import Path

import pytest

from docc_server.store.opening import Store
from support.postgres import Cluster
from support.serving import Api, Processes


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_STORE", str(tmp_path / "data" / "store.sqlite"))


@pytest.fixture(scope="session")
def cluster():
    # A killed process loses nothing that it has written, and a disk is slow to remove the files.
    has_room = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 4 << 30
    cluster = Cluster("fsync=off", parent="/dev/shm" if has_room else None)
    yield cluster
    cluster.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    """Of an empty database, of each kind in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "a folder" / "server.sqlite")
    return request.getfixturevalue("cluster").new_database()


@pytest.fixture
def store(address):
    with closing(Store(address)) as store:
        yield store


@pytest.fixture
def api(store):
    with closing(Api(store)) as api:
        yield api


@pytest.fixture
def processes(tmp_path):
    with closing(Processes(tmp_path)) as processes:
        yield processes
