"""What docs/compatibility.md calls public, as the lines of api.txt. A run rewrites that file."""

import hashlib
import importlib
import importlib.util
import re
import sys
import tomllib
from functools import cache
from pathlib import Path

import attrs
import click

import docc
from docc.hooks import API, Hooks

sys.path.append(str(Path(__file__).parents[1]))  # For a run as a script.

from compatibility.definitions import describe, members

ROOT = Path(__file__).resolve().parents[2]
LIST = Path(__file__).with_name("api.txt")
PROJECTS = [ROOT / "core", ROOT / "sdk", *sorted(p.parent for p in ROOT.glob("plugins/*/*.toml"))]
PACKAGES = [each.parent for project in PROJECTS for each in project.glob("docc*/__init__.py")]
#: Beside the packages themselves, the modules whose whole `__all__` is public.
MODULES = """
    docc.analysis docc.drawing docc.errors docc.extensions docc.hooks docc.ir docc.nest docc.python
    docc.recipe docc.runtime docc.session docc.symbolic docc.tuning docc_onnx.backend docc_sdk.cgen
    docc_sdk.offload docc_sdk.pipeline docc_sdk.tensor docc_sdk.testing docc_sdk.transforms
""".split()
#: The hooks whose items have names that users write.
NAMED = {
    "docc_frontends": "front end",
    "docc_library_kinds": "library kind",
    "docc_schedule_kinds": "schedule kind",
    "docc_targets": "target",
}


@cache
def manual():
    """The text of the pages, of the examples and of what `docc new-plugin` writes."""
    patterns = ["README.md", "docs/*.md", "contrib/examples/*.py", "plugins/cli/*/templates/*.j2"]
    return "\n".join(file.read_text("utf-8") for each in patterns for file in ROOT.glob(each))


@cache
def sources():
    return {file: file.read_text("utf-8") for each in PACKAGES for file in each.rglob("*.py")}


def shown_names():
    """The full names that the manual imports, uses in code, or spells out in backquotes."""
    imports = re.findall(r"^ *from (docc[\w.]*) import (\([^)]*\)|.*)", manual(), re.MULTILINE)
    for module, names in imports:
        for each in re.sub(r"#.*|[()]", "", names).split(","):
            yield from (f"{module}.{name}" for name in each.split()[:1])
    yield from re.findall(r"`(docc\w*(?:\.\w+)+)[`(]", manual())
    yield from re.findall(r"(?<![\w./-])(docc\w*(?:\.\w+)+)\(", manual())


def public_objects():
    packages, found = [each.name for each in PACKAGES], {}
    for module in map(importlib.import_module, [*packages, *MODULES]):
        names = getattr(module, "__all__", ()) if module.__name__ in packages else module.__all__
        found.update({f"{module.__name__}.{name}": getattr(module, name) for name in names})
    for name in shown_names():
        package, *parts = name.split(".")
        if package not in packages or parts[-1] in ("c", "h"):  # A reader's own, or a file.
            continue
        module = sys.modules[package]
        for part in parts:
            full = f"{module.__name__}.{part}"
            is_module = hasattr(module, "__path__") and importlib.util.find_spec(full)
            if full in found or not is_module:
                found[full] = getattr(module, part)
                break
            module = importlib.import_module(full)
    return found


def provided(compiler, hook):
    """What the plugins of this tree give, whatever others are installed."""
    own = {each.name for each in compiler.plugins if each.distribution in projects()}
    return [item for name, items in compiler.offers(hook).items() if name in own for item in items]


@cache
def projects():
    files = (tomllib.loads((each / "pyproject.toml").read_text("utf-8")) for each in PROJECTS)
    return {file["project"]["name"]: file["project"] for file in files}


def command_lines(words, command):
    yield f"command {words}"
    for each in command.params:
        if isinstance(each, click.Argument):
            continue
        value = "" if each.is_flag or each.count else " VALUE"
        choices = getattr(each.type, "choices", ())
        value = f" {'|'.join(sorted(map(str, choices)))}" if choices else value
        yield from (f"command {words} {flag}{value}" for flag in (*each.opts, *each.secondary_opts))
    if arguments := [each for each in command.params if isinstance(each, click.Argument)]:
        forms = (("{}" if a.required else "[{}]") + "..." * (a.nargs < 0) for a in arguments)
        named = (form.format(a.name.upper()) for form, a in zip(forms, arguments))
        yield f"command {words} {' '.join(named)}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_lines(f"{words} {name}", inner)


def step_line(step):
    def parameter(field):
        default = "..." if isinstance(field.default, attrs.Factory) else repr(field.default)
        return field.name + f"={default}" * (field.default is not attrs.NOTHING)

    return f"step {step.name}({', '.join(map(parameter, attrs.fields(step)))})"


def documented(pattern):
    """The words of a form that are both in the manual and in the source."""
    code = set(re.findall(pattern, "\n".join(sources().values())))
    return code.intersection(re.findall(pattern, manual()))


def formats():
    """The current version of each stored format that has a name: `FORMAT` and `VERSION`."""
    found = {}
    for file, text in sources().items():
        if re.search(r"^FORMAT\b", text, re.MULTILINE):
            package = next(each for each in PACKAGES if each in file.parents)
            parts = file.relative_to(package.parent).with_suffix("").parts
            module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
            found[module.FORMAT] = module.VERSION
    return found


def samples():
    return sorted(file for file in ROOT.glob("tests/**/samples/*") if file.is_file())


def lines():
    compiler = docc.Compiler()
    found = {*describe(public_objects()), f"hooks have the API number {API}"}
    found.update(f"hook {name}{text}" for name, text in members(Hooks))
    for hook, kind in NAMED.items():
        found.update(f"{kind} {item.name}" for item in provided(compiler, hook))
    found.update(map(step_line, provided(compiler, "docc_transformations")))
    for command in provided(compiler, "docc_commands"):
        found.update(command_lines(f"docc {command.name}", command))
    found.update(
        f"command docc cc {flag}" for flag in documented(r"-f(?:no-)?docc(?:-\w+)*\b(?!-)")
    )
    found.update(f"setting {name}" for name in documented(r"\bDOCC_[A-Z_]*[A-Z]\b"))
    for name, project in projects().items():
        found.add(f"package {name}")
        found.update(f"package {name}[{each}]" for each in project.get("optional-dependencies", ()))
        found.update(f"script {each}" for each in project.get("scripts", ()))
    found.update(f"format {name} {version}" for name, version in formats().items())
    for file in samples():
        checksum = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
        found.add(f"sample {file.relative_to(ROOT / 'tests')} {checksum}")
    return sorted(found)


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in lines()), encoding="utf-8")
