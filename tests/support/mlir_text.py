"""Short ways to write and run MLIR in tests. ``<2x?xf32>`` stands for ``tensor<2x?xf32>``."""

import re
import tempfile
from pathlib import Path

import numpy as np

import docc
from support.models import assert_close

_TENSOR = re.compile(r"(?<![\w>])<((?:[\d?]+x)*(?:b?f\d+|u?i\d+|index))>")


def load(text, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.mlir")
        path.write_text(_TENSOR.sub(r"tensor<\1>", text))
        return docc.load(path, **options)


def function(arguments, body, results, before=""):
    """`results` maps the names of the returned values to their types."""
    names, types = ", ".join(f"%{name}" for name in results), ", ".join(results.values())
    numbers = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(5))
    head = f"{before}\nfunc.func @main({arguments}) -> ({types}) {{\n{numbers}"
    return f"{head}{body}\nreturn {names} : {types}\n}}"


def kernel(*parts, target="none", **named):
    return docc.compile(load(function(*parts, **named)), target)


def generic(maps, ins, outs, arguments, body):
    """`maps` is like ``"i, k: i, k; i"``; `ins` and `outs` map names to types."""
    loops, _, places = maps.partition(":")
    written = ", ".join(f"affine_map<({loops}) -> ({each})>" for each in places.split(";"))
    kept = re.findall(r"\w+", places.split(";")[-1])
    kinds = ['"parallel"' if x in kept else '"reduction"' for x in re.findall(r"\w+", loops)]
    lists = "".join(
        f" {word}({', '.join(f'%{name}' for name in group)} : {', '.join(group.values())})"
        for word, group in (("ins", ins), ("outs", outs))
        if group
    )
    head = f"linalg.generic {{indexing_maps = [{written}], iterator_types = [{', '.join(kinds)}]}}"
    return f"{head}{lists} {{\n^bb0({arguments}):\n{body}\n}} -> ({', '.join(outs.values())})"


def check(results, expected, tolerance=2e-5):
    for number, (actual, wanted) in enumerate(zip(results, map(np.asarray, expected), strict=True)):
        if wanted.dtype.name == "bfloat16" and actual.dtype == np.uint16:
            actual = actual.view(wanted.dtype)
        try:
            if actual.dtype.kind in "biu":
                assert actual.shape == wanted.shape
                np.testing.assert_array_equal(actual, wanted)
            else:
                assert_close(actual.astype(float), wanted.astype(float), tolerance)
        except AssertionError as error:
            raise AssertionError(f"result {number}: {error}") from None


def remarks(compiled):
    return [each.message for each in compiled.report.remarks]
