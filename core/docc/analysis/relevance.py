"""Choosing the facts that bear on a question, so that a proof costs no more in a long program."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from docc.analysis.memo import common_start
from docc.symbolic import Cond

#: Of more facts about one symbol, a proof gets the oldest (such as assumptions) and the newest.
_OLDEST, _NEWEST = 24, 8
#: A proof follows no further symbols once it has so many facts.
_ENOUGH = 128


class FactIndex:
    """Facts, numbered from 0, by their symbols."""

    #: The next index mostly starts with the same facts as this one, and takes over their entries.
    _latest: FactIndex | None = None

    def __init__(self, facts: Mapping[Cond, int]) -> None:
        similar = FactIndex._latest
        self._numbers = facts
        self._about: dict[str, tuple[Cond, ...]] = similar._about.copy() if similar else {}
        old = list(similar._numbers) if similar else []
        same = common_start(old, facts, min(len(old), len(facts)))
        for fact in old[same:]:
            for name in fact.symbols:
                if rest := self._about.pop(name)[:-1]:
                    self._about[name] = rest
        for fact in list(facts)[same:]:
            for name in fact.symbols:
                self._about[name] = (*self._about.get(name, ()), fact)
        FactIndex._latest = self

    def about(self, name: str) -> tuple[Cond, ...]:
        """All that mention a symbol, in order."""
        return self._about.get(name, ())

    def near(self, symbols: Iterable[str]) -> list[Cond]:
        """In order, facts that lead to some symbols, directly or through other symbols."""
        found: set[Cond] = set()
        seen, names = set[str](), set(symbols)
        while names and len(found) < _ENOUGH:
            seen |= names
            for facts in map(self.about, names):
                found.update(facts[:_OLDEST], facts[-_NEWEST:])
            names = {name for fact in found for name in fact.symbols} - seen
        return sorted(found, key=self._numbers.__getitem__)
