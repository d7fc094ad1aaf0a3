"""What IREE does for docc: it parses a file, and lowers the torch dialect to linalg on tensors."""

from __future__ import annotations

import re
import resource
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from iree.compiler import ir
from iree.compiler.tools.binaries import find_tool

from docc.errors import CompileError, Location
from docc_mlir.attributes import value_of
from docc_mlir.syntax import refusal, together

_FROM_ONNX = "torch-onnx-to-torch-backend-pipeline"
_FROM_PYTORCH = "torchdynamo-export-to-torch-backend-pipeline"
_TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"
#: The other way to linalg, which takes IREE's own globals and some more operators.
_TO_IREE = "torch-to-iree{emit-async-entry-points=false}"
_OLD_OPSET = "If the model's opset is old, import it with `iree-import-onnx --opset-version 17`."
_BYTECODE = b"ML\xefR"
_PLACE = re.compile(r'"([^"]*)":(\d+):(\d+)')
_ESCAPE = re.compile(rb"\\(?:([0-9A-F]{2})|(.))")
_LONGEST_MESSAGE = 300
#: Some of IREE's rewrites never end. It gets so many bytes, and so many for each that it reads.
_MEMORY, _MEMORY_PER_BYTE = 1 << 30, 16


def parse(path: Path) -> Any:
    """The verified module in a file."""
    try:
        with path.open("rb") as stream:
            is_bytecode = stream.read(len(_BYTECODE)) == _BYTECODE
    except OSError as error:
        raise CompileError(f"{path}: cannot be read: {error.strerror}") from None
    # MLIR's reader of bytecode trusts its input, and a damaged file can crash it.
    return _parsed(path, _optimized(path, "") if is_bytecode else None)


def lowered(path: Path, module: Any) -> Any:
    """A module with no torch dialect left in it."""
    dialects = set()

    def note(operation: Any) -> Any:
        name = operation.name
        if name == "torch.operator":
            name = value_of(operation.attributes["name"])
        dialects.add(name.partition(".")[0])
        if name == "func.func" and "!torch." in str(operation.attributes["function_type"]):
            dialects.add("torch")
        return ir.WalkResult.ADVANCE

    module.operation.walk(note)
    if dialects.isdisjoint(["torch", "onnx"]):
        return module
    is_onnx = "onnx" in dialects
    usual = f"{_FROM_ONNX if is_onnx else _FROM_PYTORCH},{_TO_LINALG}"
    try:
        return _parsed(path, _optimized(path, usual, _OLD_OPSET if is_onnx else ""))
    except CompileError:
        with suppress(CompileError):
            return _parsed(path, _optimized(path, f"{_FROM_ONNX}," * is_onnx + _TO_IREE))
        raise


def located(location: Any) -> Location | None:
    """The first place that a location names, from its text: the bindings abort on odd names."""
    found = _PLACE.search(str(location))
    if found is None:
        return None
    name = _ESCAPE.sub(lambda m: bytes.fromhex(m[1].decode()) if m[1] else m[2], found[1].encode())
    return Location(name.decode(errors="replace"), int(found[2]), int(found[3]))


def _parsed(path: Path, data: bytes | None) -> Any:
    context = ir.Context()
    context.enable_multithreading(False)
    try:
        if data is None:
            return ir.Module.parseFile(str(path), context)
        return ir.Module.parse(data, context)
    except ir.MLIRError as error:
        found = [(located(each.location), each.message) for each in error.error_diagnostics]
    except UnicodeError:
        found = []
    found = found or [(None, "this is not MLIR")]
    raise together([refusal(str(path), place, _brief(message)) for place, message in found])


def _optimized(path: Path, passes: str, remedy: str = "") -> bytes:
    """Bytecode from ``iree-opt``, in a process of its own, which may crash."""
    file = f"./{path}" if str(path).startswith(("-", "@")) else str(path)
    options = [f"--pass-pipeline=builtin.module({passes})", "--mlir-disable-threading"]
    command = [find_tool("iree-opt"), file, *options, "--emit-bytecode"]
    limit = _MEMORY + _MEMORY_PER_BYTE * path.stat().st_size
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        with suppress(OSError, AttributeError):  # It has ended already, or this is not Linux.
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (limit, limit))
        output, complaints = process.communicate()
    if not process.returncode:
        return output
    subject = "IREE cannot lower this to linalg" if passes else "the bytecode is damaged"
    pattern = r"^(?:(\S.*?):(\d+):(\d+): |\S.*?: )?error: (.*)"
    errors = []
    for name, line, column, message in dict.fromkeys(
        re.findall(pattern, complaints.decode(errors="replace"), re.MULTILINE)
    ):
        place = Location(name, int(line), int(column)) if line and int(line) else None
        errors.append(refusal(str(path), place, f"{subject}: {_brief(message)}", remedy))
    ending = f"{subject}: iree-opt crashed or ran out of memory (status {process.returncode})"
    raise together(errors or [refusal(str(path), None, ending, remedy)])


def _brief(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}..."
