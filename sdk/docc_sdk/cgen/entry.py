"""The entry point for Python, which checks NumPy's arrays in C and then calls the kernel.

It gives 0, or minus the number of the check that failed, or the address of a failure's record.
"""

from __future__ import annotations

import itertools

from docc.errors import InvalidSDFGError
from docc.ir import SDFG, Container, DType
from docc.ir.sdfg import may_overlap
from docc.symbolic import Expr
from docc_sdk.cgen.expressions import ExpressionPrinter
from docc_sdk.cgen.function import signature
from docc_sdk.cgen.ownership import is_dense
from docc_sdk.cgen.spelling import Names, c_type, suffix


def stored_as(dtype: DType) -> DType:
    """The type of the NumPy arrays that hold a type."""
    return DType.UINT16 if dtype is DType.BFLOAT16 else dtype


class PythonEntry(ExpressionPrinter):
    def __init__(self, sdfg: SDFG, names: Names, written: frozenset[str]) -> None:
        super().__init__(sdfg)
        self.names = names
        # Nothing is known before it is checked, and any symbol may be huge.
        self.conditions = []
        self._arbitrary = frozenset(sdfg.symbols)
        self._written = written
        #: What each check demands, with the indices of the arguments that it is about.
        self.checks: list[tuple[str, list[int]]] = []
        #: The C types of the parameters that stand for the arguments.
        self.passed: list[str] = []
        self._parameters: list[str] = []
        self._positions = {name: index for index, name in enumerate(sdfg.arguments)}
        given = (sdfg.containers.get(name) for name in sdfg.arguments)
        self._arrays = [each for each in given if each and each.kind == "array"]

    def text(self, kernel: str, result_type: str | None) -> str:
        sdfg, line = self.sdfg, self.function.line
        arguments = [self._receive(name) for name in sdfg.arguments]
        derived = [name for name in sdfg.symbols if name not in sdfg.arguments]
        for name in derived:
            line(f"const int64_t {self.names[name]} = {self._binding(name)};")
        for array in self._arrays:
            self._check_layout(array)
        for condition in sdfg.assumptions:
            self._check(self.condition(~condition, exact=True), f"it assumes that {condition}")
        self._check_sharing()
        line("if (docc_host->check_only) return 1;")
        line("docc_status docc_state = {.serial = (int)docc_host->serial};")
        line("docc_state.team = &docc_host->team;")
        line("if (docc_thread() == docc_host->main_thread) docc_state.poll = docc_host->poll;")
        arguments += [self.names[name] for name in derived]
        arguments += ["docc_result"] * bool(result_type)
        line(f"const int docc_code = {kernel}({', '.join([*arguments, '&docc_state'])});")
        line("return docc_code ? docc_failure(docc_code, &docc_state) : 0;")
        parameters = ["docc_python *docc_host", *self._parameters]
        parameters += [f"{result_type} *docc_result"] * bool(result_type)
        head = signature("docc_once int64_t docc_enter", parameters)
        return "\n".join([f"{head} {{", *self.function.lines, "}\n"])

    def _receive(self, name: str) -> str:
        """Add the parameters for an argument, and give what the kernel is passed for it."""
        container, spelled = self.containers.get(name), self.names[name]
        dtype = container.dtype if container else DType.INT64
        if container and container.kind == "array":
            self._parameter("uintptr_t", f"docc_id_{spelled}")
            stored, rank = stored_as(dtype), len(container.shape)
            self.function.line(
                f"const docc_ndarray *{spelled} = docc_ndarray_of(docc_host, docc_id_{spelled}, "
                f"'{stored.kind}', {stored.itemsize}, {rank});"
            )
            demand = f"be an aligned {rank}-d numpy.ndarray of {stored} in native byte order"
            self._check(f"!{spelled}", f"`{name}` must {demand}", name)
            return f"({c_type(dtype)} *){spelled}->data"
        if dtype.is_complex:
            self._parameter("double", f"docc_re_{spelled}")
            self._parameter("double", f"docc_im_{spelled}")
            return f"docc_complex_{suffix(dtype.real)}(docc_re_{spelled}, docc_im_{spelled})"
        self._parameter("double" if dtype.is_float else c_type(dtype), spelled)
        return self.convert(spelled, DType.FLOAT64, dtype) if dtype.is_float else spelled

    def _parameter(self, kind: str, name: str) -> None:
        self.passed.append(kind)
        self._parameters.append(f"{kind} {name}")

    def _binding(self, name: str) -> str:
        strides = []
        for array in self._arrays:
            spelled = self.names[array.name]
            for axis, (extent, stride) in enumerate(zip(array.shape, array.strides, strict=True)):
                if extent.name == name:
                    return f"{spelled}->shape[{axis}]"
                if stride.name == name:
                    value = f"{spelled}->strides[{axis}] / {array.dtype.itemsize}"
                    strides.append((f"docc_steps({spelled}, {axis})", value))
        if not strides:
            raise InvalidSDFGError(
                f"the symbol `{name}` is neither an argument nor an extent or stride of one",
                self.sdfg.location,
            )
        return "".join(f"{test} ? {value} : " for test, value in strides[:-1]) + strides[-1][1]

    def _check_layout(self, array: Container) -> None:
        name, spelled, size = array.name, self.names[array.name], array.dtype.itemsize
        for axis, extent in enumerate(array.shape):
            self._check(
                f"{spelled}->shape[{axis}] != {self._exact(extent)}",
                f"axis {axis} of `{name}` must have the extent {extent}",
                name,
            )
        for axis, stride in enumerate(array.strides):
            self._check(
                f"{spelled}->strides[{axis}] != {self._exact(stride * size)}"
                f" && docc_steps({spelled}, {axis})",
                f"axis {axis} of `{name}` must have a stride of {stride} elements",
                name,
            )
        if name in self._written:
            self._check(f"!({spelled}->flags & 0x400)", f"`{name}` must be writable", name)
            if not is_dense(array):
                self._check(
                    f"docc_overlaps_itself({spelled}, {size})",
                    f"`{name}` is written, so its elements must not overlap",
                    name,
                )

    def _check_sharing(self) -> None:
        bounds: dict[str, str] = {}
        arrays = (each for each in self._arrays if each.name not in self.sdfg.constants)
        for pair in itertools.combinations(arrays, 2):
            names = [array.name for array in pair]
            if self._written.isdisjoint(names) or may_overlap(self.containers, *names):
                continue
            for array in pair:
                if array.name not in bounds:
                    spelled = self.names[array.name]
                    bounds[array.name] = f"docc_in_{spelled}"
                    self.function.line(
                        f"const docc_bounds docc_in_{spelled} = "
                        f"docc_bounds_of({spelled}, {array.dtype.itemsize});"
                    )
            a, b = (bounds[name] for name in names)
            demand = f"`{names[0]}` and `{names[1]}` must not share memory"
            self._check(f"{a}.low < {b}.high && {b}.low < {a}.high", demand, *names)

    def _exact(self, value: Expr) -> str:
        return self.integer(value) if value.name or value.is_constant else self.wide(value)

    def _check(self, failure: str, demand: str, *about: str) -> None:
        self.checks.append((demand, [self._positions[name] for name in about]))
        self.function.line(f"if ({failure}) return -{len(self.checks)};")
