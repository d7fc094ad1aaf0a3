"""What analyses remember and index for long programs, against looking at everything afresh."""

import gc
import random
import weakref

import pytest
from attrs import evolve

from docc import DType, SDFGBuilder
from docc.analysis import Facts, carried, effects
from docc.analysis import facts as facts_module
from docc.analysis import uses as uses_module
from docc.analysis.memo import per_node
from docc.analysis.relevance import FactIndex
from docc.analysis.uses import Uses
from docc.collecting import seldom_collecting
from docc.ir import SDFG, Allocate, Block, For, Guard, If, Memlet, View, While
from docc.ir.traversal import bodies
from docc.nest import Nest
from docc.symbolic import ZERO, symbol

N = symbol("n")
NAMES = "abcdef"


def copy(target, source):
    return Block(Memlet(target, (), DType.INT64), Memlet(source, (), DType.INT64))


def calls_of(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


def edited(rng, items, new):
    """With some items replaced, at one or two places. One object may stand in several."""
    items = list(items)
    for _ in range(rng.randint(1, 2)):
        start = rng.randint(0, len(items))
        items[start : start + rng.randint(0, 3)] = rng.choices(
            [*items[:3], new()], k=rng.randint(0, 3)
        )
    return tuple(items)


def test_a_result_goes_with_its_node():
    summary = per_node(lambda node: {node.container})
    first = weakref.ref(summary(Allocate("a")))
    assert first() is None
    # These take the addresses of one another.
    assert [summary(Allocate(name)) for name in NAMES] == [{name} for name in NAMES]


def test_uses_follow_edits():
    rng, body, uses = random.Random(0), (), None

    def new():
        return rng.choice([copy, copy, View])(*rng.sample(NAMES, 2))

    for _ in range(300):
        body = edited(rng, [*body, new()][-30:], new)
        own = rng.sample(NAMES, 3)
        whole = (*map(Allocate, own), *body)
        uses = Uses(whole if rng.random() < 0.3 else body, uses)
        for name in NAMES:
            found = [p for p, node in enumerate(uses.body) if name in effects(node).containers]
            is_own = uses.body is whole and name in own
            is_viewed = any(isinstance(node, View) and node.base == name for node in body)
            assert (uses.users(name), uses.count(name)) == (found, len(found))
            assert uses.allocation(name) == (own.index(name) if is_own else None)
            assert uses.is_plain_temporary(name) == (is_own and not is_viewed)


def test_uses_look_only_at_what_is_new_and_leave_the_old_index_alone(monkeypatch):
    body = tuple(copy(f"t{k + 1}", f"t{k}") for k in range(1000))
    old, calls = Uses(body), calls_of(monkeypatch, uses_module, "effects")
    new = Uses((*body[:500], copy("t502", "t500"), *body[502:]), old)
    assert len(calls) == 1
    assert (new.users("t501"), new.users("t502"), old.users("t501")) == ([], [500, 501], [500, 501])


def loops_in(body, known=()):
    for node in body:
        if isinstance(node, For):
            yield node, set(known)
        elif isinstance(node, Guard):
            known = (*known, node.condition)
        for branch, inner in enumerate(() if isinstance(node, For) else bodies(node)):
            entry = [~node.condition if branch else node.condition] if isinstance(node, If) else []
            yield from loops_in(inner, (*known, *entry))


def test_loops_and_their_facts_follow_edits():
    rng = random.Random(0)

    def new(depth=2):
        condition, kind = N > rng.randrange(1000), rng.randrange(4 if depth else 2)
        if kind < 2:
            return Guard(condition, "ValueError", "") if kind else For("i", ZERO, N, ())
        first, second = (tuple(new(depth - 1) for _ in range(3)) for _ in range(2))
        return If(condition, first, second) if kind == 2 else While(first)

    nest = Nest(SDFG("f", ("n",), ("n",), {}, (For("i", ZERO, N, ()),)))
    for _ in range(150):
        site = rng.choice(nest.children())
        nest = nest.replace_siblings(site, (*edited(rng, site.siblings[:8], new), site.loop))
        found = [(id(each.loop), set(each.facts.conditions)) for each in nest.children()]
        assert found == [(id(loop), known) for loop, known in loops_in(nest.sdfg.body)]
        assert all(each.siblings[each.position] is each.loop for each in nest.children())


def test_an_index_of_facts_has_nothing_of_the_one_before_it():
    rng, facts, made = random.Random(0), (), []

    def new():
        first, second = map(symbol, rng.sample(NAMES, 2))
        return first < second + rng.randrange(100)

    for _ in range(200):
        facts = tuple(dict.fromkeys(edited(rng, (*facts, new()), new)))
        made.append((facts, FactIndex(Facts(facts).conditions)))
    for facts, index in made:
        for name in NAMES:
            assert index.about(name) == tuple(each for each in facts if name in each.symbols)


def test_a_proof_among_many_facts_takes_few_of_them(monkeypatch):
    i, m, indices = symbol("i"), symbol("m"), [symbol(f"k{k}") for k in range(1000)]
    checks = [(k >= 0) & (k < N) for k in indices]
    facts = Facts([m >= N, *checks[:500], i < N, *checks[500:]])
    calls = calls_of(monkeypatch, facts_module, "satisfiable")
    for index in (i, indices[0], indices[400], indices[-1]):
        assert facts.proves(index < m)
        assert not facts.proves(index < m - 1)
    assert max(len(conditions) for (conditions,) in calls) < 100


def test_stores_at_different_places_need_no_solver(monkeypatch):
    b = SDFGBuilder("f")
    n = b.symbol("n")
    table = b.argument("table", DType.FLOAT64, [300 * n])
    with b.loop("i", 1, n) as i:
        for k in range(1, 300):
            b.assign(table[300 * i + k], table[300 * i + k - 1])
    sdfg, calls = b.finish(), calls_of(monkeypatch, Facts, "allows")
    (loop,) = sdfg.body
    assert not list(carried(loop, Facts(), sdfg.containers))
    assert len(calls) <= 3 * 300
    loop = evolve(loop, body=(*loop.body, Block(table[300 * i], table[300 * i - 17])))
    (found,) = carried(loop, Facts(), sdfg.containers)
    assert found.source.subscripts == (300 * i + 283,)


@pytest.mark.parametrize("threshold", [0, 700, 10**6])
def test_the_collector_gets_its_setting_back(threshold):
    before = gc.get_threshold()
    gc.set_threshold(threshold, 3)
    try:
        with pytest.raises(KeyError), seldom_collecting(), seldom_collecting():
            raise KeyError(inside := gc.get_threshold()[0])
        assert gc.get_threshold()[:2] == (threshold, 3)
        assert (inside > threshold) if threshold == 700 else (inside == threshold)
    finally:
        gc.set_threshold(*before)
