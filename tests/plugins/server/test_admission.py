"""A submitted nest is believed in nothing."""

import json
import random

import numpy as np
import pytest
from attrs import evolve

import docc
from docc import ir
from docc.ir import DType
from docc.ir.traversal import rewrite, walk
from docc_server.farm import inputs
from docc_server.farm.admission import admit
from docc_server.farm.guarding import guarded
from support.nests import random_case
from support.outcomes import assert_same, outcome
from support.serving import HOSTILE, on_sqlite, problem, without_guards
from support.shares import examples


def translated(function, *arguments):
    return docc.native(function).workload(*arguments).sdfg


@pytest.mark.parametrize("seed", range(examples(12, 300)))
def test_guards_change_nothing_where_a_nest_stays_inside(seed):
    case = random_case(random.Random(seed))
    case.check(guarded(case.nest.sdfg))


def gather(a, at):
    for i in range(len(a)):
        a[i] += a[at[i]]


def shifted(a, at):
    for i in range(len(a)):
        a[i] = a[i + at[0]]


def rows(a, at):
    table = np.zeros((3, len(a)))
    row = table[0]
    for i in range(3):
        row = table[at[i]] if at[i] else row
        row[i] += 1
    a[:] = table[0]


def product(a, at):
    left, right = np.ones((3, len(a))), np.ones((len(a) + at[0], 2))
    a[0] = (left @ right[at[0] :] if at[0] >= 0 else left @ right)[0, 0]


@pytest.mark.parametrize("function, index", [(gather, 99), (shifted, 1), (rows, 7), (product, -2)])
def test_guards_that_the_sender_has_dropped_are_put_back(function, index):
    a, good = np.arange(5.0), np.zeros(5, int)
    sdfg = translated(function, a, good)
    safe = guarded(without_guards(sdfg))
    docc.validate(safe)
    assert_same(outcome(sdfg, a, good), outcome(safe, a, good))
    assert isinstance(outcome(safe, a, good + index), IndexError)


def test_a_loop_that_claims_to_be_parallel_is_a_loop_again():
    sdfg = translated(gather, np.ones(4), np.zeros(4, int))

    def claim(node):
        return [
            ir.Map(node.variable, node.start, node.stop, node.body)
            if type(node) is ir.For
            else node
        ]

    claimed = evolve(sdfg, body=rewrite(sdfg.body, claim))
    assert any(isinstance(each, ir.Map) for each in walk(claimed.body))
    assert not any(isinstance(each, ir.Map) for each in walk(guarded(claimed).body))


@on_sqlite
def test_what_the_farm_does_not_run_is_refused(api):
    def solving(a):
        for i in range(len(a)):
            a[i] = np.linalg.solve(a, a[i])

    external = problem(translated(solving, np.eye(3)))
    renamed = json.loads(json.dumps(problem()).replace('"a"', '"missing"', 1))
    for body, cause in (
        (external, "no library or external function may be called"),
        (renamed, "sdfg"),
        (problem(sizes={"other": 3}), "no symbol 'other'"),
        (problem() | {"sdfg": {"format": HOSTILE}}, "sdfg"),
    ):
        assert cause in api("/v1/jobs", body, 422)["detail"]
    assert api("/v1/jobs") == []


@pytest.mark.parametrize("old", ["doubling", "a", "n", "i"])
def test_a_hostile_name_never_becomes_code(old):
    name = 'x; */ abort(); /* "\\\n#error é'
    try:
        sdfg = admit(json.loads(json.dumps(problem()).replace(f'"{old}"', json.dumps(name))))
    except docc.CompileError as error:
        assert "sdfg" in str(error) or "symbol" in str(error)
        return
    a = np.arange(100.0)
    docc.compile(guarded(sdfg), "host")(a)
    np.testing.assert_array_equal(a, 2 * np.arange(100.0))


def test_the_senders_messages_and_paths_are_dropped():
    b = docc.SDFGBuilder("f")
    b.location = docc.errors.Location(HOSTILE, 3)
    n = b.symbol("n")
    a = b.argument("a", DType.FLOAT64, (n,))
    with b.loop("i", 0, n) as i:
        b.guard(i < 5, "ValueError", "a secret {}", i)
        b.assign(a[i], 1.0)
    sent = problem(b.finish())
    assert "secret" in json.dumps(sent) and "DROP TABLE" in json.dumps(sent)
    kept = docc.dumps(admit(sent)).decode()
    assert "secret" not in kept and "DROP TABLE" not in kept


def test_made_up_arguments_fit_the_nest_and_are_limited():
    sdfg = translated(gather, np.ones(8)[::-2], np.zeros(4, int))
    sizes = {name: -2 if "stride" in name else 50 for name in sdfg.symbols}
    arguments = inputs.arguments(sdfg, inputs.symbol_values(sdfg, sizes), 1 << 20)
    assert arguments[0].shape == (50,) and not isinstance(outcome(sdfg, *arguments), Exception)
    with pytest.raises(docc.CompileError, match="take over 1 MiB"):
        inputs.arguments(sdfg, sizes | {k: 10**9 for k in sizes if sizes[k] > 0}, 1 << 20)
