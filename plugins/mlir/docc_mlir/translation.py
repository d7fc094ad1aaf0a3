"""From a function to an SDFG that takes its arguments and returns a list of its results."""

from __future__ import annotations

import re
from contextlib import suppress

from docc.errors import CompileError
from docc.ir import SDFG, DType, Scalar, cast
from docc.symbolic import all_of
from docc_mlir.builder import Again, Findings, FunctionBuilder
from docc_mlir.frames import Frame, Result
from docc_mlir.syntax import Function, Type, refusal
from docc_sdk.tensor import astype, splat


def translate(function: Function) -> SDFG:
    findings = Findings()
    while True:
        try:
            with suppress(Again):
                return _attempt(function, findings)
        except CompileError as error:
            raise refusal(function.file, error.location, error.message, error.remedy) from None


def _attempt(function: Function, findings: Findings) -> SDFG:
    name = re.sub(r"\W|^(?=\d)|^$", "_", function.name, flags=re.ASCII)
    b = FunctionBuilder(name, function.location, findings)
    pairs = enumerate(zip(function.body.arguments, function.parameters, strict=True))
    arguments = [_argument(b, f"arg{number}", each.type, dtype) for number, (each, dtype) in pairs]
    b.assume(all_of(findings.conditions))
    body, results = function.body, []
    items = Frame(b).run(body, arguments)
    for value, item, dtype in zip(body.yielded, items, function.results, strict=True):
        b.location = (body.definition(value) or body.operations[-1]).location
        result = astype(splat(item) if isinstance(item, Scalar) else item.tensor(b), dtype)
        results.append(b.stored(result, "output", range(result.ndim)))
    b.location = body.operations[-1].location
    b.outputs(results)
    return b.finish()


def _argument(b: FunctionBuilder, name: str, kind: Type, dtype: DType) -> Result:
    if kind.shape is None:
        return cast(b.argument(name, dtype)[()], kind.dtype)
    shape = [b.extent(f"{name}_dim{axis}") if n is None else n for axis, n in enumerate(kind.shape)]
    return astype(b.input(name, dtype, shape), kind.dtype)
