"""Recipes: the transformations that map a program to a machine, as data and as JSON.

docs/recipes.md describes the format. A warm start with a recipe imports this, so it stays light.
"""

from __future__ import annotations

import json
import linecache
import os
import re
import reprlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from json import scanner
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from attrs import field, frozen

from docc import files, limits
from docc.errors import CompileError, Location

if TYPE_CHECKING:
    from docc.nest import Transformation

__all__ = ["FORMAT", "VERSION", "Recipe", "RecipeError", "RecipeLike", "Step", "as_recipe"]

FORMAT = "docc-recipe"
#: The version that `Recipe.dumps` writes, and the newest that `Recipe.loads` reads.
VERSION = 1

_SURROGATE = re.compile("[\ud800-\udfff]")

RecipeLike: TypeAlias = "Recipe | str | os.PathLike[str]"


class RecipeError(CompileError):
    """A recipe cannot be read, or one of its steps is refused."""


def _plain(value: Any) -> Any:
    """Lists become tuples and 32.0 becomes 32, so that a step equals its copy from a file."""
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if hasattr(value, "tolist"):  # One of NumPy's numbers or arrays.
        return _plain(value.tolist())
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _parameters(given: Mapping[str, Any]) -> Mapping[str, Any]:
    return {name: _plain(value) for name, value in given.items()}


@frozen
class Step:
    """One transformation by its registered name, with JSON-like parameters."""

    transformation: str
    parameters: Mapping[str, Any] = field(factory=dict, converter=_parameters, hash=False)
    #: Where it stands in a recipe's file.
    location: Location | None = field(default=None, eq=False, repr=False)

    def __str__(self) -> str:
        shown = (f"{name}={_json(value, repr)}" for name, value in self.parameters.items())
        return f"{self.transformation}({', '.join(shown)})"


def _steps(given: Iterable[Step | Transformation]) -> tuple[Step, ...]:
    steps = tuple(getattr(each, "step", each) for each in given)
    if wrong := [each for each in steps if not isinstance(each, Step)]:
        raise TypeError(f"a recipe holds steps and transformations, not {wrong[0]!r}")
    return tuple(each for each in steps if isinstance(each, Step))


@frozen
class Recipe:
    """Steps in order. Each is proved legal again whenever it is applied.

    Recipe().then("tile", loop=[0], size=64).then("parallelize", loop=[0])
    """

    steps: tuple[Step, ...] = field(default=(), converter=_steps)

    def then(self, transformation: str, /, **parameters: Any) -> Recipe:
        """A longer recipe, with one more step at its end."""
        return Recipe((*self.steps, Step(transformation, parameters)))

    def dumps(self) -> str:
        """JSON, with a line for each step."""
        try:
            lines = [_json({"step": s.transformation, **s.parameters}) for s in self.steps]
        except TypeError as error:
            raise RecipeError(f"a step cannot be written as JSON: {error}") from None
        steps = ",".join(f"\n    {line}" for line in lines) + "\n  " * bool(lines)
        return f'{{\n  "format": "{FORMAT}",\n  "version": {VERSION},\n  "steps": [{steps}]\n}}\n'

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.dumps(), encoding="utf-8")

    @classmethod
    def loads(cls, data: bytes | str, *, source: str = "<data>") -> Recipe:
        """Read JSON. `source` names the file in a RecipeError."""
        if len(data) > limits.RECIPE_BYTES.most:
            raise RecipeError(limits.RECIPE_BYTES.exceeded(f"{source}: the recipe"))
        return cls(_Reader(files.decoded(data, source, RecipeError), source).steps())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Recipe:
        try:
            data = files.read(path, limits.RECIPE_BYTES)
        except limits.LimitError as error:
            raise RecipeError(error.message) from None
        except OSError as error:
            raise RecipeError(f"{path}: the recipe cannot be read: {error.strerror}") from None
        linecache.checkcache(str(path))  # Errors quote the file, which is often edited meanwhile.
        return cls.loads(data, source=str(path))

    def __str__(self) -> str:
        return "\n".join(map(str, self.steps))


def as_recipe(given: RecipeLike | None) -> Recipe | None:
    """What a ``recipe=`` option stands for: a recipe, or the path of its file."""
    if given is None or isinstance(given, Recipe):
        return given
    if not isinstance(given, str | os.PathLike):
        raise RecipeError(f"recipe= takes a docc.Recipe or a path, not {type(given).__name__}")
    return Recipe.load(given)


def _json(value: Any, default: Any = None) -> str:
    return json.dumps(value, ensure_ascii=False, default=default)


