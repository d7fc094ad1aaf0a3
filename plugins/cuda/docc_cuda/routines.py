"""The library nodes that run on the GPU as they are: products through cuBLAS, and scans."""

from __future__ import annotations

from collections.abc import Sequence

from docc.ir import SDFG, Container, DType, Library, Memlet
from docc.session import Session
from docc.symbolic import ONE, ZERO, Expr, product
from docc_cuda.host import CudaHost
from docc_cuda.layout import THREADS
from docc_cuda.libraries import uses_cublas
from docc_sdk.cgen import c_type, is_dense
from docc_sdk.cgen.operands import Operand, matrices

_GEMM_TYPES = (DType.FLOAT32, DType.FLOAT64, DType.COMPLEX64, DType.COMPLEX128)
#: A product that is known to have at most so many multiplications is not worth a call.
_FEW_PRODUCTS = 1 << 15


def has_routine(node: Library, sdfg: SDFG, session: Session) -> bool:
    if node.kind == "scan":
        element = node.outputs[0]
        is_affine = _step(sdfg.containers[element.container], element, node.indices[0][0])
        is_half = element.dtype.is_float and element.dtype.bits == 16
        return is_affine is not None and not is_half
    if node.kind != "matmul" or session.options.strict or len(node.inputs) != 2:
        return False
    count = product(extent for _, extent in node.indices)
    is_small = count.is_constant and count.constant <= _FEW_PRODUCTS
    if node.outputs[0].dtype not in _GEMM_TYPES or is_small:
        return False
    layouts = (_matrix(node, sdfg.containers[m.container], m, axes) for m, axes in matrices(node))
    return all(layouts) and uses_cublas()


def call(host: CudaHost, node: Library) -> None:
    (_scan if node.kind == "scan" else _gemm)(host, node)


def _scan(host: CudaHost, node: Library) -> None:
    (element,), ((index, count),) = node.outputs, node.indices
    device, kind = host.device, c_type(element.dtype)
    combiner = device.combiner(str(dict(node.attributes)["operator"]), element.dtype)
    names = [f"docc_{name}" for name in ("data", "stride", "count", "piece", "totals")]
    types = (f"{kind} *", "int64_t ", "int64_t ", "int64_t ", f"{kind} *")
    parameters = [each + name for each, name in zip(types, names, strict=True)]
    kernels = (
        device.add(
            "scan", str(THREADS), parameters, [f"    {helper}({', '.join(names)}, {combiner});"]
        )
        for helper in ("docc_scan_pieces", "docc_add_totals")
    )
    entries = ", ".join(f"DOCC_KERNEL({name})" for name in kernels)
    host.line(f"static docc_entry docc_entries[] = {{{entries}}};")
    step = _step(host.containers[element.container], element, index)
    assert step is not None
    line = f"{_first(host, node, element)}, {host.integer(step)}, {host.integer(count)}"
    host.check(f"docc_scan(docc_entries, {line}, {element.dtype.itemsize})")


def _gemm(host: CudaHost, node: Library) -> None:
    """cuBLAS takes matrices by columns, so a result in rows is the transposed product's."""
    found = []
    for memlet, axes in matrices(node):
        matrix = _matrix(node, host.containers[memlet.container], memlet, axes)
        assert matrix is not None
        found.append((_first(host, node, memlet), *matrix))
    rows, columns, depth = (host.integer(extent) for _, extent in node.indices)
    if is_flipped := found[2][1]:
        rows, columns, found = columns, rows, [found[1], found[0], found[2]]
    a, b, c = (
        f"(docc_operand){{{first}, {int(in_rows != is_flipped)}, {host.integer(leading)}}}"
        for first, in_rows, leading in found
    )
    number = _GEMM_TYPES.index(node.outputs[0].dtype)
    beta = int(bool(dict(node.attributes).get("accumulate")))
    parts = ",\n            ".join([f"{number}, {rows}, {columns}, {depth}", a, b, f"{beta}, {c}"])
    host.check(f"docc_gemm({parts})")


def _matrix(
    node: Library, array: Container, memlet: Memlet, axes: Sequence[int]
) -> tuple[bool, Expr] | None:
    """Whether a block of a dense array lies in rows, and their distance or that of its columns."""
    names = [name for name, _ in node.indices]
    moving = [
        (names.index(name), index.coefficient(name), axis)
        for axis, index in enumerate(memlet.subscripts)
        for name in index.symbols.intersection(names)
    ]
    along = {number: axis for number, step, axis in moving if step is ONE}
    if len(moving) != 2 or along.keys() != set(axes) or len({*along.values()}) != 2:
        return None
    down, across = (array.strides[along[number]] for number in axes)
    # An axis of one element may have any stride.
    if not is_dense(array) or any(array.shape[axis] is ONE for axis in along.values()):
        return None
    return (True, down) if across is ONE else (False, across) if down is ONE else None


def _step(array: Container, element: Memlet, index: str) -> Expr | None:
    return array.offset(element.subscripts).coefficient(index)


def _first(host: CudaHost, node: Library, memlet: Memlet) -> str:
    offset = Operand(node, memlet, host.containers).origin()
    shift = "" if offset is ZERO else f" + ({host.integer(offset)})"
    return host.device_pointer(memlet.container) + shift
