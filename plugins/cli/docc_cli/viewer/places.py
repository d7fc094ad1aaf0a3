"""Source lines as numbers. All that has the same number on a page is linked."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from docc.errors import Location
from docc_cli.sources import source_lines
from docc_sdk.cgen.spelling import string_literal

__all__ = ["Places"]

_DIRECTIVE = re.compile(r'#line (\d+) (".*")$')
#: What follows the last statement of a generated function.
_ENDS = ("}", "docc_exit:")


class Places:
    """Numbers count from 1, in the order in which lines are first asked for. 0 is no place."""

    def __init__(self) -> None:
        self._files: dict[str, dict[int, int]] = {}
        self._count = 0

    def number(self, location: Location | None) -> int:
        if location is None or location.line < 1:
            return 0
        lines = self._files.setdefault(location.file, {})
        if location.line not in lines:
            self._count += 1
            lines[location.line] = self._count
        return lines[location.line]

    def sources(self, program: Path, nodes: Sequence[str] | None) -> Iterator[dict[str, Any]]:
        """The listing of each file that has a place. A model's `nodes` stand for its lines."""
        files = self._files or {str(program): {}}
        for file, places in files.items():
            lines = source_lines(file) if nodes is None else nodes
            rows = [[n, text, places.get(n, 0)] for n, text in enumerate(lines, 1)]
            rows += ([n, "", places[n]] for n in sorted(places) if n > len(lines))
            if rows:
                name = _shortened(Path(file) if nodes is None else program)
                language = "" if nodes is not None else Path(file).suffix.lower()
                yield {"name": name + " (not found)" * (not lines), "kind": language, "rows": rows}

    def generated(self, files: Mapping[str, str]) -> Iterator[dict[str, Any]]:
        """The listing of each file. A ``#line`` directive gives its place to the lines after it."""
        known = {string_literal(file): lines for file, lines in self._files.items()}
        for name, text in files.items():
            rows, place = [], 0
            for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
                if match := _DIRECTIVE.match(line):
                    place = known.get(match[2], {}).get(int(match[1]), 0)
                    continue
                place = 0 if line.startswith(_ENDS) else place
                rows.append([number, line, place])
            yield {"name": name, "kind": Path(name).suffix or ".c", "rows": rows}


def _shortened(path: Path) -> str:
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
