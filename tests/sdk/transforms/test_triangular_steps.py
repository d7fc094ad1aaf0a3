"""The steps for triangles, pivots and partial tiles. `Sketch.after` also compares results."""

import pytest

from docc.ir import DType, op
from docc_sdk.transforms import (
    Accumulate,
    BlockTriangular,
    Cache,
    Distribute,
    Interchange,
    Isolate,
    Join,
    Pack,
    PrivatizeLive,
    PushUpdates,
    Skew,
    SplitSum,
    Tile,
    UnrollAndJam,
    Widen,
)
from support.steps import Sketch, assert_body


def sketch(fill, dtype=DType.INT64, **options):
    s = Sketch(dtype)
    fill(s, **options)
    return s


def solve(s, first=None):
    with s.loop("i", 0, s.n) as i:
        if first:
            s.assign(s.x[i], first(s, i))
        with s.loop("j", 0, i) as j:
            s.assign(s.x[i], s.x[i] - s.a[j, i] * s.x[j])
        s.assign(s.x[i], s.x[i] * s.a[i, i])


def paths(s):
    with s.loop("l", 0, s.m) as l, s.loop("i", 0, s.n) as i, s.loop("j", 0, s.n) as j:
        s.assign(s.a[i, j], op("min", s.a[i, j], s.a[i, l] + s.a[l, j]))


def halves(s, gap=0, source="b"):
    with s.loop("i", 0, s.m) as i:
        s.assign(s.x[i], s.b[i, i])
    with s.loop("j", s.m + gap, s.n) as j:
        s.assign(s.x[j], getattr(s, source)[j, j])


def scratch(s, ahead=0):
    with s.loop("i", 0, s.n) as i:
        with s.loop("j", 0, s.m - ahead) as j:
            s.assign(s.x[j], s.a[i, j] * 2)
        with s.loop("l", 0, s.m) as l:
            s.assign(s.a[i, l], s.x[s.m - 1 - l])


def two_terms(s):
    with s.loop("i", 0, s.n) as i, s.loop("j", 0, s.n) as j:
        s.assign(s.y[i], s.y[i] + (s.a[i, j] - s.b[j, i]))


def columns(s):
    with s.loop("j", 0, s.n) as j, s.loop("l", 0, s.m) as l:
        s.assign(s.y[j], s.y[j] + s.a[l, j] * s.x[l])


def scans(s, row=0):
    with s.loop("i", row, s.n) as i, s.loop("j", 1, s.n) as j:
        s.assign(s.a[i, j], s.a[i, j] + s.a[i - row, j - 1])


def test_push_updates():
    expected = """
    for i in range(n):
        x[i] = x[i] * a[i, i]
        for i_2 in range(i + 1, n):
            x[i_2] = x[i_2] - a[i, i_2] * x[i]
    """
    assert_body(sketch(solve).after(PushUpdates((0,))), expected)


def test_updates_are_not_pushed_past_what_sets_their_target():
    s = sketch(solve, first=lambda s, i: s.y[i])
    assert "x[i], written" in s.refusal(PushUpdates((0,)))
    s.after(Distribute((0,), 1), PushUpdates((1,)))


def test_pushing_updates_past_another_term_reorders_the_sum():
    s = sketch(solve, DType.FLOAT64, first=lambda s, i: s.x[i] + s.y[i])
    s.after(PushUpdates((0,)))
    assert "later iteration" in s.refusal(PushUpdates((0,)), strict=True)


def test_isolate_leaves_parts_that_can_be_interchanged():
    s = sketch(paths)
    sdfg = s.after(Isolate((0, 0, 0)), Isolate((0, 0)))
    assert str(sdfg).count("min(a[") == 9
    assert "0 iterations" in sketch(columns).refusal(Isolate((0,)))


@pytest.mark.parametrize("size", [1, 2, 4])
def test_block_triangular(size):
    sdfg = sketch(solve).after(BlockTriangular((0,), size))
    assert "for block in range" in str(sdfg)


def test_block_triangular_keeps_dependences():
    s = sketch(solve, first=lambda s, i: s.y[i])
    assert "later iteration" in s.refusal(BlockTriangular((0,), 2))
    assert "not triangular" in sketch(columns).refusal(BlockTriangular((0,), 2))


def test_join():
    assert_body(sketch(halves).after(Join((0,))), "for i in range(n):\n    x[i] = b[i, i]")
    assert "where the first stops" in sketch(halves, gap=1).refusal(Join((0,)))
    assert "differ" in sketch(halves, source="c").refusal(Join((0,)))


def test_privatize_live_keeps_the_last_contents():
    assert "x_own" in str(sketch(scratch).after(PrivatizeLive((0,))))
    assert "no array is filled" in sketch(scratch, ahead=1).refusal(PrivatizeLive((0,)))


def test_split_sum():
    s = sketch(two_terms, DType.FLOAT64)
    expected = """
    for i in range(n):
        for j in range(n):
            y[i] = y[i] + a[i, j]
            y[i] = y[i] - b[j, i]
    """
    assert_body(s.after(SplitSum((0, 0))), expected)
    assert "strict mode" in s.refusal(SplitSum((0, 0)), strict=True)


def test_widen_needs_a_padded_copy():
    s, tile = sketch(columns), Tile((0,), 4)
    assert "outside" in s.refusal(tile, Accumulate((0, 0, 0)), Widen((0, 0)))
    pack = Pack((0, 0), 0, transpose=1, pad=True)
    last = 2  # The padding and the copy come first.
    sdfg = s.after(tile, pack, Accumulate((0, last, 0)), Widen((0, last)))
    assert "4*j_tile + 4):" in str(sdfg)


def test_cache_copies_lines_that_no_other_iteration_touches():
    assert "a_cached" in str(sketch(scans).after(Tile((0,), 2), Cache((0, 0))))
    assert "that are copied" in sketch(scans, row=1).refusal(Tile((0,), 2), Cache((0, 0)))
    assert "not in a tile" in sketch(scans).refusal(Cache((0,)))


def test_pack_reads_a_written_array_only_before_its_writes():
    def shifted(s, by):
        with s.loop("i", 1, s.n - 1) as i:
            s.assign(s.x[i], s.x[i + by] * 2)

    assert "x_packed" in str(sketch(shifted, by=1).after(Pack((0,))))
    assert "later iteration" in sketch(shifted, by=-1).refusal(Pack((0,)))


def test_rows_of_a_triangle_are_jammed():
    def lower(s):
        with s.loop("i", 0, s.n) as i, s.loop("j", i // 2, i) as j:
            s.assign(s.y[i], s.y[i] + s.a[i, j])

    assert "i_block" in str(sketch(lower).after(UnrollAndJam((0,), 3)))


def test_a_steep_skew_is_interchanged():
    def sweep(s):
        with s.loop("i", 1, s.m) as i, s.loop("j", 1, s.n - 1) as j:
            s.assign(s.a[i, j], s.a[i, j - 1] + s.a[i - 1, j + 1])

    assert "// 2" in str(sketch(sweep).after(Skew((0, 0), 2), Interchange((0,))))
