"""Loops, branches and calls, and that no value changes while it is still to be read."""

import numpy as np
import pytest

from docc.ir import Allocate, For
from docc.ir.traversal import walk
from support.mlir_text import check, function, generic, kernel, load
from support.models import floats
from support.shares import share

TARGETS = pytest.mark.parametrize("target", share(["auto", "none"], 2))
V = "<?xf32>"


@TARGETS
def test_loops_carry_tensors_and_scalars(target):
    body = """
    %n = tensor.dim %x, %c0 : V
    %zero = arith.constant 0.0 : f32
    %r:4 = scf.for %i = %c1 to %n step %step iter_args(%a = %x, %b = %y, %s = %zero, %t = %zero)
        -> (V, V, f32, f32) {
      %e = tensor.extract %a[%i] : V
      %sum = arith.addf %a, %b : V
      %u = arith.addf %t, %e : f32
      scf.yield %sum, %a, %u, %s : V, V, f32, f32
    }
    %last = arith.subi %n, %c1 : index
    %turned = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %x) -> V {
      %back = tensor.extract_slice %a[%last] [%n] [-1] : V to V
      %next = arith.addf %back, %y : V
      scf.yield %next : V
    }
    %grown = scf.for %i = %c0 to %step step %c1 iter_args(%a = %x) -> V {
      %next = tensor.concat dim(0) %y, %a : (V, V) -> V
      scf.yield %next : V
    }
    %limit = arith.constant 50.0 : f32
    %w:3 = scf.while (%a = %x, %k = %c0) : (V, index) -> (index, V, f32) {
      %first = tensor.extract %a[%c0] : V
      %size = math.absf %first : f32
      %more = arith.cmpf olt, %size, %limit : f32
      scf.condition(%more) %k, %a, %size : index, V, f32
    } do {
    ^bb0(%k: index, %a: V, %size: f32):
      %twice = func.call @twice(%a) : (V) -> V
      %next = arith.addi %k, %c1 : index
      scf.yield %twice, %next : V, index
    }
    %short = scf.while (%a = %x) : (V) -> V {
      %length = tensor.dim %a, %c0 : V
      %more = arith.cmpi ugt, %length, %c2 : index
      scf.condition(%more) %a : V
    } do {
    ^bb0(%a: V):
      %length = tensor.dim %a, %c0 : V
      %half = arith.divui %length, %c2 : index
      %odd = tensor.extract_slice %a[1] [%half] [2] : V to V
      scf.yield %odd : V
    }
    %case = scf.index_switch %step -> f32
    case 1 { scf.yield %limit : f32 }
    case 2 {
      %inner = scf.execute_region -> f32 { scf.yield %r#2 : f32 }
      scf.yield %inner : f32
    }
    default { scf.yield %zero : f32 }
    """.replace("V", V)
    before = f"""util.func private @sum(%a: {V}) -> {V} {{
      %r = arith.addf %a, %a : {V}
      util.return %r : {V}
    }}
    func.func private @twice(%a: {V}) -> {V} {{
      %r = util.call @sum(%a) : ({V}) -> {V}
      return %r : {V}
    }}"""
    types = dict.fromkeys(["r#0", "r#1", "turned", "grown", "w#1", "short"], V)
    types |= dict.fromkeys(["r#2", "r#3", "w#2", "case"], "f32") | {"w#0": "index"}
    run = kernel(f"%x: {V}, %y: {V}, %step: index", body, types, before=before, target=target)
    for n, step, scale in (11, 2, 1), (1, 1, 1000), (6, 3, 1):
        x, y = floats(n) * scale, floats(n, seed=1)
        a, b, s, t, turned, w, k, short = x, y, 0, 0, x, x, 0, x
        for i in range(1, n, step):
            a, b, s, t = a + b, a, t + a[i], s
        for _ in range(3):
            turned = turned[::-1] + y
        while abs(w[0]) < 50:
            w, k = 2 * w, k + 1
        while len(short) > 2:
            short = short[1::2]
        tensors = a, b, turned, np.hstack([*[y] * step, x]), w, short
        check(run(x, y, step), [*tensors, s, t, abs(w[0]), {1: 50, 2: s}.get(step, 0), k])
    with pytest.raises(ValueError, match="step"):
        run(x, y, 0)


