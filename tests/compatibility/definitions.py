"""Public names as lines of text. They come from the source, so that each Python gives the same."""

import ast
import inspect
import re
import sys
from functools import cache
from pathlib import Path

import attrs

#: Python's own uses of these are no part of an interface.
HIDDEN = {"__attrs_post_init__", "__hash__", "__reduce__", "__repr__", "__slots__", "__str__"}


def describe(objects):
    """The lines for some objects by their public names. A second name is given as an alias."""
    homes = {}
    for name, value in sorted(objects.items(), key=lambda item: (item[0].count("."), item[0])):
        if not is_defined_here(value):
            yield name
        elif value in homes:
            yield f"{name} is {homes[value]}"
        else:
            homes[value] = name
    for value, name in homes.items():
        if isinstance(value, type):
            yield from class_lines(name, value, homes)
        else:
            yield from (name + signature(each) for each in statements(value))


def is_defined_here(value):
    is_code = inspect.isclass(value) or inspect.isroutine(value)
    return is_code and (getattr(value, "__module__", None) or "").startswith("docc")


@cache
def tree(module):
    return ast.parse(Path(sys.modules[module].__file__).read_bytes())


def statements(value):
    """The class statement of a class, or the definitions of a function with its overloads."""
    found = [tree(value.__module__)]
    for part in value.__qualname__.split("."):
        found = [each for each in found[-1].body if getattr(each, "name", None) == part]
    return found


def signature(function):
    result = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    parameters = re.sub(r"^(self|cls)(, /)?(, |$)", "", ast.unparse(function.args))
    return f"({parameters}){result}"


def class_lines(name, cls, homes):
    """What a public base has is left to that base. What a private one has counts as its own."""
    public = [base for base in cls.__mro__[1:] if base in homes or not is_defined_here(base)]
    nearest = [b for b in public if not any(o is not b and b in o.__mro__ for o in public)]
    bases = (homes.get(base, base.__name__) for base in nearest if base is not object)
    yield f"{name}: class({', '.join(bases)})"
    if attrs.has(cls) or hasattr(cls, "_fields"):
        yield name + constructor(cls)
    inherited = {member for base in public if base in homes for member, _ in members(base)}
    seen = set()
    for owner in cls.__mro__:
        if owner is cls or (is_defined_here(owner) and not any(owner in b.__mro__ for b in public)):
            own = [(member, text) for member, text in members(owner) if member not in seen]
            seen.update(member for member, _ in own)
            for member, text in own:
                if member == "__init__" or member not in inherited:
                    yield f"{name}.{member}{text}"


def constructor(cls):
    """The order of a record's fields, and which of them may be left out."""
    parameters = inspect.signature(cls).parameters.values()
    plain = (
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in parameters
    )
    return str(inspect.Signature(plain)).replace("Ellipsis", "...")


@cache
def members(cls):
    """The name and the rest of the line of each method, field and attribute of a class."""
    found, assigned = [], set()
    (statement,) = statements(cls)
    for node in statement.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marks = {"abstractmethod", "classmethod", "property", "staticmethod"}
            given = (ast.unparse(each).removeprefix("cached_") for each in node.decorator_list)
            suffix = "".join(f" [{mark}]" for mark in sorted(marks.intersection(given)))
            found.append((node.name, signature(node) + suffix))
            if node.name == "__init__":
                assigned.update(attributes_set(node))
        elif isinstance(node, ast.AnnAssign):
            found.append((node.target.id, f": {ast.unparse(node.annotation)}{default(node)}"))
        elif isinstance(node, ast.Assign):
            found += ((each.id, default(node)) for each in node.targets if hasattr(each, "id"))
    found += ((name, "") for name in assigned.difference(dict(found)))
    return [(name, text) for name, text in found if is_public(name)]


def default(node):
    is_plain = node.value and not isinstance(node.value, ast.Call | ast.Lambda)
    return f" = {ast.unparse(node.value)}" if is_plain else ""


def attributes_set(function):
    for node in ast.walk(function):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            if getattr(node.value, "id", None) == "self":
                yield node.attr


def is_public(name):
    return not name.startswith("_") or (name.endswith("__") and name not in HIDDEN)
