"""What must hold for each of docc's parsers on any input. tests/sweeps/fuzz_parsers.py drives them.

Each check takes bytes. The first byte says whether the rest is the input itself, or the choices
that build one. A check tells whether its input was accepted, and raises if the parser is at fault.
"""

import copy
import json
from functools import cache
from pathlib import Path
from typing import get_args, get_origin, get_type_hints
from unittest import mock

import attrs
import numpy as np

import docc
from docc import files
from docc.errors import InvalidSDFGError
from docc.ir.operators import OPERATORS
from docc.ir.traversal import walk
from docc.nest import Nest
from docc.recipe import RecipeError
from docc.serialization import digest
from docc.session import Options, Session
from docc.symbolic.parsing import parse_cond, parse_expr
from docc_c.driver import flags, linking, responses
from docc_c.driver.arguments import CommandLine
from docc_c.driver.messages import UsageError
from docc_sdk.pipeline.replay import replay
from docc_sdk.tensor import Raises
from docc_sdk.tensor.einstein import parse_equation

SAMPLES = Path(__file__).parents[1] / "core" / "samples"
NUMBERS = [0, 1, 2, 3, 4, 8, 32, -1, 65, 4097, 2**31, 2**53 + 1, 2**63 - 1, -(2**63), 2**64, 9**99]
ENCODINGS = ["utf-8"] * 4 + ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"]
#: In nodes. More steps on a larger one would only time the optimizer.
LARGEST_PROGRAM = 50


class Choices:
    """Bytes as decisions. When they run out, each decision is the first."""

    def __init__(self, data):
        self.data, self.position = data, 0

    def take(self, count):
        self.position += count
        return self.data[self.position - count : self.position]

    def below(self, count):
        return int.from_bytes(self.take(1 if count <= 256 else 2)) % count

    def pick(self, options):
        return options[self.below(len(options))]

    def text(self):
        return self.take(self.below(16)).decode(errors="surrogateescape")

    def rest(self):
        return self.take(len(self.data))

    def while_left(self, most):
        return (number for number in range(most) if self.position < len(self.data))


def formula(c, is_condition, depth=5):
    def integer():
        return formula(c, False, depth - 1)

    def condition():
        return formula(c, True, depth - 1)

    if is_condition:
        forms = [
            lambda: f"{integer()} {c.pick(['<', '<=', '==', '!=', '>', '>='])} {integer()}",
            lambda: f"{integer()} <= {integer()} < {integer()}",
            lambda: c.pick(["True", "False"]),
            lambda: f"({condition()} {c.pick(['and', 'or'])} {condition()})",
            lambda: f"(not {condition()})",
        ]
        return c.pick(forms if depth > 0 else forms[:3])()
    forms = [
        lambda: c.pick(["n", "i", "j", "k", "step", "µ", "min"]),
        lambda: str(c.pick(NUMBERS)),
        lambda: f"({integer()} {c.pick(['+', '-', '*', '//', '%'])} {integer()})",
        lambda: f"{c.pick(['min', 'max'])}({integer()}, {integer()})",
        lambda: f"({integer()} if {condition()} else {integer()})",
        lambda: f"-{integer()}",
        lambda: repeated(c, integer()),
        c.text,
    ]
    return c.pick(forms if depth > 0 else forms[:2])()


def repeated(c, text):
    """The same step many times over, which is what makes a normal form explode."""
    steps = ["({}*(a# + 1))", "{}*a#", "{} + a#", "{}//a#", "min({}, a#)", "-{}", "({} + 1)%7"]
    step = c.pick([*steps, "(1 if a# < {} < b else c)", "(not {})", "{}*4294967296"])
    for number in range(c.pick([2, 5, 20, 70, 150, 450])):
        text = step.replace("#", str(number)).replace("{}", text)
    return text


def expression(data):
    c = Choices(data)
    is_built, is_condition = divmod(c.below(4), 2)
    text = formula(c, is_condition) if is_built else c.rest().decode(errors="surrogateescape")
    parse = parse_cond if is_condition else parse_expr
    try:
        value = parse(text)
    except ValueError as error:
        assert str(error).startswith("cannot read") and len(str(error)) < 2000
        return False
    assert parse(str(value)) is value
    return True


def places(value):
    """Each list or object in a document, with each of its keys."""
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