@TARGETS
def test_an_update_does_not_show_in_older_values(target):
    body = """
    %n = tensor.dim %x, %c0 : V
    %m = arith.subi %n, %c1 : index
    %nine = arith.constant 9.0 : f32
    %a = tensor.insert %nine into %x[%c0] : V
    %lazy = arith.negf %a : V
    %b = tensor.insert %nine into %a[%c1] : V
    %old = tensor.extract %b[%c2] : V
    %c = tensor.insert %nine into %b[%c2] : V
    %front = tensor.extract_slice %c[0] [%m] [1] : V to V
    %d = tensor.insert_slice %front into %c[1] [%m] [1] : V into V
    %e = scf.for %i = %c1 to %n step %c1 iter_args(%t = %d) -> V {
      %j = arith.subi %i, %c1 : index
      %v = tensor.extract %d[%j] : V
      %u = tensor.insert %v into %t[%i] : V
      scf.yield %u : V
    }
    %f:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %e, %previous = %e) -> (V, V) {
      %u = tensor.insert %old into %t[%i] : V
      scf.yield %u, %t : V, V
    }
    %cell = tensor.from_elements %nine : <f32>
    %g:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %cell, %s = %old) -> (<f32>, f32) {
      %v = tensor.extract %t[] : <f32>
      %twice = arith.addf %v, %v : f32
      %u = tensor.insert %twice into %t[] : <f32>
      scf.yield %u, %v : <f32>, f32
    }
    """.replace("V", V)
    types = {"lazy": V, "old": "f32", "f#0": V, "f#1": V, "g#0": "<f32>", "g#1": "f32"}
    x = np.arange(7, dtype="f")
    lazy, both, one = [-9, -1, -2, -3, -4, -5, -6], [2, 2, 9, 9, 9, 3, 4], [2, 9, 9, 9, 9, 3, 4]
    check(kernel(f"%x: {V}", body, types, target=target)(x), [lazy, 2, both, one, 72, 36])
    np.testing.assert_array_equal(x, np.arange(7))


def test_tiles_are_written_in_place():
    body = """
    %r = scf.for %i = %c0 to %c4 step %c2 iter_args(%a = %z) -> <4x4xf32> {
      %row = scf.for %j = %c0 to %c4 step %c2 iter_args(%b = %a) -> <4x4xf32> {
        %left = tensor.extract_slice %x[%i, 0] [2, 4] [1, 1] : <4x4xf32> to <2x4xf32>
        %right = tensor.extract_slice %x[0, %j] [4, 2] [1, 1] : <4x4xf32> to <4x2xf32>
        %old = tensor.extract_slice %b[%i, %j] [2, 2] [1, 1] : <4x4xf32> to <2x2xf32>
        %new = linalg.matmul ins(%left, %right : <2x4xf32>, <4x2xf32>) outs(%old : <2x2xf32>)
            -> <2x2xf32>
        %c = tensor.insert_slice %new into %b[%i, %j] [2, 2] [1, 1] : <2x2xf32> into <4x4xf32>
        scf.yield %c : <4x4xf32>
      }
      scf.yield %row : <4x4xf32>
    }
    """
    parts = "%x: <4x4xf32>, %z: <4x4xf32>", body, {"r": "<4x4xf32>"}
    x, z = floats(4, 4), floats(4, 4, seed=1)
    check(kernel(*parts, target="auto")(x, z), [z + x @ x])
    sdfg = load(function(*parts))
    inner = walk([node for node in sdfg.body if isinstance(node, For)])
    assert (
        max(sdfg.containers[n.container].size.constant for n in inner if isinstance(n, Allocate))
        == 4
    )


def test_control_flow_in_the_body_of_a_generic():
    inside = """
      %i = linalg.index 0 : index
      %is_first = arith.cmpi eq, %i, %c0 : index
      %r = scf.if %is_first -> f32 {
        scf.yield %e : f32
      } else {
        %j = arith.subi %i, %c1 : index
        %start = tensor.extract %squares[%j] : V
        %sum = scf.for %k = %c0 to %i step %c1 iter_args(%s = %start) -> f32 {
          %v = tensor.extract %x[%k] : V
          %t = arith.addf %s, %v : f32
          scf.yield %t : f32
        }
        scf.yield %sum : f32
      }
      linalg.yield %r : f32
    """
    updates = """
      %t = tensor.insert %e into %x[%c0] : V
      %old = tensor.extract %t[%c1] : V
      %u = tensor.insert %e into %t[%c1] : V
      %new = tensor.extract %u[%c1] : V
      %r = arith.subf %new, %old : f32
      linalg.yield %r : f32
    """
    body = f"""
    %squares = arith.mulf %x, %x : V
    %a = {generic("i: i", {}, {"x": V}, "%e: f32", inside)}
    %b = {generic("i: i", {}, {"x": V}, "%e: f32", updates)}
    """.replace("V", V)
    x = floats(9)
    expected = np.hstack([x[0], (x * x + x.cumsum())[:-1]]), x - x[1]
    check(kernel(f"%x: {V}", body, {"a": V, "b": V}, target="auto")(x), expected)
