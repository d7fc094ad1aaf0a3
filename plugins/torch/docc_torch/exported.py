"""Programs from `torch.export`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._export.utils import _check_input_constraints_for_graph
from torch.export import ExportedProgram
from torch.export._tree_utils import reorder_kwargs
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils import _pytree as pytree

from docc.errors import ArgumentError, CompileError
from docc_torch.decompositions import decompositions
from docc_torch.graphs import compile_graph
from docc_torch.nodes import example
from docc_torch.options import Options

__all__ = ["WRITTEN", "check_inputs", "compile_exported", "lowered", "user_inputs", "weights_of"]

WRITTEN = (
    OutputKind.BUFFER_MUTATION,
    OutputKind.PARAMETER_MUTATION,
    OutputKind.USER_INPUT_MUTATION,
)


def compile_exported(program: ExportedProgram, **options: Any) -> Callable[..., Any]:
    """A function that takes and gives what ``program.module()`` does, without gradients.

    The options are those of the back end of `torch.compile`. Kernels are built at the first call.
    """
    return _Compiled(program, Options.of(options))


class _Compiled:
    def __init__(self, original: ExportedProgram, options: Options) -> None:
        self._program = program = lowered(original)
        specs = program.graph_signature.input_specs
        self._weights = weights_of(program, original)
        positions = {
            spec.arg.name if spec.kind is InputKind.USER_INPUT else spec.target: position
            for position, spec in enumerate(specs)
        }
        #: The inputs that get the values of the first outputs.
        self._written = [
            positions[spec.target]
            for spec in program.graph_signature.output_specs
            if spec.kind in WRITTEN
        ]
        unchanged = set(range(len(self._weights))) - set(self._written)
        self._run = compile_graph("exported", program.graph_module, options, unchanged)
        self._form, self._result_form = program.call_spec
        self._last: object = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        inputs = [*self._weights, *self._checked(args, kwargs)]
        with torch.no_grad():
            results = self._run(*inputs)
            pairs = list(zip(self._written, results, strict=False))
            if pairs:
                results = _write_back(inputs, pairs, results[len(pairs) :])
        return pytree.tree_unflatten(results, self._result_form)

    def _checked(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The leaves of the arguments; ArgumentError unless the program was exported for them."""
        try:
            tree = args, reorder_kwargs(kwargs, self._form)
        except ValueError as error:
            raise ArgumentError(str(error)) from None
        leaves, form = pytree.tree_flatten(tree)
        if form != self._form:
            wanted, found = map(pytree.treespec_pprint, (self._form, form))
            raise ArgumentError(f"the program takes arguments of the form {wanted}, not {found}")
        facts = [(x.dtype, x.shape) if torch.is_tensor(x) else (type(x), x) for x in leaves]
        if facts != self._last:
            check_inputs(self._program, pytree.tree_flatten_with_path(tree)[0])
            self._last = facts
        return leaves


def check_inputs(program: ExportedProgram, leaves: Sequence[tuple[Any, Any]]) -> None:
    """ArgumentError unless it was exported for these values, each of which follows its key path."""
    nodes = user_inputs(program)
    try:
        _check_input_constraints_for_graph(nodes, leaves, program.range_constraints)
    except RuntimeError as error:
        raise ArgumentError(str(error)) from None
    for node, (_, value) in zip(nodes, leaves, strict=True):
        if torch.is_tensor(traced := example(node)) and value.dtype is not traced.dtype:
            raise ArgumentError(f"`{node.name}` must be of {traced.dtype}, not {value.dtype}")


def user_inputs(program: ExportedProgram) -> list[Node]:
    nodes = program.graph.find_nodes(op="placeholder")
    pairs = zip(nodes, program.graph_signature.input_specs, strict=True)
    return [node for node, spec in pairs if spec.kind is InputKind.USER_INPUT]


def _write_back(
    inputs: Sequence[Any], updates: Sequence[tuple[int, torch.Tensor]], results: Sequence[Any]
) -> list[Any]:
    """Copy new values into inputs. A result that is such a value becomes that input."""
    targets = {inputs[position].untyped_storage().data_ptr() for position, _ in updates}

    def apart(value: Any) -> Any:
        is_stale = torch.is_tensor(value) and value.untyped_storage().data_ptr() in targets
        return value.clone() if is_stale else value

    owners = {id(value): inputs[position] for position, value in updates}
    results = [owners[id(each)] if id(each) in owners else apart(each) for each in results]
    for position, value in [(position, apart(value)) for position, value in updates]:
        inputs[position].copy_(value)
    return list(results)


def lowered(program: ExportedProgram) -> ExportedProgram:
    if not isinstance(program, ExportedProgram):
        raise TypeError(f"expected an ExportedProgram, not {type(program).__name__}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # About PyTorch's own use of its pytrees.
        result: ExportedProgram = program.run_decompositions(dict(decompositions()))
    return result


def weights_of(program: ExportedProgram, original: ExportedProgram) -> list[torch.Tensor]:
    """The values of the inputs that come before the user's."""
    values = {**program.state_dict, **program.constants, **original.state_dict}
    specs = [s for s in program.graph_signature.input_specs if s.kind is not InputKind.USER_INPUT]
    for spec in specs:
        if not isinstance(values.get(spec.target or ""), torch.Tensor):
            raise CompileError(f"the program's input `{spec.arg.name}` is not a tensor")
    return [values[spec.target or ""] for spec in specs]
