"""No module imports itself through others, not even from inside a function.

An import under TYPE_CHECKING never runs, so it does not count.
"""

import tomllib
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp


def cycle(*packages):
    graph = grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_there_is_no_cycle():
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    found = cycle(*settings["tool"]["importlinter"]["root_packages"])
    assert not found, " imports ".join(found)


def test_a_cycle_through_a_function_is_found(tmp_path, monkeypatch):
    (package := tmp_path / "circular").mkdir()
    (package / "__init__.py").write_text("from circular.first import one")
    (package / "first.py").write_text("def one():\n    from circular.second import two")
    (package / "second.py").write_text("from circular import one as two")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(cycle("circular")) == {"circular", "circular.first", "circular.second"}