def damaged(c, document, words):
    """The bytes of a document after a few changes to its tree."""
    for _ in c.while_left(c.pick([0, 1, 1, 1, 2, 2, 3, 6])):
        found = list(places(document))
        if not 0 < len(found) < 5000:
            break
        (parent, key), (other, other_key) = c.pick(found), c.pick(found)
        alike = [each[key] for each, name in found if name == key]
        values = [
            lambda: copy.deepcopy(c.pick(alike)),
            lambda: copy.deepcopy(other[other_key]),
            lambda: c.pick(words),
            lambda: c.pick(NUMBERS),
            lambda: c.pick([None, True, 0.5, 1e300, float("nan"), "", [], {}, [[]]]),
            lambda: formula(c, c.below(2), 3),
            c.text,
            lambda: [parent[key]],
            lambda: {"type": "while", "body": [parent[key]]},
        ]
        match c.below(6):
            case 0:
                del parent[key]
            case 1 if isinstance(parent, list):
                parent.insert(key, c.pick(values)())
            case 1:
                parent[c.pick(words)] = c.pick(values)()
            case _:
                parent[key] = c.pick(values)()
    return json.dumps(document).encode(c.pick(ENCODINGS))


@cache
def sdfg_samples():
    texts = [(SAMPLES / f"sdfg-v{version}.json").read_text() for version in (1, 2)]
    words = {*OPERATORS, *(dtype.value for dtype in docc.DType), "nan", "inf", "(0, [1])", "{}"}
    for parent, key in places([docc.serialization.schema(), *map(json.loads, texts)]):
        words.update(each for each in (key, parent[key]) if isinstance(each, str))
    return texts, sorted(word for word in words if len(word) < 30)


def sdfg(data):
    c, (texts, words) = Choices(data), sdfg_samples()
    data = damaged(c, json.loads(c.pick(texts)), words) if c.below(4) else c.rest()
    try:
        loaded = docc.loads(data)
    except InvalidSDFGError as error:
        assert str(error).startswith("<data>")
        return False
    written = docc.dumps(loaded)
    again = docc.loads(written)
    assert (again == loaded, str(again), digest(again)) == (True, str(loaded), digest(loaded))
    assert docc.dumps(again) == written
    return True


@cache
def workshop():
    """A program for recipes: a product, and then a stencil over time through a temporary."""
    b = docc.SDFGBuilder("f")
    n = b.symbol("n")
    x, y, z = (b.argument(name, docc.DType.FLOAT64, [n, n]) for name in "xyz")
    with b.loop("i", 0, n) as i, b.loop("j", 0, n) as j, b.loop("k", 0, n) as k:
        b.assign(z[i, j], z[i, j] + x[i, k] * y[k, j])
    row = b.temporary("row", docc.DType.FLOAT64, [n])
    with b.loop("t", 0, 3):
        with b.loop("p", 1, n - 1) as p:
            b.assign(row[p], z[0, p - 1] + z[0, p + 1])
        with b.loop("q", 1, n - 1) as q:
            b.assign(z[0, q], row[q])
    provided = docc.Compiler().provided
    steps = [
        (kind.name, {name: get_type_hints(kind)[name] for name in attrs.fields_dict(kind)})
        for kind in provided("docc_transformations")
    ]
    return b.finish(), provided, steps


def parameter(c, name, kind):
    if name == "loop":
        return c.pick([[0], [0, 0], [0, 0, 0], [1], [1, 0], [1, 1], [0, 0, 0, 0], [2], [], [-1]])
    if get_origin(kind) is tuple:
        return [c.pick(NUMBERS) for _ in range(c.below(4))]
    if kind is str or any(isinstance(each, str) for each in get_args(kind)):
        return c.pick(["host.simd", "openmp.parallel", "masked", "x", "row", "{}", ""])
    return bool(c.below(2)) if kind is bool else c.pick(NUMBERS)


def recipe(data):
    c, (program, provided, kinds) = Choices(data), workshop()
    if c.below(2):
        steps = [
            {"step": name, **{k: parameter(c, k, v) for k, v in fields.items() if c.below(8) < 7}}
            for name, fields in (c.pick(kinds) for _ in range(1 + c.below(3)))
        ]
        document = {"format": "docc-recipe", "version": 1, "steps": steps}
        data = damaged(c, document, ["step", "comment", "loop", "size", "tile", "a.b"])
    else:
        data = c.rest()
    try:
        loaded = docc.Recipe.loads(data)
        again = docc.Recipe.loads(loaded.dumps().encode())
        assert again == loaded and str(again) == str(loaded)
        session, nest = Session(Options(verify=True), provided), Nest(program)
        for step in loaded.steps:
            if len(list(walk(nest.sdfg.body))) < LARGEST_PROGRAM:
                nest = replay(docc.Recipe([step]), nest, session, ["host.simd", "openmp.parallel"])
    except RecipeError as error:
        assert str(error)
        return False
    return True


