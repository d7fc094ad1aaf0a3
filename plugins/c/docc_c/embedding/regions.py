"""Finding the parts of a function that are lifted together."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from docc_c.lifting.mathematics import is_standard
from docc_c.lifting.nests import Region
from docc_c.lifting.values import Unliftable
from docc_c.syntax.liveness import liveness, statements_in
from docc_c.syntax.text import Text
from docc_c.syntax.tree import Function, Node
from docc_c.syntax.usage import Usages, is_inlined

#: Pragmas that change nothing, and those that only advise on the loop after them.
_HARMLESS = re.compile(r"(end)?scop\b|(GCC|clang) diagnostic|message\b")
_HINT = re.compile(r"(GCC )?((no)?unroll|ivdep|novector)|clang loop|(no)?vector\b")
_FOREIGN = ("other", "goto", "label", "case", "switch", "return")


class Regions:
    """Offers regions to `take`, the largest first. It raises Unliftable for those it refuses."""

    def __init__(
        self,
        function: Function,
        text: Text,
        usages: Usages,
        take: Callable[[Region], None],
        refuse: Callable[[Node, Unliftable], None],
    ) -> None:
        self._function, self._text, self._usages = function, text, usages
        self._take, self._refuse = take, refuse
        self._needed = liveness(function.body, usages)

    def search(self) -> None:
        body = self._function.body
        self._inside(body, any(node.kind == "label" for node in body.walk()))

    def _inside(self, node: Node, is_repeated: bool) -> None:
        is_repeated |= node.is_loop
        statements = statements_in(node)
        if node.kind != "block":
            for each in statements:
                self._alone(each, is_repeated)
            return
        for is_plain, group in groupby(statements, self._is_plain):
            for run in self._runs(list(group), node) if is_plain else ([each] for each in group):
                if len(run) == 1 or not self._is_taken(run, is_repeated):
                    for each in run:
                        self._alone(each, is_repeated)

    def _runs(self, statements: Sequence[Node], block: Node) -> Iterator[Sequence[Node]]:
        """From loop to loop, without a declaration of what is used after them."""
        loops = [number for number, each in enumerate(statements) if each.is_loop]
        if not loops:
            yield from ([each] for each in statements)
            return
        first, stop = loops[0], loops[-1] + 1
        later = set(
            re.findall(rb"[\w$\x80-\xff]+", self._text.data[statements[stop - 1].end : block.end])
        )
        for number in reversed(range(first, stop)):
            declared = (
                statements[number].children if statements[number].text == "declarations" else ()
            )
            if any(each.variable and each.variable.name.encode() in later for each in declared):
                yield from self._runs(statements[:number], block)
                yield from self._runs(statements[number + 1 :], block)
                return
        yield from ([each] for each in statements[:first])
        yield statements[first:stop]
        yield from ([each] for each in statements[stop:])

    def _is_taken(self, run: Sequence[Node], is_repeated: bool) -> bool:
        try:
            self._offer(run, is_repeated)
        except Unliftable:
            return False
        return True

    def _alone(self, node: Node, is_repeated: bool) -> None:
        if not self._text.has_loops(node.start, node.end):
            return
        if pragma := self._pragma(self._text.token_before(node.start), node.start):
            self._refuse(node, Unliftable(f"it is under `#pragma {pragma}`"))
            return
        if node.is_loop:
            try:
                if pragma := self._pragma(node.start, node.end):
                    raise Unliftable(f"it has `#pragma {pragma}`")
                self._offer([node], is_repeated)
                return
            except Unliftable as error:
                self._refuse(node, error)
        self._inside(node, is_repeated)

    def _offer(self, run: Sequence[Node], is_repeated: bool) -> None:
        self._take(Region(self._function, run, self._needed[run[-1]].after, is_repeated))

    def _is_plain(self, statement: Node) -> bool:
        """False for what surely cannot be lifted."""
        return not (
            self._usages[statement].jumps
            or self._pragma(self._text.token_before(statement.start), statement.end)
            or any(
                node.kind in _FOREIGN
                or (
                    node.kind == "call"
                    and not (is_inlined(node.function) or is_standard(node.text))
                )
                for node in statement.walk()
            )
        )

    def _pragma(self, start: int, end: int) -> str:
        found = (words for _, words in self._text.pragmas(start, end))
        return next(
            (each for each in found if not (_HARMLESS.match(each) or _HINT.match(each))), ""
        )


def extent(region: Region, text: Text) -> tuple[int, int]:
    """Where a region's text starts and ends, with the hints before it and its last semicolon."""
    start, last = region.statements[0].start, region.statements[-1]
    previous = text.token_before(start)
    if any(_HINT.match(words) for _, words in text.pragmas(previous, start)):
        start = previous
    while last.kind in ("for", "if"):
        last = max(statements_in(last), key=lambda each: each.end)
    if last.kind in ("block", "empty"):
        return start, last.end
    end = text.token_after(region.statements[-1].end)
    assert text.data[end : end + 1] == b";"
    return start, end + 1
