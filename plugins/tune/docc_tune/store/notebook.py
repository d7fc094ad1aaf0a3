"""The store as the tuner uses it: trouble costs one warning, and the tuning goes on."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

from docc_tune.machines import Descriptor
from docc_tune.store.database import Store, StoreError
from docc_tune.store.records import Contents, NestRecord, Trial, Verdict

T = TypeVar("T")


class Notebook:
    """A `reporter` hears of the trials that are added."""

    def __init__(self, reporter: Callable[[NestRecord, Sequence[Trial]], None] | None = None):
        self.is_usable, self._is_checked, self._reporter = True, False, reporter

    def nests(self) -> tuple[NestRecord, ...]:
        return (self._read(Store.contents) or Contents()).nests

    def model(self) -> bytes | None:
        return self._read(Store.model)

    def verdicts(self, program: str, machine: Descriptor) -> list[Verdict]:
        return self._read(lambda store: store.verdicts(program, lambda: machine)) or []

    def add(self, nest: NestRecord, trials: Sequence[Trial]) -> None:
        kept = [each.without_data() for each in trials]
        self._write(lambda store: store.add(nest, kept))
        if self._reporter:
            self._reporter(nest, kept)

    def settle(self, verdict: Verdict, replaced: Sequence[Verdict]) -> None:
        self._write(lambda store: store.settle(verdict, replaced))

    def _read(self, read: Callable[[Store], T]) -> T | None:
        try:
            if self.is_usable:
                with Store.open() as store:
                    return read(store) if store else None
        except StoreError as error:
            self._give_up(error)
        return None

    def _write(self, change: Callable[[Store], object]) -> None:
        try:
            if self.is_usable:
                with Store.changing(is_checked=self._is_checked) as store:
                    change(store)
                self._is_checked = True
        except StoreError as error:
            self._give_up(error)

    def _give_up(self, error: StoreError) -> None:
        self.is_usable = False
        warnings.warn(f"{error.message}; what is measured now is not kept", RuntimeWarning, 1)
