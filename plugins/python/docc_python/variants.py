"""One compiled form of a function, and its record in the cache for later processes.

A warm start imports this, so it stays light.
"""

from __future__ import annotations

import copyreg
import io
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from docc.errors import Location
from docc.runtime import Kernel, reopen
from docc.settings import VERIFY, is_on
from docc_python.conditions import Conditions
from docc_python.fingerprints import nested_code
from docc_python.sources import Observation
from docc_sdk.native.cache import digest
from docc_sdk.native.records import read_record, write_record

if TYPE_CHECKING:
    from docc.ir import SDFG

__all__ = ["Record", "Span", "Variant", "read_records", "spans"]

_RECORDS_KEPT = 32

#: The file, and the first and the last line, of a function.
Span = tuple[str, int, int]


def spans(function: FunctionType, observations: Sequence[Observation]) -> tuple[Span, ...]:
    """Where a function and the helpers that its trace saw are."""
    helpers = (value for _, _, value in observations if isinstance(value, FunctionType))
    found = []
    for code in (each.__code__ for each in (function, *helpers)):
        ends = (end or 0 for inner in nested_code(code) for _, end, _, _ in inner.co_positions())
        found.append((code.co_filename, code.co_firstlineno, max(ends)))
    return tuple(found)


class Variant:
    """A kernel, with the conditions under which it is the function."""

    def __init__(
        self,
        conditions: Conditions,
        sample: str,
        origin: tuple[Span, ...],
        kernel: Kernel,
        sdfg: SDFG | bytes,
    ) -> None:
        self.conditions = conditions
        #: The digest of the sizes that it was traced with.
        self.sample = sample
        self.kernel = kernel
        #: What calls go to: the kernel, or a tuner that stands before it.
        self.attempt = kernel.attempt
        #: Whether ``DOCC_VERIFY`` has yet to see a call.
        self.is_unchecked = is_on(VERIFY)
        self._origin = self._current = origin
        self._sdfg = sdfg

    @property
    def sdfg(self) -> SDFG:
        """The front end's SDFG. One from the cache is read on first use, which imports the IR."""
        if isinstance(self._sdfg, bytes):
            self._sdfg = _unpickled(self._sdfg, partial(_moved, self._origin, self._current))
        return self._sdfg

    def move(self, current: tuple[Span, ...]) -> None:
        """Make errors name the lines that the functions are on now."""
        if current != self._current:
            self._current = current
            if hasattr(self.kernel, "relocate"):
                self.kernel.relocate = partial(_moved, self._origin, current)

    def save(self, key: str) -> None:
        """Add this to the records under `key`, if another process could use it."""
        ticket = self.kernel.ticket
        if ticket is None or self.kernel.is_degraded or not self.conditions.portable:
            return
        data = _pickled(self.sdfg)
        record = Record(self.conditions, self.sample, self._origin, dict(ticket), digest(data))
        # If two processes add a record at once, one may be lost, and is then traced again.
        others = [each for each in read_records(key) if not each.describes(self)]
        rows = [(*each.conditions, *each[1:]) for each in [*others, record][-_RECORDS_KEPT:]]
        write_record(record.sdfg, data)
        write_record(key, rows)


class Record(NamedTuple):
    """What the cache knows of a variant; `sdfg` is the key of another entry."""

    conditions: Conditions
    sample: str
    origin: tuple[Span, ...]
    ticket: dict[str, str]
    sdfg: str

    def describes(self, variant: Variant) -> bool:
        return (self.conditions, self.sample) == (variant.conditions, variant.sample)

    def open(self) -> Variant | None:
        """Load the variant, unless a part of it is gone."""
        data = read_record(self.sdfg)
        kernel = reopen(self.ticket) if data else None
        if kernel is None:
            return None
        return Variant(self.conditions, self.sample, self.origin, kernel, data)


def read_records(key: str) -> list[Record]:
    """The records under a key, the oldest first."""
    return [Record(Conditions(*row[:2]), *row[2:]) for row in read_record(key) or ()]


def _moved(origin: Sequence[Span], current: Sequence[Span], place: Location) -> Location:
    around = [
        (last - first, file_now, place.line - first + first_now)
        for (file, first, last), (file_now, first_now, _) in zip(origin, current, strict=True)
        if file == place.file and first <= place.line <= last
    ]
    _, file, line = min(around, default=(0, place.file, place.line))
    return place._replace(file=file, line=line)


# The JSON form would add the import of cattrs to every first call. A pickle is as safe as the
# library beside it, and its key covers the code of the classes in it.
def _pickled(sdfg: SDFG) -> bytes:
    import pickle

    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {**copyreg.dispatch_table, Location: lambda at: (Location, tuple(at))}
    pickler.dump(sdfg)
    return stream.getvalue()


def _unpickled(data: bytes, relocate: Callable[[Location], Location]) -> SDFG:
    import pickle

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            found = super().find_class(module, name)
            return (lambda *at: relocate(Location(*at))) if found is Location else found

    sdfg: SDFG = Unpickler(io.BytesIO(data)).load()
    return sdfg
