"""``docc.load`` and the command line for ONNX files. Only its methods import onnx."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docc.errors import CompileError
from docc.ir import SDFG
from docc_sdk.model.frontends import Example, ModelFrontend, Runner

if TYPE_CHECKING:
    from docc_onnx.importer import Importer

__all__ = ["OnnxFiles"]


class OnnxFiles(ModelFrontend):
    """``docc.load("model.onnx")``: the SDFG takes the inputs in order, and returns a list.

    `inputs` are examples by name. They are needed if the model does not declare a rank, or if its
    code depends on the values of an input, which the SDFG then does not take.
    """

    name = "onnx"

    def claims(self, path: Path) -> bool:
        return path.suffix.lower() == ".onnx"

    def load(self, path: Path, *, inputs: Mapping[str, Any] | None = None, **unknown: Any) -> SDFG:
        if unknown:
            raise CompileError(
                f"{path}: ONNX files take no option {', '.join(map(repr, unknown))}",
                remedy="Their only option is inputs.",
            )
        if inputs is not None:
            return self.example(path, inputs).sdfg
        if program := _importer(path).general():
            return program.sdfg
        raise CompileError(
            f"{path}: its code depends on shapes or values that it does not declare",
            remedy="Give examples, as in docc.load(path, inputs={'x': x}).",
        )

    def inputs(self, path: Path, first: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        from docc_onnx.examples import completed
        from docc_onnx.files import ModelFiles
        from docc_onnx.reading import Model

        return completed(Model(ModelFiles(path)).interface, first, named)

    def example(self, path: Path, inputs: Mapping[str, Any]) -> Example:
        from docc_onnx.interface import TENSOR, arguments

        importer = _importer(path)
        feed = importer.interface.checked(inputs)
        sdfg, calling = importer.preferred(feed)
        names = []
        for port, count in zip(importer.interface.outputs, calling.outputs, strict=True):
            items = (f"{port.name}_{number + 1}" for number in range(count or 0))
            names += [port.name] if count == TENSOR else list(items)
        given = tuple(arguments(feed, calling.fixed))
        return Example(sdfg, given, names, importer.labels(), calling.fixed)

    def runner(self, path: Path, target: str, *, strict: bool, recipe: Path | None) -> Runner:
        from docc_onnx.session import InferenceSession

        session = InferenceSession(path, target=target, strict=strict, recipe=recipe)
        names = [each.name for each in session.get_outputs()]
        return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def _importer(path: Path) -> Importer:
    from docc_onnx.files import ModelFiles
    from docc_onnx.importer import Importer

    return Importer(ModelFiles(path))
