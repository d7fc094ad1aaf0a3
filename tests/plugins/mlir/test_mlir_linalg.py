"""Structured operations against NumPy."""

import numpy as np
import pytest

import docc
from docc.ir import Library
from docc.ir.traversal import walk
from support.mlir_text import check, function, generic, kernel, load, remarks
from support.models import convolve, floats, softmax
from support.shares import share

M, V = "<?x?xf32>", "<?xf32>"
SIZES = f"""
%zero = arith.constant 0.0 : f32
%least = arith.constant 0xFF800000 : f32
%rows = tensor.dim %x, %c0 : {M}
%columns = tensor.dim %x, %c1 : {M}
%zeros = tensor.splat %zero[%rows] : {V}
%lows = tensor.splat %least[%rows] : {V}
"""


def typed(array):
    kind = {"f": "f", "i": "i"}[array.dtype.kind] + str(array.itemsize * 8)
    return f"<{''.join(f'{n}x' for n in array.shape)}{kind}>"


def kinds(sdfg):
    return [node.kind for node in walk(sdfg.body) if isinstance(node, Library)]


def accumulating(operation):
    return f"%r = {operation} %a, %o : f32\nlinalg.yield %r : f32"


@pytest.mark.parametrize("target", share(["none", "auto"], 2))
def test_generics_with_any_maps(target):
    largest = """
      %j = linalg.index 1 : index
      %wins = arith.cmpf ogt, %a, %o : f32
      %top = arith.maximumf %a, %o : f32
      %place = arith.select %wins, %j, %p : index
      linalg.yield %top, %place : f32, index"""
    horner = "%h = arith.subf %a, %o : f32\nlinalg.yield %h : f32"
    both = (
        "%s = arith.addf %a, %b : f32\n%d = arith.divf %a, %b : f32\nlinalg.yield %s, %d : f32, f32"
    )
    one, copy, x_in = "%a: f32, %o: f32", "linalg.yield %a : f32", {"x": M}
    four = "%a: f32, %b: f32, %o: f32, %p: f32"
    pairs = {"x": M, "roots": V}, {"x": M, "turned": M}
    outputs = {"lows": V, "places": "<?xindex>"}
    body = f"""{SIZES}
    %places = tensor.splat %c0[%rows] : <?xindex>
    %turned = tensor.empty(%columns, %rows) : {M}
    %square = tensor.splat %zero[%rows, %rows] : {M}
    %cell = arith.constant dense<1.0> : <f32>
    %six = tensor.empty() : <6xf32>
    %roots = math.exp %y : {V}
    %ra:2 = {generic("i, j: i, j; i; i", x_in, outputs, one + ", %p: index", largest)}
    %rb = {generic("i, j: i, j; i", x_in, {"y": V}, one, horner)}
    %rc:2 = {generic("i, j: i, j; i; i, j; j, i", *pairs, four, both)}
    %rd = {generic("i: i; i, i", {"y": V}, {"square": M}, one, copy)}
    %re = {generic("i: i, i; ", {"rd": M}, {"cell": "<f32>"}, one, accumulating("arith.mulf"))}
    %rf = {generic("i: i floordiv 3, i mod 3; i", x_in, {"six": "<6xf32>"}, one, copy)}
    %rg = {generic("i: 5 - i; i", {"rf": "<6xf32>"}, {"six": "<6xf32>"}, one, copy)}
    %rh = linalg.reduce {{arith.addf}} ins(%x : {M}) outs(%y : {V}) dimensions = [1]
    %ri = linalg.broadcast ins(%y : {V}) outs(%turned : {M}) dimensions = [0]
    %rj = linalg.map {{arith.subf}} ins(%ri, %rc#1 : {M}, {M}) outs(%turned : {M})
    %rk = linalg.elementwise <tanh> ins(%x : {M}) outs(%x : {M}) -> {M}
    %rl = linalg.softmax dimension(0) ins(%x : {M}) outs(%x : {M}) -> {M}
    %rm = linalg.fill ins(%least : f32) outs(%y : {V}) -> {V}
    """
    types = {"ra#0": V, "ra#1": "<?xindex>", "rb": V, "rc#0": M, "rc#1": M, "rd": M, "re": "<f32>"}
    types |= {"rg": "<6xf32>", "rh": V, "rj": M, "rk": M, "rl": M, "rm": V}
    run = kernel(f"%x: {M}, %y: {V}", body, types, target=target)
    for rows, columns in (2, 3), (5, 19):
        x, y = floats(rows, columns), floats(rows)
        b, roots = y, np.exp(y)[:, None]
        for column in x.T:
            b = column - b
        first = x.max(1), x.argmax(1), b, x + roots, (x / roots).T, np.diag(y), y.prod()
        second = x[:2, :3].ravel()[::-1], y + x.sum(1), y - (x / roots).T, np.tanh(x), softmax(x, 0)
        check(run(x, y), [*first, *second, np.full(rows, -np.inf)])
    with pytest.raises(IndexError):
        run(floats(2, 2), floats(2))


