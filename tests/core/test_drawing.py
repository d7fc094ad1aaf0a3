"""SDFGs as SVG, as DOT and in notebooks. Graphviz reads the DOT, and an XML parser the SVG."""

import shutil
import subprocess
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest
from attrs import evolve
from IPython.core.formatters import DisplayFormatter

import docc
from docc import DType
from docc.drawing import to_dot, to_svg
from docc.ir import Guard
from docc.limits import NESTING, deep_stack
from support.every_node import every_node

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = '</text><script>&amp;"];\\N\\'


def through_graphviz(sdfg, **options):
    assert shutil.which("dot"), "Graphviz is not on PATH: run `make toolchains`"
    done = subprocess.run(
        ["dot", "-Tsvg"], input=to_dot(sdfg, **options).encode(), capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def texts(picture):
    return [each.text for each in ElementTree.fromstring(picture).iter(f"{SVG}text")]


def loops(count, depth=1):
    b = docc.SDFGBuilder("loops")
    x = b.argument("x", DType.FLOAT64, [n := b.symbol("n")])
    for _ in range(count):
        with ExitStack() as stack:
            for _ in range(depth):
                i = stack.enter_context(b.loop("i", 0, n))
            b.assign(x[i], x[i] * 2.0)
    return b.finish()


@pytest.mark.parametrize("draw", [to_svg, through_graphviz])
def test_each_kind_of_node_is_drawn(draw):
    shown = texts(draw(every_node()))
    assert {
        "every_node(a, x, index, µ, skip)",
        "map i in range(n) reduce(total: add)",
        "openmp.parallel chunk=4 policy=static",
        "while True",
        "else",
        "contract",
        "held = bind(tail)",
        "continue",
    } <= set(shown)
    assert any(text.endswith("[p, q]") for text in shown)


@pytest.mark.parametrize("draw", [to_svg, through_graphviz])
def test_users_text_stays_text(draw):
    sdfg = loops(1)
    guard = Guard(docc.symbolic.symbol("n") > 0, "ValueError", "<b>")
    picture = draw(evolve(sdfg, name=HOSTILE + "\0\ud800", body=(guard,)))
    assert {HOSTILE + "\ufffd\ufffd(x)", "guard n >= 1 else ValueError('<b>')"} <= {*texts(picture)}


def test_graphviz_keeps_the_order_of_the_program():
    root = ElementTree.fromstring(through_graphviz(loops(4)))
    heads = {e.text: float(e.get("y")) for e in root.iter(f"{SVG}text") if e.text.startswith("for")}
    assert [text.split()[1] for text in sorted(heads, key=heads.get)] == ["i", "i_2", "i_3", "i_4"]


@pytest.mark.parametrize("draw", [to_svg, through_graphviz])
def test_a_limit_keeps_the_outer_nodes_and_counts_the_rest(draw):
    shown = texts(draw(loops(10), limit=5))
    assert sum(text.startswith("for") for text in shown) == 3
    assert (shown.count("… 1 more"), shown.count("… 14 more")) == (3, 1)


def test_the_deepest_program_is_drawn():
    with deep_stack("the test"):
        sdfg = loops(1, depth := NESTING.most - 10)
    assert to_svg(sdfg).count(">for i") == to_dot(sdfg).count('"for i') == depth


def test_a_notebook_gets_a_picture_of_bounded_size():
    forms, _ = DisplayFormatter().format(loops(1))
    assert "for i in range(n)" in texts(forms["image/svg+xml"])
    assert forms["text/plain"].endswith("    for i in range(n):\n        x[i] = x[i] * 2.0")
    forms, _ = DisplayFormatter().format(loops(1000))
    assert len(texts(forms["image/svg+xml"])) < 500
    assert forms["text/plain"].count("\n") < 500
