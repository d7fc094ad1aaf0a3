"""If, Loop, Scan and SequenceMap, against ONNX Runtime."""

import numpy as np
import pytest

import docc
from docc.ir import For, While
from docc.ir.traversal import walk
from docc_onnx import InferenceSession
from support.models import floats
from support.onnx_models import assert_same, check, parsed, saved
from support.shares import share

YES, NO = np.array(True), np.array(False)
targets = pytest.mark.parametrize("target", share(["none", "auto", "cuda-sim"], 3))


@pytest.mark.parametrize("target", share(["auto", "none", "cuda-sim"], 3))
def test_branches_at_run_time_may_differ_in_shape(target):
    model = parsed("""
    g (float[n, 3] x) => (float[?, ?] a, float[n, 3] b, float[?, ?] c) <float zero = {0}> {
        sum = ReduceSum<keepdims = 0>(x)
        positive = Greater(sum, zero)
        e = Exp(x)
        a, b = If(positive) <
            then_branch = t () => (float[?, ?] p, float[n, 3] q) {
                p = Concat<axis = 0>(x, e)
                q = Identity(x)
            },
            else_branch = f () => (float[?, ?] p, float[n, 3] q) <float[3] own = {1, 2, 3}> {
                p = Transpose(e)
                q = Mul(e, own)
            }>
        c = Neg(a)
    }""")
    feeds = [{"x": sign * abs(floats(n, 3))} for n in (1, 4) for sign in (1, -1)]
    assert len(check(model, *feeds, target=target)._variants) == 1


def test_branches_that_differ_in_rank_get_a_variant_each():
    model = parsed("""
    g (float[n, 1] x, bool flag) => (float[] a, float[] b)
    <int64[1] one = {1}, int64[1] axes = {0}> {
        rows = Shape<end = 1>(x)
        single = Equal(rows, one)
        a = If(single) <
            then_branch = t () => (float[] p) { p = Squeeze(x, axes) },
            else_branch = f () => (float[] p) { p = Neg(x) }>
        b = If(flag) <
            then_branch = t () => (float[] p) { p = Squeeze(x, one) },
            else_branch = f () => (float[] p) { p = Abs(x) }>
    }""")
    check(model, {"x": floats(1, 1), "flag": YES}, {"x": floats(3, 1), "flag": NO})


def test_a_branch_that_cannot_run_fails_only_if_it_is_taken():
    model = parsed("""
    g (float[6] x, bool flag) => (float[?, ?] y) <int64[2] good = {2, 3}, int64[2] bad = {2, 4}> {
        y = If(flag) <
            then_branch = t () => (float[?, ?] p) { p = Reshape(x, good) },
            else_branch = f () => (float[?, ?] p) { [misfit] p = Reshape(x, bad) }>
    }""")
    session = InferenceSession(model, target="none")
    assert_same(session.run(None, {"x": floats(6), "flag": YES}), [floats(6).reshape(2, 3)])
    with pytest.raises(ValueError, match="misfit"):
        session.run(None, {"x": floats(6), "flag": NO})


GROWING = """
g (int64 most, bool starts, float[n] x, float limit)
=> (float[?] grown, float[n] a, float[n] b, float[?, n] history, int64[?] steps) {
    minus = Neg(x)
    grown, a, b, history, steps = Loop(most, starts, x, x, minus) <body = body
        (int64 i, bool going, float[?] list, float[n] u, float[n] v)
        => (bool more, float[?] longer, float[n] u2, float[n] v2, float[n] seen, int64 step) {
            longer = Concat<axis = 0>(list, u)
            u2 = Add(v, x)
            v2 = Identity(u)
            seen = Mul(u, v)
            step = Identity(i)
            now = Cast<to = 1>(i)
            more = Less(now, limit)
        }>
}"""


@pytest.mark.parametrize("target", share(["auto", "none", "cuda-sim"], 3))
def test_a_loop_swaps_grows_and_collects(target):
    def feed(most, starts, n, limit):
        return {"most": np.array(most), "starts": starts, "x": floats(n), "limit": limit}

    far, near = np.array(1e9, np.float32), np.array(4, np.float32)
    feeds = [feed(37, YES, 3, far), feed(2**63 - 1, YES, 1, near), feed(1, YES, 5, near)]
    session = check(parsed(GROWING), *feeds, target=target)
    for idle in (feed(0, YES, 3, far), feed(-2, YES, 3, far), feed(5, NO, 3, far)):
        x, empty = idle["x"], [np.empty((0, 3), np.float32), np.empty(0, np.int64)]
        assert_same(session.run(None, idle), [x, x, -x, *empty])
    assert len(session._variants) == 1