#: The operation, einsum's subscripts and the extents of its letters.
PRODUCTS = [
    ("linalg.matmul", "mk,kn->mn"),
    ("linalg.batch_matmul", "bmk,bkn->bmn"),
    ("linalg.batch_reduce_matmul", "bmk,bkn->mn"),
    ("linalg.matvec", "mk,k->m"),
    ("linalg.vecmat", "k,kn->n"),
    ("linalg.dot", "k,k->"),
    ("linalg.mmt4d", "mkbu,nkvu->mnbv"),
    ("linalg.contract", "kbm,nkb->nbm"),
    ("linalg.contract", "muk,kvun->nmv"),
]
EXTENTS = {"b": 2, "m": 5, "n": 19, "k": 7, "u": 3, "v": 1}


def run_all(cases, target, prologue=""):
    """Each case is an operation, its operands with the output last, and what it adds to that."""
    arrays, arguments, lines, types = [], [], [prologue], {}
    for number, (name, operands, _) in enumerate(cases):
        names = [f"%a{number}_{k}" for k in range(len(operands))]
        *ins, out = written = [typed(each) for each in operands]
        arrays += operands
        arguments += map("{}: {}".format, names, written)
        lists = f"ins({', '.join(names[:-1])} : {', '.join(ins)}) outs({names[-1]} : {out})"
        lines.append(f"%r{number} = {name} {lists} -> {out}")
        types[f"r{number}"] = out
    sdfg = load(function(", ".join(arguments), "\n".join(lines), types))
    check(docc.compile(sdfg, target)(*arrays), [expected for *_, expected in cases])
    return sdfg


@pytest.mark.parametrize(
    ("narrow", "wide", "target"),
    share(
        [("f4", "f4", "auto"), ("f8", "f8", "auto"), ("i1", "i4", "none"), ("f2", "f4", "none")], 4
    ),
)
def test_products(narrow, wide, target):
    cases = []
    for name, subscripts in PRODUCTS:
        groups = subscripts.replace("->", ",").split(",")
        x, y, z = (floats(*map(EXTENTS.get, each), seed=k) * 40 for k, each in enumerate(groups))
        x, y, z = x.astype(narrow), y.astype(narrow), np.asarray(z).astype(wide)
        if name == "linalg.contract":
            loops = ", ".join(dict.fromkeys("".join(groups)))
            maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(each)})>" for each in groups)
            name = f"{name} indexing_maps = [{maps}]"
        cases.append((name, [x, y, z], z + np.einsum(subscripts, x.astype(float), y.astype(float))))
    assert kinds(run_all(cases, target)).count("matmul" if wide == "i4" else "contraction") >= 6


@pytest.mark.parametrize("target", share(["none", "auto"], 2))
def test_convolutions_and_pools_in_every_layout(target):
    x, steps = (
        floats(2, 6, 9, 8),
        "{strides = dense<[2, 1]> : <2xi64>, dilations = dense<[1, 2]> : <2xi64>}",
    )
    last, cases = (0, 2, 3, 1), []

    def add(name, w, groups, image, weights, result):
        y = convolve(x, w, [2, 1], [1, 2], [0, 0], [0, 0], groups)
        operands = [image(x), weights(w), floats(*result(y).shape)]
        cases.append(
            (f"linalg.{name} {steps}", [a.copy() for a in operands], result(y) + operands[2])
        )

    def same(a):
        return a

    def moved(a):
        return a.transpose(last)

    def grouped(a):
        return a.reshape(2, 2, -1, *a.shape[2:])

    full, half, each = floats(4, 6, 3, 2), floats(4, 3, 3, 2), floats(6, 1, 3, 2)
    add("conv_2d_nchw_fchw", full, 1, same, same, same)
    add("conv_2d_nhwc_hwcf", full, 1, moved, lambda w: w.transpose(2, 3, 1, 0), moved)
    add("conv_2d_nhwc_fhwc", full, 1, moved, moved, moved)
    add("conv_2d_ngchw_gfchw", half, 2, grouped, lambda w: w.reshape(2, 2, 3, 3, 2), grouped)
    add("depthwise_conv_2d_nchw_chw", each, 6, same, lambda w: w[:, 0], same)
    add("depthwise_conv_2d_nhwc_hwc", each, 6, moved, lambda w: w[:, 0].transpose(1, 2, 0), moved)
    add(
        "depthwise_conv_2d_nhwc_hwcm",
        floats(12, 1, 3, 2),
        6,
        moved,
        lambda w: w.reshape(6, 2, 3, 2).transpose(2, 3, 0, 1),
        lambda y: moved(y).reshape(2, 4, 6, 6, 2),
    )
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]
    for name, layout, combine in (
        ("nchw_max", same, np.maximum),
        ("nhwc_sum", moved, np.add),
        ("nhwc_min", moved, np.minimum),
    ):
        y = layout(combine.reduce(windows, (4, 5))[:, :, :3])
        operands = [layout(x).copy(), floats(3, 2), floats(*y.shape)]
        cases.append((f"linalg.pooling_{name} {steps}", operands, combine(y, operands[2])))
    n, k = (floats(11) * 9).astype(np.int32), np.array([1, -2, 3], np.int32)
    cases.append(("linalg.conv_1d", [n, k, n[:9]], n[:9] + np.correlate(n, k)))
    assert kinds(run_all(cases, target)).count("contraction") == 4