def einsum(data):
    """NumPy is the referee: both refuse, or its result has the labels that docc has read."""
    c = Choices(data)
    is_built, count = divmod(c.below(8), 4)
    ranks = [c.below(4) for _ in range(count + 1)]
    tokens = ["i", "j", "k", "A", ",", "...", "->", " ", ".", "-", ">", "{}"]
    equation = (
        "".join(c.pick(tokens) for _ in c.while_left(20))
        if is_built
        else c.rest().decode(errors="replace")
    )
    operands = [np.arange(k, k + 2**rank).reshape([2] * rank) for k, rank in enumerate(ranks)]
    try:
        expected = None if "\0" in equation else np.einsum(equation, *operands)
    except ValueError:  # UnicodeError too.
        expected = None
    try:
        terms, result = parse_equation(equation, ranks)
    except Raises as error:
        assert expected is None and "{}" not in error.message
        return False
    assert expected is not None
    numbers = {label: n for n, label in enumerate({x for term in terms for x in term})}
    pairs = [(each, [numbers[x] for x in term]) for each, term in zip(operands, terms)]
    found = np.einsum(*(part for pair in pairs for part in pair), [numbers[x] for x in result])
    assert np.array_equal(found, expected)
    return True


FLAGS = """
    -c -S -E -o -x c none -O -O2 -Os -Ofast -l -L -Wl, -Wa, -Wp, -MD -MF , = -a @ @0 @1 @2 a.c b.o -
    -fdocc- -fdocc-report -fdocc-strict -fdocc-min-work= --output --language --compile -Xlinker
    -include-pch -fsanitize= -g3 -march= " ' \\ 0 9 .c
""".split()


def command_line(data):
    """Only reads the line. No program runs, and the response files are in memory."""
    c = Choices(data)
    if c.below(2):
        words = [
            "".join(c.pick(FLAGS) * c.pick([1, 1, 1, 2, 5000]) for _ in range(1 + c.below(3)))
            for _ in c.while_left(40)
        ]
        parts = [" ".join(words[k::4]).encode(c.pick(ENCODINGS)) for k in range(3)]
        words = words[3::4]
    else:
        line, *parts = c.rest().split(b"\1")
        words = line.decode(errors="surrogateescape").split("\0")

    def read(path, limit):
        if path not in map(str, range(len(parts))):
            raise FileNotFoundError(path)
        return parts[int(path)]

    with mock.patch.object(files, "read", read):
        try:
            line = CommandLine(words)
        except UsageError:
            return False
        assert not any("\0" in word for word in line.words)
        again = CommandLine(line.words)
        assert (again.inputs, again.options, again.output) == (
            line.inputs,
            line.options,
            line.output,
        )
        parts = [b"", b"", b"", responses.contents(line.words)]
        if not any(word.startswith("@") for word in line.words):
            assert list(responses.expand(["@3"])) == line.words
    assert line.mode in ("link", "object", "assembly", "other") and line.lacks_value in (0, 1)
    assert flags.optimization_level(line) >= 0
    flags.flag_obstacle(line), linking.kernel_libraries(line)
    for pattern in flags.NOT_FOR_PREPROCESSING, flags.NOT_FOR_PREPROCESSED, flags.FOR_KERNELS:
        assert len(line.only(pattern) + line.without(pattern)) == sum(map(len, line.options))
    objects = {source: line.output_of(source) for source in line.sources}
    assert line.with_objects(objects, flags.NOT_FOR_RELINKING)[-2] == "-o"
    return True


CHECKS = {each.__name__: each for each in (sdfg, expression, recipe, einsum, command_line)}


def seeds(name):
    """Inputs to start from, as they are, behind the byte that says so."""
    texts = {
        "sdfg": [b"\0" + text.encode() for text in sdfg_samples()[0]],
        "expression": [
            b"\0min(n - 1, 2*i)//4 + (1 if i < n else j % 3)",
            b"\1 0 <= i < n or not k == 2",
        ],
        "recipe": [b"\0" + (SAMPLES / "recipe-v1.json").read_bytes()],
        "einsum": [b"\1\3\2...ij, jk -> ...ik", b"\0\2ii"],
        "command_line": [b"\0-O2\0-c\0a.c\0@0\0-fdocc-min-work=9\1-o 'a b.o' @1\1-Wl,-x -lm"],
    }
    return texts[name]
