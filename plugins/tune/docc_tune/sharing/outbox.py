"""What waits to be sent to one server: a folder beside the store, with a request in each file."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from docc_sdk.native.cache import digest
from docc_sdk.native.places import store_path

_ROUTES = ("jobs", "measurements")


class Outbox:
    """A file is named for its route and its contents, so processes may share the folder."""

    def __init__(self, address: str) -> None:
        store = store_path()
        self.folder = store.with_name(f"{store.name}.outbox") / digest(address)[:16]

    def put(self, route: str, body: object) -> Path:
        data = json.dumps(body, separators=(",", ":")).encode()
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{route}-{digest(data)[:24]}.json"
        with NamedTemporaryFile(dir=self.folder, prefix=".", delete=False) as scratch:
            scratch.write(data)
            scratch.flush()
            os.fsync(scratch.fileno())
        return Path(scratch.name).replace(path)

    def waiting(self) -> Iterator[tuple[Path, str, bytes]]:
        """Each file with its route and its body."""
        for route in _ROUTES:
            for path in sorted(self.folder.glob(f"{route}-*.json")):
                with suppress(OSError):  # Another process has sent it.
                    yield path, f"/v1/{route}", path.read_bytes()

    def remove(self, path: Path) -> None:
        with suppress(OSError):
            path.unlink()

    def set_aside(self, path: Path) -> None:
        """For a request that will never be taken, so that it does not hold up the others."""
        with suppress(OSError):
            path.replace(path.with_suffix(".refused"))
