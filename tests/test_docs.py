"""The Python code of README.md and docs/ runs, and the tables of the docs are complete.

The blocks of a page run in order, as one module in an empty folder. A block that is marked
``text output`` must equal what the block before it prints.
"""

import re
import sys
from pathlib import Path
from types import ModuleType

import attrs
import pytest

from docc.compiler import default_compiler
from docc.hooks import Hooks
from docc.ir.nodes import GUARD_ERRORS
from docc.ir.operators import OPERATORS

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|text output)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page):
    """The kind, the number of lines before it, and the text of each block."""
    text = page.read_text(encoding="utf-8")
    return [(m[1], text.count("\n", 0, m.start(2)), m[2]) for m in BLOCK.finditer(text)]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch, capsys):
    # docc reads the source of a function, so the code goes into a file, on the page's own lines.
    file, source = tmp_path / f"{page.stem}_md.py", ""
    for kind, line, text in blocks(page):
        if kind == "python":
            source += "\n" * (line - source.count("\n")) + text
    file.write_text(source, encoding="utf-8")
    module = ModuleType(file.stem)
    module.__file__ = str(file)
    monkeypatch.setitem(sys.modules, file.stem, module)
    monkeypatch.chdir(tmp_path)
    printed = ""
    for kind, line, text in blocks(page):
        if kind == "python":
            exec(compile("\n" * line + text, str(file), "exec"), vars(module))
            printed = capsys.readouterr().out
        else:
            assert printed == text, f"{page.name}:{line}"


def test_each_step_is_in_the_table_with_its_parameters():
    page = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([\w.]+)` \|([^|]*)\|", page, re.MULTILINE))
    for step in default_compiler().provided("docc_transformations"):
        assert step.name in rows
        assert set(re.findall(r"`(\w+)", rows[step.name])) == {*attrs.fields_dict(step)} - {"loop"}


def test_each_operator_and_error_is_described():
    words = re.findall(r"\w+", (ROOT / "docs" / "sdfg.md").read_text(encoding="utf-8"))
    assert not {*OPERATORS, *GUARD_ERRORS}.difference(words)


def test_each_hook_is_listed_and_has_an_example():
    page = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
    hooks = {name for name in vars(Hooks) if name.startswith("docc_")}
    assert set(re.findall(r"^\| \[`(\w+)`\]", page, re.MULTILINE)) == hooks
    assert set(re.findall(r"^@docc.hookimpl\ndef (\w+)", page, re.MULTILINE)) == hooks


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_each_link_leads_somewhere_and_the_readme_lists_each_page():
    broken, listed = [], set()
    for page in (*PAGES, ROOT / "CONTRIBUTING.md"):
        text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            listed |= {target} if page.name == "README.md" else set()
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken
    assert not set(PAGES[1:]) - listed
