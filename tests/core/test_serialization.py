import json
import math
import os
import struct
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import docc
from docc import DType, SDFGBuilder, dumps, ir, loads
from docc.analysis import accesses, work
from docc.errors import InvalidSDFGError, Location
from docc.ir.dataflow import AccessNode, from_graph, to_graph
from docc.ir.operators import OPERATORS, result_type
from docc.ir.traversal import rewrite, walk
from docc.serialization import digest, schema
from docc.symbolic import symbol
from support.every_node import every_node
from support.formulas import build, random_condition, random_integer, randoms

SAMPLE = Path(__file__).parent / "samples" / "sdfg-v1.json"
SCHEMA = jsonschema.Draft202012Validator(schema())


class Generator:
    """Valid SDFGs of no meaning, over all dtypes, operators and nodes."""

    def __init__(self, rng, text):
        self.rng, self.text = rng, text
        b = self.builder = SDFGBuilder(text, Location(text, 1))
        b.name = b.fresh(text)
        names = [b.symbol(text, argument=True).name]
        b.assume(build(random_condition(rng, 1, names)))
        self.body(names, [b.argument("a", d, self.shape(names)) for d in DType], 2)

    def integer(self, names):
        return build(random_integer(self.rng, self.rng.randint(0, 2), names))

    def shape(self, names):
        return [self.integer(names) for _ in range(self.rng.randint(0, 2))]

    def element(self, names, container):
        return container[tuple(self.integer(names) for _ in container.shape)]

    def scalar(self, names, data, dtype, depth=2):
        rng = self.rng
        if depth:
            name = rng.choice(list(OPERATORS))
            operands = [rng.choice([dtype, *DType])] * OPERATORS[name].arity
            operands[0] = DType.BOOL if name == "select" else operands[0]
            try:
                result = dtype if name == "cast" else result_type(name, operands)
            except TypeError:
                return self.scalar(names, data, dtype, depth)
            args = tuple(self.scalar(names, data, each, depth - 1) for each in operands)
            return ir.cast(ir.Op(name, args, result), dtype)
        if rng.random() < 0.6:
            return self.element(names, rng.choice([c for c in data if c.dtype is dtype]))
        if dtype in (DType.BOOL, DType.INT64):
            formula = random_condition if dtype is DType.BOOL else random_integer
            return ir.symbolic(build(formula(rng, 1, names)))
        return ir.const(rng.choice([0.1, math.nan] if dtype.is_inexact else dtype.limits), dtype)

    def body(self, names, data, depth):
        rng, b, names, data = self.rng, self.builder, list(names), list(data)
        for _ in range(rng.randint(0, 5)):
            b.location = rng.choice([None, Location(self.text, rng.randint(1, 99), 3, 7)])
            target, dtype = rng.choice(data), rng.choice(list(DType))
            condition = build(random_condition(rng, 1, names))
            match rng.randrange(10 if depth else 6):
                case 0:
                    data.append(
                        b.temporary(self.text, dtype, rng.choice([None, self.shape(names)]))
                    )
                case 1:
                    names.append(b.define(self.text, self.scalar(names, data, DType.INT64)).name)
                case 2:
                    message = self.text.replace("{", "") + "{}"
                    b.append(ir.Guard(condition, "ValueError", message, (self.integer(names),)))
                case 3:
                    b.assign(self.element(names, target), self.scalar(names, data, target.dtype))
                case 4:
                    index = b.fresh("p")
                    operands = [self.element([*names, index], rng.choice(data)) for _ in range(4)]
                    sides = tuple(operands[:2]) * 2, tuple(operands[2:])
                    options = ((self.text, self.text), ("k", -(2**63)))
                    b.append(
                        ir.Library(self.text, ((index, self.integer(names)),), *sides, options)
                    )
                case 5:
                    b.returns(target, self.scalar(names, data, dtype))
                case 6 | 7:
                    with b.loop("i", self.integer(names), self.integer(names)) as i:
                        self.body([*names, i.name], data, depth - 1)
                case 8:
                    with b.when(condition):
                        self.body(names, data, depth - 1)
                    with b.otherwise():
                        self.body(names, data, depth - 1)
                case 9:
                    with b.repeat():
                        self.body(names, data, depth - 1)
                        b.append(rng.choice([ir.Break, ir.Continue])())