@targets
def test_nested_loops_are_loops_of_the_sdfg(target, tmp_path):
    model = parsed("""
    g (float[n, 2] x) => (float[n, 2] y, float[?, ?, ?] rows)
    <int64 count = {3}, float cap = {500}, bool yes = {1}, int64[1] one = {1}, float two = {2}> {
        start = Abs(x)
        y, rows = Loop(count, "", start) <body = outer (int64 i, bool c, float[n, 2] u)
            => (bool d, float[n, 2] w, float[?, ?] row) {
                d = Identity(c)
                z = Loop("", yes, u) <body = inner (int64 j, bool e, float[n, 2] v)
                    => (bool f, float[n, 2] doubled) {
                        doubled = Mul(v, two)
                        top = ReduceMax<keepdims = 0>(doubled)
                        f = Less(top, cap)
                    }>
                w = Sqrt(z)
                first = Reshape(i, one)
                last = Add(first, one)
                row = Slice(z, first, last)
            }>
    }""")
    session = check(model, {"x": floats(3, 2)}, {"x": floats(5, 2)}, target=target)
    with pytest.raises(ValueError, match=r"Loop node.*changes its extent from 1 to 0"):
        session.run(None, {"x": floats(2, 2)})
    loops = [
        n for n in walk(docc.load(saved(model, tmp_path / "m.onnx")).body) if isinstance(n, For)
    ]
    assert sum(any(isinstance(each, While) for each in walk(loop.body)) for loop in loops) == 1


def test_a_loop_over_a_sequence_is_unrolled_for_its_count():
    model = parsed("""
    g (int64 count, float[n] x) => (seq(float[?]) all, float[?, n] stack) {
        none = SequenceEmpty<dtype = 1>()
        all, stack = Loop(count, "", none) <body = body (int64 i, bool c, seq(float[?]) some)
            => (bool d, seq(float[?]) more, float[n] scaled) {
                d = Identity(c)
                factor = Cast<to = 1>(i)
                scaled = Mul(x, factor)
                more = SequenceInsert(some, scaled)
            }>
    }""")
    session = check(model, *({"count": np.array(3), "x": floats(n)} for n in (2, 5)))
    nothing = session.run(None, {"count": np.array(0), "x": floats(2)})
    assert_same(nothing, [[], np.empty((0, 2), np.float32)])


@targets
def test_scan_along_any_axes_in_both_directions(target):
    model = parsed("""
    g (float[n] h, float[n, t] a, float[t, n] b) => (float[n] last, float[n, t] p, float[t, n] q) {
        last, p, q = Scan(h, a, b) <
            num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
            scan_output_axes = [1, 0], scan_output_directions = [1, 0],
            body = body (float[n] old, float[n] u, float[n] v)
            => (float[n] new, float[n] r, float[n] s) {
                r = Mul(old, u)
                sum = Add(r, v)
                new = Tanh(sum)
                s = Identity(old)
            }>
    }""")
    sizes = ((3, 5), (1, 1), (2, 40))
    feeds = [{"h": floats(n), "a": floats(n, t), "b": floats(t, n, seed=1)} for n, t in sizes]
    assert len(check(model, *feeds, target=target)._variants) == 1


@targets
def test_scan_of_opset_8_has_batches_with_lengths(target):
    text = """
    g (int64[b] lengths, float[b, 2] h, float[b, t, 2] x) => (float[b, 2] last, float[b, t, 2] y) {
        last, y = Scan(lengths, h, x) <num_scan_inputs = 1, directions = [1],
            body = body (float[2] old, float[2] u) => (float[2] new, float[2] r) {
                new = Add(old, u)
                r = Mul(new, u)
            }>
    }"""
    feed = {"lengths": np.array([4, 1, 3]), "h": floats(3, 2), "x": floats(3, 4, 2)}
    session = check(parsed(text, opset=8), feed, target=target)
    with pytest.raises(ValueError, match="a length of 5 is not from 0 to 4"):
        session.run(None, {**feed, "lengths": np.array([1, 5, 1])})


def test_sequences_and_optional_values_cross_the_boundary():
    model = parsed("""
    g (seq(float[?]) items, optional(float[1]) shift) => (seq(float[?]) moved, bool has)
    <float[1] usual = {10}> {
        has = OptionalHasElement(shift)
        amount = If(has) <
            then_branch = t () => (float[1] p) { p = OptionalGetElement(shift) },
            else_branch = f () => (float[1] p) { p = Identity(usual) }>
        moved = SequenceMap(items, amount) <body = body (float[?] x, float[1] by) => (float[?] y) {
            y = Add(x, by)
        }>
    }""")
    items = [floats(2), floats(5), floats(3)]
    session = check(
        model, {"items": items, "shift": floats(1)}, {"items": items[:1], "shift": None}
    )
    assert [each.type for each in session.get_inputs()] == [
        "seq(tensor(float))",
        "optional(tensor(float))",
    ]
    assert_same(session.run(["moved"], {"items": items[1:2]}), [[items[1] + 10]])
