"""Where the nodes of one body allocate and use each container."""

from __future__ import annotations

from collections import Counter
from itertools import chain, islice

from docc.analysis.effects import effects
from docc.analysis.memo import difference
from docc.ir import Allocate, Body


class Uses:
    """An index of a body. Given that of a `similar` one, it looks only at the nodes that differ.

    A node uses what it reads or writes, or takes the address of.
    """

    def __init__(self, body: Body, similar: Uses | None = None) -> None:
        self.body = body
        #: For each position, what the node allocates and what it uses.
        self._allocated: list[str] = similar._allocated.copy() if similar else []
        self._used: list[frozenset[str]] = similar._used.copy() if similar else []
        self._counts: dict[str, int] = similar._counts.copy() if similar else {}
        old, new = difference(similar.body if similar else (), body)
        before = Counter(chain.from_iterable(self._used[old]))
        self._allocated[old] = [n.container if isinstance(n, Allocate) else "" for n in body[new]]
        self._used[old] = [effects(node).containers for node in body[new]]
        after = Counter(chain.from_iterable(self._used[new]))
        for name in {name for name, _ in before.items() ^ after.items()}:
            self._counts[name] = self.count(name) + after[name] - before[name]

    def count(self, name: str) -> int:
        """How many of the nodes use a container."""
        return self._counts.get(name, 0)

    def allocation(self, name: str) -> int | None:
        """The position at which the body itself allocates a container."""
        try:
            return self._allocated.index(name)
        except ValueError:
            return None

    def users(self, name: str) -> list[int]:
        """The positions of the nodes that use a container."""
        positions = range(self.allocation(name) or 0, len(self.body))
        return list(islice((p for p in positions if name in self._used[p]), self.count(name)))

    def is_plain_temporary(self, name: str) -> bool:
        """Whether the body allocates a container, which is only ever reached by its own name."""
        return self.allocation(name) is not None and not any(
            name in effects(self.body[position]).escapes for position in self.users(name)
        )
