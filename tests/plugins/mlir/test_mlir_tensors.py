"""The tensor dialect and the extensions of IREE and torch-mlir, against NumPy."""

import numpy as np
import pytest

import docc
from support.mlir_text import check, kernel
from support.models import floats, softmax
from support.shares import share


def test_shapes_and_slices():
    body = """
    %n = tensor.dim %x, %c0 : <?x6xf32>
    %m = arith.subi %n, %c1 : index
    %e = tensor.expand_shape %x [[0], [1, 2]] output_shape [%n, 2, 3] : <?x6xf32> into <?x2x3xf32>
    %o = tensor.empty(%n) : <3x?x2xf32>
    %t = linalg.transpose ins(%e : <?x2x3xf32>) outs(%o : <3x?x2xf32>) permutation = [2, 0, 1]
    %c = tensor.collapse_shape %t [[0, 1], [2]] : <3x?x2xf32> into <?x2xf32>
    %s = tensor.from_elements %c2, %n, %c3 : <3xindex>
    %r = tensor.reshape %c(%s) : (<?x2xf32>, <3xindex>) -> <2x?x3xf32>
    %column = tensor.extract_slice %x[1, 4] [%m, 1] [1, 1] : <?x6xf32> to <?xf32>
    %back = tensor.extract_slice %x[%m, 0] [%n, 3] [-1, 2] : <?x6xf32> to <?x3xf32>
    %put = tensor.insert_slice %column into %x[0, 1] [%m, 1] [1, 1] : <?xf32> into <?x6xf32>
    %v = tensor.extract %put[%m, %c4] : <?x6xf32>
    %one = tensor.insert %v into %put[%c0, %c0] : <?x6xf32>
    %j = tensor.concat dim(1) %x, %back : (<?x6xf32>, <?x3xf32>) -> <?x9xf32>
    %p = tensor.pad %x low[%m, 0] high[1, 1] {
    ^bb0(%i: index, %k: index):
      tensor.yield %v : f32
    } : <?x6xf32> to <?x7xf32>
    %g = tensor.generate %n {
    ^bb0(%i: index, %k: index):
      %d = arith.subi %i, %k : index
      tensor.yield %d : index
    } : <?x2xindex>
    %q = tensor.pad %g low[1, 0] high[0, 1] {
    ^bb0(%i: index, %k: index):
      tensor.yield %i : index
    } : <?x2xindex> to <?x3xindex>
    %l = tensor.splat %v[%m] : <?x2xf32>
    %any = tensor.cast %x : <?x6xf32> to <?x?xf32>
    %rank = tensor.rank %any : <?x?xf32>
    %many = tensor.from_elements MANY : <3x6xindex>
    """.replace("MANY", ", ".join(["%n", "%m", "%c4"] * 6))
    types = {"c": "<?x2xf32>", "r": "<2x?x3xf32>", "column": "<?xf32>", "put": "<?x6xf32>"}
    types |= {"one": "<?x6xf32>", "j": "<?x9xf32>", "p": "<?x7xf32>", "q": "<?x3xindex>"}
    types |= {"l": "<?x2xf32>", "any": "<?x?xf32>", "rank": "index", "many": "<3x6xindex>"}
    run = kernel("%x: <?x6xf32>", body, types)
    for n in 2, 5:
        x = floats(n, 6)
        put, v, c = x.copy(), x[-1, 4], x.reshape(n, 2, 3).transpose(2, 0, 1).reshape(-1, 2)
        put[:-1, 1] = x[1:, 4]
        one, q = put.copy(), np.repeat(np.arange(n + 1)[:, None], 3, 1)
        one[0, 0], q[1:, :2] = v, np.arange(n)[:, None] - np.arange(2)
        p = np.pad(x, [(n - 1, 1), (0, 1)], constant_values=v)
        first = c, c.reshape(2, n, 3), x[1:, 4], put, one, np.hstack([x, x[::-1, ::2]]), p, q
        results = run(x)
        check(results, [*first, np.full((n - 1, 2), v), x, 2, np.tile([n, n - 1, 4], (3, 2))], 0)
        assert not any(np.shares_memory(each, x) for each in results)
        np.testing.assert_array_equal(x, floats(n, 6))