def locations(sdfg):
    return [sdfg.location, *(node.location for node in walk(sdfg.body))]


def returning(value):
    builder = SDFGBuilder("f")
    builder.returns(value)
    return builder.finish()


@settings(max_examples=80)
@given(randoms, st.text(max_size=5))
def test_json_round_trips(rng, text):
    sdfg = Generator(rng, text).builder.finish()
    data = dumps(sdfg)
    loaded = loads(data)
    assert loaded == sdfg and locations(loaded) == locations(sdfg)
    assert dumps(loaded) == data and str(loaded) == str(sdfg)


@settings(max_examples=20)
@given(randoms)
def test_the_schema_accepts_what_is_written(rng):
    SCHEMA.validate(json.loads(dumps(Generator(rng, "x").builder.finish())))


def test_the_schema_is_valid_and_lists_the_operators_and_dtypes():
    SCHEMA.check_schema(schema())
    definitions = schema()["$defs"]
    assert definitions["term.operator"]["properties"]["name"]["enum"] == sorted(OPERATORS)
    assert definitions["dtype"]["enum"] == [dtype.value for dtype in DType]
    assert definitions["node.guard"]["properties"]["error"]["enum"] == sorted(ir.nodes.GUARD_ERRORS)


def test_the_sample_of_version_1_loads_and_uses_every_node_that_it_has():
    sdfg = docc.Compiler(discover=False).load(SAMPLE)
    assert sdfg == every_node() and locations(sdfg) == locations(every_node())
    assert dumps(sdfg) == SAMPLE.read_bytes()
    kinds = {cls for cls in vars(ir).values() if isinstance(cls, type) and issubclass(cls, ir.Node)}
    assert {type(node) for node in walk(sdfg.body)} == kinds - {ir.Node, ir.Call}
    SCHEMA.validate(json.loads(SAMPLE.read_bytes()))


doubles = st.floats() | st.sampled_from([-0.0, 5e-324, 1e300, 2.0**63, math.nan, -math.nan])


@given(doubles, doubles)
def test_float_constants_keep_every_bit(real, imag):
    for number, dtype in (real, DType.FLOAT32), (complex(real, imag), DType.COMPLEX128):
        data = dumps(returning(ir.const(number, dtype)))
        value = loads(data).body[0].results[0].value.value
        assert struct.pack("2d", value.real, value.imag) == struct.pack("2d", real, number.imag)
        SCHEMA.validate(json.loads(data))


@pytest.mark.parametrize("dtype", [DType.INT64, DType.UINT64])
def test_wide_integers_survive_a_tool_that_reads_numbers_as_doubles(dtype):
    sdfg = returning(ir.const(dtype.limits[1], dtype))
    document = json.loads(dumps(sdfg), parse_int=lambda text: int(float(text)))
    assert loads(json.dumps(document)) == sdfg


@pytest.mark.parametrize(
    "sdfg", [every_node(), returning(ir.const(-7, DType.INT8))], ids=["all", "7"]
)
def test_whole_numbers_may_have_a_point(sdfg):
    document = json.loads(dumps(sdfg), parse_int=float)
    SCHEMA.validate(document)
    assert dumps(loads(json.dumps(document))) == dumps(sdfg)


def test_an_integer_that_a_double_may_have_rounded_is_refused():
    data = dumps(returning(ir.const(7, DType.INT64))).replace(b":7", b":9007199254740993.0")
    with pytest.raises(InvalidSDFGError, match="is not a constant of int64"):
        loads(data)


@pytest.mark.parametrize("shared", [False, True])
def test_an_expression_of_thousands_of_operators(shared):
    builder = SDFGBuilder("deep")
    value = cell = builder.argument("a", DType.FLOAT64, [])[()]
    for step in range(2000):
        value = value * (value if shared else step)
    builder.assign(cell, value)
    sdfg = builder.finish()
    data = dumps(sdfg)
    loaded = loads(data)
    assert dumps(loaded) == data and data.count(b'"mul"') == 2000
    assert (loaded == sdfg) is True  # A failure must not print the expression.
    assert [(str(a), a.reduction) for a in accesses(loaded.body)] == [
        ("a", None if shared else "mul")
    ] * 2
    assert work(loaded.body).constant == (2**2000 - 1 if shared else 2000)