class _Object(dict[str, Any]):
    """A JSON object that knows where it starts."""

    location: Location


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self._line_ends = [end.start() for end in re.finditer("\n", text)]
        self._depth = 0

    def steps(self) -> list[Step]:
        document = self._parse()
        if not isinstance(document, _Object) or document.get("format") != FORMAT:
            raise RecipeError(
                f'{self.source}: not a recipe: expected an object with "format": "{FORMAT}"',
                remedy="`docc explain --save-recipe FILE` writes one to start from.",
            )
        version, steps = _plain(document.get("version")), document.get("steps")
        if type(version) is not int or version < 1:
            self._fail(f'"version" must be an integer, such as {VERSION}', "version")
        if version > VERSION:
            message = f"this recipe has version {version}, and this docc reads up to {VERSION}"
            remedy = "Upgrade docc-core to the version that wrote the file, or a later one."
            self._fail(message, "version", remedy)
        if unknown := document.keys() - {"format", "version", "steps", "comment"}:
            keys = "format, version, steps, comment"
            self._fail(f"unknown key {_json(min(unknown))}; the keys are {keys}", min(unknown))
        if not isinstance(steps, list):
            self._fail('"steps" must be a list', "steps")
        return [self._step(each, number) for number, each in enumerate(steps, 1)]

    def _step(self, item: object, number: int) -> Step:
        if not isinstance(item, _Object) or not isinstance(item.get("step"), str):
            raise RecipeError(
                f'step {number} must be an object with its name under "step"',
                item.location if isinstance(item, _Object) else self._key("steps"),
                'Write it like {"step": "tile", "loop": [0], "size": 32}.',
            )
        parameters = {key: value for key, value in item.items() if key not in ("step", "comment")}
        return Step(item["step"], parameters, item.location)

    def _parse(self) -> object:
        if not self.text.strip():
            raise RecipeError(f"{self.source}: not a recipe: it is empty")
        decoder: Any = json.JSONDecoder(object_pairs_hook=list)
        parse_pairs, parse_items = decoder.parse_object, decoder.parse_array

        def parse_object(start: tuple[str, int], *rest: Any) -> tuple[_Object, int]:
            with self._inside(start[1]):
                pairs, end = parse_pairs(start, *rest)
            self._check([part for pair in pairs for part in pair], start[1])
            found = _Object(pairs)
            found.location = self._place(start[1])
            if len(found) < len(pairs):
                twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
                raise RecipeError(f"the key {_json(twice)} is given twice", found.location)
            return found, end

        def parse_array(start: tuple[str, int], *rest: Any) -> tuple[list[Any], int]:
            with self._inside(start[1]):
                items, end = parse_items(start, *rest)
            self._check(items, start[1])
            return items, end

        # Only the scanner that is written in Python tells where an object starts.
        decoder.parse_object, decoder.parse_array = parse_object, parse_array
        decoder.scan_once = scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
        try:
            return decoder.decode(self.text)
        except json.JSONDecodeError as error:
            place = Location(self.source, error.lineno, error.colno, error.colno + 1)
            is_comment = self.text.startswith(("//", "/*", "#"), error.pos)
            remedy = 'Write remarks under the key "comment".' if is_comment else ""
            is_end = self.text.startswith(("]", "}"), error.pos)
            if is_end and self.text[: error.pos].rstrip().endswith(","):
                remedy = "JSON allows no comma after the last item."
            raise RecipeError(f"not JSON: {error.msg}", place, remedy) from None
        except ValueError:
            raise RecipeError(f"{self.source}: not a recipe: a number is too long") from None

    @contextmanager
    def _inside(self, position: int) -> Iterator[None]:
        self._depth += 1
        if self._depth > limits.RECIPE_NESTING.most:
            raise RecipeError(limits.RECIPE_NESTING.exceeded("the recipe"), self._place(position))
        yield
        self._depth -= 1

    def _check(self, values: Iterable[object], position: int) -> None:
        """Refuse what Python's parser takes, but no step could use or write again."""
        for value in values:
            if isinstance(value, int | float) and not abs(value) < 2**64:
                message = f"{reprlib.repr(value)} is not a finite number of up to 64 bits"
                raise RecipeError(message, self._place(position))
            if isinstance(value, str) and _SURROGATE.search(value):
                raise RecipeError("a string holds half of a character", self._place(position))

    def _place(self, position: int) -> Location:
        return Location(self.source, bisect_left(self._line_ends, position) + 1)

    def _key(self, key: str) -> Location:
        return self._place(self.text.find(_json(key)))

    def _fail(self, message: str, key: str, remedy: str = "") -> NoReturn:
        raise RecipeError(message, self._key(key), remedy)