def decomposed(top="%lows", terms="%x", axis="i"):
    def combining(name, source, last):
        operands = {source[1:]: M, name: V}
        arguments = "%a: f32, %b: f32, %o: f32"
        return generic(f"i, j: i, j; {axis}; i, j", operands, {"x": M}, arguments, last)

    divide = "%q = arith.divf %a, %b : f32\nlinalg.yield %q : f32"
    shift = "%d = arith.subf %a, %b : f32\n%e = math.exp %d : f32\nlinalg.yield %e : f32"
    return f"""{SIZES}
    %other = arith.negf %x : {M}
    %top = linalg.reduce {{arith.maximumf}} ins({terms} : {M}) outs({top} : {V}) dimensions = [1]
    %weights = {combining("top", "%x", shift)}
    %sum = linalg.reduce {{arith.addf}} ins(%weights : {M}) outs(%zeros : {V}) dimensions = [1]
    %r = {combining("sum", "%weights", divide)}
    """


def test_a_softmax_is_found_only_where_there_is_one():
    x = floats(4, 4)
    x[1, 2], x[2] = -np.inf, -np.inf
    sdfg = load(function(f"%x: {M}", decomposed(), {"r": M}))
    assert kinds(sdfg) == ["softmax"]
    check(docc.compile(sdfg, "none")(x), [softmax(x)])
    for change in {"top": "%zeros"}, {"terms": "%other"}, {"axis": "j"}:
        sdfg = load(function(f"%x: {M}", decomposed(**change), {"r": M}))
        assert kinds(sdfg) == []
    x = floats(4, 4)
    weights = np.exp(x - x.max(1))
    check(docc.compile(sdfg, "none")(x), [weights / weights.sum(1)])


def test_a_padded_convolution_with_dynamic_sizes_is_fused_and_copies_once():
    w, image = floats(5, 3, 3, 3), "<?x3x?x?xf32>"
    body = f"""
    %w = arith.constant dense<"0x{w.tobytes().hex()}"> : <5x3x3x3xf32>
    %zero = arith.constant 0.0 : f32
    %n = tensor.dim %x, %c0 : {image}
    %h = tensor.dim %x, %c2 : {image}
    %l = tensor.dim %x, %c3 : {image}
    %p = tensor.pad %x low[0, 0, 1, 2] high[0, 0, 1, 0] {{
    ^bb0(%a: index, %b: index, %c: index, %d: index):
      tensor.yield %zero : f32
    }} : {image} to {image}
    %o = tensor.splat %zero[%n, %h, %l] : <?x5x?x?xf32>
    %y = linalg.conv_2d_nchw_fchw ins(%p, %w : {image}, <5x3x3x3xf32>) outs(%o : <?x5x?x?xf32>)
        -> <?x5x?x?xf32>
    %r = arith.maximumf %y, %o : <?x5x?x?xf32>
    """
    sdfg = load(function(f"%x: {image}", body, {"r": "<?x5x?x?xf32>"}))
    made = [
        name for name, each in sdfg.containers.items() if each.shape and name not in sdfg.arguments
    ]
    assert len(made) == 3  # The padded input, the product, and the result.
    run = docc.compile(sdfg)
    assert any("fused with the nest" in each for each in remarks(run))
    for x in floats(2, 3, 5, 4), floats(1, 3, 1, 1), floats(1, 3, 0, 2):
        check(run(x), [np.maximum(convolve(x, w, [1, 1], [1, 1], [1, 2], [1, 0]), 0)])