def test_a_long_chain_of_branches():
    n, body = symbol("n"), ()
    for step in range(130):
        body = (ir.If(n < step, (ir.Return(),), body),)
    data = dumps(ir.SDFG("chain", ("n",), ("n",), {}, body))
    assert dumps(loads(data)) == data


def test_nesting_beyond_the_limit_is_an_error():
    opening, closing = '{"type":"while","body":[' * 450, "]}" * 450
    text = (
        dumps(SDFGBuilder("f").finish())
        .decode()
        .replace('"body": [', '"body": [' + opening + closing)
    )
    with pytest.raises(InvalidSDFGError, match="limit of 400 levels"):
        loads(text)


def test_the_digest_ignores_locations_and_the_order_of_the_table_and_nothing_else():
    sdfg = every_node()
    moved = rewrite(sdfg.body, lambda node: [evolve(node, location=Location("other.py", 2))])
    table = dict(reversed(sdfg.containers.items()))
    assert digest(evolve(sdfg, body=moved, containers=table, location=None)) == digest(sdfg)
    others = [evolve(sdfg, assumptions=()), evolve(sdfg, body=sdfg.body[:-1])]
    others += [returning(ir.const(zero, DType.FLOAT64)) for zero in (0.0, -0.0)]
    assert len({digest(each) for each in [sdfg, *others]}) == 5


def test_the_digest_is_the_same_in_another_process():
    script = (
        "import docc.serialization as s, sys; print(s.digest(s.loads(sys.stdin.buffer.read())))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(command, input=SAMPLE.read_bytes(), env=environment)
    assert printed.decode().strip() == digest(every_node())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings_line_ends_and_key_order_do_not_matter(encoding):
    text = json.dumps(json.loads(SAMPLE.read_bytes()), sort_keys=True, ensure_ascii=False, indent=1)
    assert dumps(loads(text.replace("\n", "\r\n").encode(encoding))) == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    "data, message",
    [
        (b"", "f.json: not an SDFG: it is empty"),
        (b'{\n"format": oops}', "f.json:2:11: not JSON"),
        (b'{\n"name": "\xe9"}', "f.json:2: this line is not UTF-8"),
        (b'{"value": NaN}', 'as strings: "nan"'),
        (b'{"value": -Infinity}', 'as strings: "nan"'),
        (b"[]", "f.json: not an SDFG of docc"),
        (b'{"type": "SDFG"}', "f.json: not an SDFG of docc"),
        (b'{"format": "docc-sdfg"}', "f.json: at $.version: expected an integer, such as 1"),
        (
            b'{"format": "docc-sdfg", "version": 3, "new": 1}',
            "version 3, and this docc reads up to 2",
        ),
    ],
)
def test_files_that_hold_no_sdfg(data, message):
    with pytest.raises(InvalidSDFGError) as caught:
        loads(data, source="f.json")
    assert message in str(caught.value)


DELETE = object()


def edited(path, value):
    document = parent = json.loads(SAMPLE.read_bytes())
    *route, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in route:
        parent = parent[key]
    if value is DELETE:
        del parent[last]
    else:
        parent[last] = value
    return document


def refusal(document):
    with pytest.raises(InvalidSDFGError) as caught:
        loads(json.dumps(document), source="f.json")
    return str(caught.value)


