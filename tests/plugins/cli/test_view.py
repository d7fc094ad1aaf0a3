"""`docc view`, with its page in headless Chromium."""

from contextlib import contextmanager
from pathlib import Path

import onnx
import pytest
from onnx import helper

from support.browser import chromium, page_at

SMOOTH = """
def smooth(u, v):
    for i in range(1, len(u) - 1):
        for j in range(u.shape[1]):
            v[i, j] = u[i - 1, j] + u[i + 1, j]
    for k in range(1, len(u)):
        u[k, 0] += u[k - 1, 0]
"""
GRID = "float64[50,60]"
HOSTILE = "</script><img src=x onerror=alert(1)><!--{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def view(cli, browser):
    @contextmanager
    def view(*words):
        cli("view", *words, "-o", "page.html")
        with page_at(browser, Path("page.html").resolve().as_uri()) as page:
            yield page

    return view


def marked(page, pane, selector=""):
    return page.locator(f"#{pane} :is(.hit, .exact){selector}").all_text_contents()


def line(page, number):
    return page.locator(f'#source .row[data-number="{number}"]')


def test_all_panes_follow_each_other(view, write):
    write("smooth.py", SMOOTH)
    with view("smooth.py", GRID, GRID, "--profile") as page:
        assert line(page, 2).locator(".tag").all_text_contents()[0] == "threads"
        assert [page.locator(f"#{pane} .time").count() for pane in ("before", "after")] == [0, 2]
        line(page, 3).click()
        assert marked(page, "before", " > .title .text") == ["for j in range(u_n1)"]
        assert marked(page, "after", " > .title .tag") == ["vectors"]
        assert marked(page, "remarks", " > :last-child") == ["loop j runs in vectors"]
        assert marked(page, "recipe", " b") == ["vectorize"]
        assert any("for (int64_t j = 0;" in text for text in marked(page, "code"))
        assert [text[:5] for text in marked(page, "profile", " code")] == ["map i"]

        for pane, text, number in [
            ("remarks .entry", "stays sequential", 5),
            ("before .title", "for j", 3),
            ("profile .entry", "for k", 5),
            ("code .row", "for (int64_t j = 0;", 3),
            ("recipe .entry", "parallelize", 2),
        ]:
            page.locator(f"#{pane}", has_text=text).first.click()
            assert page.locator("#source .row.hit").get_attribute("data-number") == str(number)
        assert "@openmp.parallel" in page.locator("#recipe .added").first.text_content()
        page.keyboard.press("Escape")
        assert page.locator(".hit, .exact").count() == 0

        # A fold hides the body, and a selection in it brings it back.
        statement = page.locator("#before .flow").first
        page.locator("#before .box.loop .toggle").first.click()
        assert statement.is_hidden()
        line(page, 4).click()
        assert statement.is_visible()
        page.locator("#before .fold-all").click()
        assert page.locator("#before .flow:visible").count() == 0
        page.locator("nav button", has_text="Before").click()
        assert page.locator("#before").is_hidden()


def test_users_text_stays_text_and_nothing_is_fetched(view, write):
    name = "<img src=x onerror=alert(1)> é.py"
    write(name, f'def größe(µ):\n    """{HOSTILE}\n    for"""\n    assert µ[0] > 0, "{HOSTILE}"\n')
    with view(name, "float64[4]") as page:
        assert page.locator("h1").text_content() == "größe"
        assert page.locator(".facts").first.text_content().startswith(name)
        for pane in ("source", "before", "after"):
            assert HOSTILE in page.locator(f"#{pane}").text_content()
        assert line(page, 3).locator(".string").text_content() == '    for"""'
        assert page.locator("img, [src], [href]").count() == 0
        policy = page.locator("meta[http-equiv]").get_attribute("content")
        assert policy.startswith("default-src 'none';")


def test_a_c_file_shows_each_nest_or_why_it_stays(view, write):
    write(
        "both.c",
        """
        void log_it(double);
        void twice(int n, double *restrict a) {
            for (int i = 0; i < n; i++) a[i] *= 2;
        }
        void show(int n, double *a) {
            for (int i = 0; i < n; i++) log_it(a[i]);
        }
        """,
    )
    with view("both.c") as page:
        line(page, 3).click()
        assert any("a[i] * 2" in text for text in marked(page, "code"))
        line(page, 6).click()
        assert "log_it" in "".join(marked(page, "remarks"))
        assert not marked(page, "after")


def test_a_long_model_starts_folded_and_each_layer_finds_its_code(view):
    names = ["x", *(f"t{n}" for n in range(40))]
    nodes = [
        helper.make_node("MatMul", [before, "w"], [after], name=f"{HOSTILE} {after}")
        for before, after in zip(names, names[1:])
    ]
    x, w, y = (helper.make_tensor_value_info(name, 1, [32, 32]) for name in ("x", "w", names[-1]))
    onnx.save(helper.make_model(helper.make_graph(nodes, "chain", [x, w], [y])), "chain.onnx")
    with view("chain.onnx", "-t", "host") as page:
        assert page.locator("#after .box.call").count() == 40
        assert page.locator("#after .flow").count() == 0
        assert f"{HOSTILE} t29" in line(page, 30).text_content()
        line(page, 30).click()
        (call,) = page.locator("#after .box.call.open").all()
        assert "contraction" in call.text_content()
        assert 0 < call.bounding_box()["y"] < 900
        assert marked(page, "code")


def test_an_sdfg_is_shown_when_its_source_is_gone(cli, view):
    cli("compile", "kernels.py:scale", "-o", "scale.json")
    Path("kernels.py").unlink()
    refusal = cli("view", "scale.json", "--profile", status=2).stderr
    assert "scale(a: float64[a_n0], factor: float64) takes 2 arguments, but was given 0" in refusal
    with view("scale.json") as page:
        assert page.locator("#source h3").text_content() == "kernels.py (not found)"
        page.locator("#before .box.loop .title").first.click()
        assert marked(page, "code")


def test_loops_on_a_device_are_marked(view):
    with view("kernels.py:scale", "-t", "cuda-sim") as page:
        assert line(page, 5).locator(".tag").all_text_contents() == ["device"]


def test_mlir_lines_are_linked(view):
    with view(Path(__file__).parents[3] / "contrib/examples/mlir_layer.mlir", "-t", "none") as page:
        page.locator("#before .library").click()
        assert "linalg.matmul" in marked(page, "source")[0]


def test_one_graph_is_written_by_the_name_of_the_output(cli):
    cli("view", "kernels.py:scale", "-o", "pictures/scale.svg")
    assert ">for i in range(" in Path("pictures/scale.svg").read_text()
    dot = cli("view", "kernels.py:scale", "--optimized", "--emit", "dot", "-o", "-").stdout
    assert dot.startswith('digraph "scale"')
    assert "host.simd" in dot


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("kernels.py:scale -o scale.png", 2, "must end in .html, .svg or .dot"),
        ("kernels.py:scale -o scale.svg --profile", 2, "only the HTML page"),
        ("kernels.py:scale -o kernels.py --emit html", 2, "would overwrite the program"),
        ("kernels.py:scale -o - --open", 2, "--open needs a file"),
        ("kernels.py:unsupported 1", 1, "kernels.py:24:12: cannot compile"),
        ("kernels.py:pick float64[3] 7 --profile", 1, "IndexError"),
    ],
)
def test_a_refusal_writes_nothing(cli, words, status, message):
    assert message in cli("view", *words.split(), status=status).stderr
    assert [each.name for each in Path().iterdir() if each.is_file()] == ["kernels.py"]