@pytest.mark.parametrize("target", share(["auto", "none"], 2))
def test_indices_and_sizes_are_guarded(target):
    body = """
    %v = tensor.extract %x[%i] : <?xf32>
    %s = tensor.extract_slice %x[%start] [%count] [%step] : <?xf32> to <?xf32>
    %w = tensor.insert_slice %s into %x[%place] [%count] [1] : <?xf32> into <?xf32>
    %r = tensor.reshape %x(%shape) : (<?xf32>, <2xi64>) -> <?x?xf32>
    %ok = arith.cmpi ne, %i, %c4 : index
    cf.assert %ok, "not {four} */ \\22 \\0A %s {}" loc("a\\22\\0A#error":1:1)
    """
    numbers = ", ".join(f"%{name}: index" for name in ("i", "start", "count", "step", "place"))
    types = {"v": "f32", "w": "<?xf32>", "r": "<?x?xf32>"}
    compiled = kernel(f"%x: <?xf32>, %shape: <2xi64>, {numbers}", body, types, target=target)
    x = np.arange(6, dtype="f")

    def run(shape=(2, 3), i=5, start=5, count=3, step=-2, place=1):
        return compiled(x, np.array(shape), i, start, count, step, place)

    check(run(), [5, [0, 5, 3, 1, 4, 5], x.reshape(2, 3)])
    check(run(start=6, count=0)[1:2], [x])
    for name, values in {
        "i": [-1, 6, 2**63 - 1, -(2**63)],
        "start": [3, 6, -1, 2**63 - 1],
        "count": [-1, 4, 2**63 - 1],
        "step": [1, -3, -(2**63), 2**63 - 1],
        "place": [4, -1, 2**63 - 2],
    }.items():
        for value in values:
            with pytest.raises(IndexError, match="out of bounds"):
                run(**{name: value})
    for shape in (2, 2), (-2, -3), (-1, 6), (2**62 + 2, 2**62 + 3), (2**40 + 2, 2**24):
        with pytest.raises(ValueError, match=r"size|reshape"):
            run(shape)
    with pytest.raises(AssertionError, match="four"):
        run(i=4)


def test_only_sizes_that_must_agree_are_tied():
    body = """
    %a = arith.addf %x, %y : <?x?xf32>
    %b = tensor.cast %z : <?x?xf32> to <?x3xf32>
    %c = scf.if %flag -> <?x?xf32> {
      %sum = arith.addf %x, %z : <?x?xf32>
      scf.yield %sum : <?x?xf32>
    } else {
      scf.yield %z : <?x?xf32>
    }
    %d = arith.select %flag, %x, %z : <?x?xf32>
    """
    types = {"a": "<?x?xf32>", "b": "<?x3xf32>", "c": "<?x?xf32>", "d": "<?x?xf32>"}
    run = kernel("%x: <?x?xf32>, %y: <?x?xf32>, %z: <?x?xf32>, %flag: i1", body, types)
    x, z, empty = floats(2, 3), floats(4, 3), floats(0, 7)
    check(run(x, x, x, True), [2 * x, x, 2 * x, x])
    check(run(empty, empty, z, False), [empty, z, z, z])
    with pytest.raises(ValueError, match="sizes 2 and 4 differ"):
        run(x, x, z, True)
    for arguments in (x, x[:1], z), (x, x, floats(4, 2)):
        with pytest.raises(docc.ArgumentError):
            run(*arguments, False)