@pytest.mark.parametrize(
    "path, value, message",
    [
        ("colour", 1, "at $: unknown key 'colour'"),
        ("body", DELETE, "at $: the key 'body' is missing"),
        ("name", 5, "at $.name: expected a string, found 5"),
        ("arguments", "ax", "at $.arguments: expected a list, found 'ax'"),
        ("body.0", None, "at $.body[0]: expected an object, found null"),
        ("body.0.type", "goto", "at $.body[0]: expected a type (block, call, define, "),
        ("body.4.body.1.else", [], "at $.body[4].body[1]: unknown key 'else'"),
        ("body.4.stop", 1.5, "at $.body[4].stop: expected a string or an integer, found 1.5"),
        ("body.1.edges.0.source", True, "edges[0].source: expected an integer, found true"),
        ("body.1.nodes.2.indices.0", ["p"], "indices[0]: expected a name and a value"),
        ("body.11.results.0.builtin", "no", "builtin: expected true or false, found 'no'"),
        ("containers.0.dtype", "double", "at $.containers[0].dtype: expected a dtype (bool, "),
        ("containers.0.kind", "stream", "expected a kind (scalar, array, handle), found 'stream'"),
        ("body.3.nodes.0.code", "out = 0", "at $.body[3].nodes[0].code: expected a list"),
        ("body.3.nodes.0.code", [], "at least one term"),
        ("body.3.nodes.0.code.0.value", "zero", "term 0: 'zero' is not a constant of float64"),
        ("location.line", DELETE, "at $.location: the key 'line' is missing"),
    ],
)
def test_wrong_structure_is_refused_by_loads_and_by_the_schema(path, value, message):
    document = edited(path, value)
    assert message in refusal(document) and refusal(document).startswith("f.json: at $")
    assert not SCHEMA.is_valid(document)


@pytest.mark.parametrize(
    "path, value, message",
    [
        ("body.4.stop", "n / 2", "at $.body[4].stop: cannot read 'n / 2'"),
        ("body.4.stop", "m", "the symbol `m` in the bounds of `i` is not in scope"),
        ("containers.1.name", "a", "the container `a` is listed twice"),
        ("body.1.edges.0.sink", 1, "at $.body[1]: the edge 0 -> 1 must join an access node"),
        ("body.1.edges.0.connector", "in1", "the connector 'in1' has two edges"),
        ("body.1.edges.2", DELETE, "the outputs are ['out0'], but the edges connect []"),
        ("body.1.edges.2.sink", 0, "the access node 0 must be either read or written"),
        ("body.1.nodes.2", DELETE, "one tasklet or library node, but this has 0"),
        ("body.4.body.0.value.1.args", [1], "term 1: the operands [1] must be earlier terms"),
        ("body.4.body.3.nodes.3.code.6.args", [0, 3], "term 5 is not used"),
        ("body.4.body.3.nodes.3.code.0.name", "in9", "the tasklet has no input 'in9'"),
        ("body.4.body.3.nodes.3.code.0.dtype", "int8", "takes int8, but its edge carries float64"),
        ("body.4.body.3.edges.1.subscripts", [], "0 subscripts (in code from demo.py:7:9)"),
    ],
)
def test_wrong_content_is_refused(path, value, message):
    text = refusal(edited(path, value))
    assert message in text and text.startswith("f.json: ")


def paths(value, prefix=""):
    keys = value if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)
    for key in keys:
        yield f"{prefix}{key}"
        yield from paths(value[key], f"{prefix}{key}.")


@settings(max_examples=250)
@given(randoms)
def test_a_damaged_file_is_refused_or_gives_an_sdfg_that_round_trips(rng):
    path = rng.choice(list(paths(json.loads(SAMPLE.read_bytes()))))
    value = rng.choice([DELETE, None, True, -1, 0, 0.5, "", "n", "int8", [], [[]], {}])
    try:
        sdfg = loads(json.dumps(edited(path, value)))
    except InvalidSDFGError as error:
        assert str(error).startswith("<data>: ")
    else:
        assert loads(dumps(sdfg)) == sdfg


def test_a_block_is_a_multigraph_whose_order_does_not_matter():
    i, a = symbol("i"), every_node().containers["y"]
    block = ir.Block(a[i], a[i] * a[i + 1] - a[i])
    graph = to_graph(block)
    assert graph.nodes[::2] == (AccessNode("y"), AccessNode("y"))
    edges = [(e.source, e.sink, e.connector, e.subscripts) for e in graph.edges]
    assert edges == [(0, 1, "in0", (i,)), (0, 1, "in1", (i + 1,)), (1, 2, "out", (i,))]
    turned = tuple(evolve(e, source=2 - e.source, sink=2 - e.sink) for e in graph.edges[::-1])
    assert from_graph(evolve(graph, nodes=graph.nodes[::-1], edges=turned)) == block