@pytest.mark.parametrize("dialect", ["tm_tensor", "iree_linalg_ext"])
def test_scans_sorts_scatters_and_attention(dialect):
    body = f"""
    %zero = arith.constant dense<1.0> : <3xf32>
    %sums:2 = {dialect}.scan dimension(1) inclusive(true) ins(%x : <3x?xf32>)
        outs(%x, %zero : <3x?xf32>, <3xf32>) {{
    ^bb0(%a: f32, %b: f32):
      %d = arith.subf %a, %b : f32
      {dialect}.yield %d : f32
    }} -> <3x?xf32>, <3xf32>
    %before:2 = {dialect}.scan dimension(1) inclusive(false) ins(%x : <3x?xf32>)
        outs(%x, %zero : <3x?xf32>, <3xf32>) {{
    ^bb0(%a: f32, %b: f32):
      %d = arith.addf %a, %b : f32
      {dialect}.yield %d : f32
    }} -> <3x?xf32>, <3xf32>
    %sorted:2 = {dialect}.sort dimension(1) INS outs(%keys, %x : <3x?xi32>, <3x?xf32>) {{
    ^bb0(%a: i32, %b: i32, %c: f32, %d: f32):
      %first = arith.cmpi sge, %a, %b : i32
      {dialect}.yield %first : i1
    }} -> <3x?xi32>, <3x?xf32>
    %added = {dialect}.scatter MAP unique_indices(false) ins(%x, %rows : <3x?xf32>, <3x1xi32>)
        outs(%x : <3x?xf32>) {{
    ^bb0(%new: f32, %old: f32):
      %d = arith.subf %old, %new : f32
      {dialect}.yield %d : f32
    }} -> <3x?xf32>
    %picked = iree_linalg_ext.gather dimension_map = [0] ins(%x, %rows : <3x?xf32>, <3x1xi32>)
        outs(%x : <3x?xf32>) -> <3x?xf32>
    """
    q, mask = "<2x5x4xf32>", "<2x5x5xi1>"
    if dialect == "tm_tensor":
        body = body.replace("INS", "").replace("MAP", "<dimension_map = [0]>")
        body += f"""%seen = tm_tensor.attention <scale = 0.3>
        ins(%q, %k, %q, %mask : {q}, {q}, {q}, {mask}) outs(%q : {q}) -> {q}"""
    else:
        body = body.replace("INS", "ins(%keys, %x : <3x?xi32>, <3x?xf32>)")
        places = "b, m, d", "b, k, d", "b, k, n", "", "b, m, k", "b, m, n"
        maps = ", ".join(f"affine_map<(b, m, n, d, k) -> ({each})>" for each in places)
        body = f"""{body.replace("MAP", "dimension_map = [0]")}
        %scale = arith.constant 0.3 : f32
        %seen = iree_linalg_ext.attention <indexing_maps = [{maps}]>
            ins(%q, %k, %q, %scale, %mask : {q}, {q}, {q}, f32, {mask}) outs(%q : {q}) {{
        ^bb0(%score: f32):
          iree_linalg_ext.yield %score : f32
        }} -> {q}"""
    names = "sums#0", "before#0", "sorted#1", "added", "picked"
    types = dict.fromkeys(names, "<3x?xf32>") | {"sums#1": "<3xf32>", "seen": q}
    arguments = (
        f"%x: <3x?xf32>, %keys: <3x?xi32>, %rows: <3x1xi32>, %q: {q}, %k: {q}, %mask: {mask}"
    )
    run = kernel(arguments, body, types)
    x, rows = floats(3, 21), np.array([[2], [0], [2]], np.int32)
    keys, q, k = (
        (floats(3, 21, seed=1) * 2).astype(np.int32),
        floats(2, 5, 4),
        floats(2, 5, 4, seed=1),
    )
    mask, added = np.tril(np.ones((2, 5, 5), bool)), x.copy()
    np.subtract.at(added, rows[:, 0], x)
    sums, before = np.subtract.accumulate(x, 1), 1 + x.cumsum(1) - x
    ordered = np.take_along_axis(x, np.argsort(-keys, 1, kind="stable"), 1)
    seen = softmax(np.where(mask, 0.3 * q @ k.mT, -np.inf)) @ q
    expected = sums, before, ordered, added, x[rows[:, 0]], sums[:, -1], seen
    check(run(x, keys, rows, q, k, mask), expected)
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        run(x, keys, rows + 1, q, k, mask)
