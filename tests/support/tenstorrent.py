"""Running programs wholly on Tenstorrent's simulator, and random fused expressions for that."""

import os
import random
import warnings
from contextlib import contextmanager

import numpy as np

import docc
from docc_tenstorrent import HostWarning, recording
from support.calls import function_of
from support.oracle import compare

SIM = "tenstorrent-sim"
#: Under `tox -e tenstorrent`, the vendor's compiler gets each operation too.
IS_COMPILING = bool(os.environ.get("DOCC_TENSTORRENT_CHECK"))


@contextmanager
def on_device():
    """No loop may stay on the host, and the traffic must be what the model says."""
    with warnings.catch_warnings(), recording() as record:
        warnings.simplefilter("error", HostWarning)
        yield record
    assert record.runs
    for run in record.runs:
        assert run.counted == run.predicted
        assert run.is_compiled == IS_COMPILING


def check_on_device(function, *args, recipe=None):
    with on_device() as record:
        compare(function, docc.native(function, target=SIM, recipe=recipe), args)
    return record


_SIZES = [1, 2, 7, 31, 33, 45, 63, 65, 70, 97, 130]
_UNARY = [
    "np.tanh({})",
    "np.sin({})",
    "np.cos({})",
    "np.arctan({})",
    "np.abs({})",
    "(-{})",
    "np.maximum({}, 0)",
    "np.clip({}, -0.5, 1.5)",
    "np.exp(-np.abs({}))",
    "np.expm1(np.tanh({}))",
    "np.sqrt(np.abs({}) + 0.5)",
    "np.log(np.abs({}) + 0.5)",
    "(1 / (1 + np.exp(-{})))",
    "({} ** 2)",
    "({} * scale)",
    "({} - 0.3)",
]
_BINARY = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / (np.abs({}) + 1))",
    "np.maximum({}, {})",
    "np.minimum({}, {})",
]
#: Of positive numbers. Padding with zeros would make each infinite or NaN.
_OF_POSITIVE = ["np.log({})", "(1 / {})", "({0} / {0})"]
_EXACT = ["np.floor({})", "np.ceil({})", "np.trunc({})", "np.sign({})"]


class _Drawing:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.values = {"scale": self.random.uniform(0.5, 2)}
        self.has_specials = seed % 4 == 3

    def leaf(self, shape):
        choice, name = self.random.random(), f"x{len(self.values)}"
        is_turned = len(shape) > 1 and self.random.random() < 0.25
        own = (*shape[:-2], shape[-1], shape[-2]) if is_turned else shape
        array = self.values[name] = self.numbers.standard_normal(own, np.float32)
        text = f"np.swapaxes({name}, -1, -2)" if is_turned else name
        if choice < 0.2:
            array[...] = np.abs(array) + 0.5
            return self.random.choice(_OF_POSITIVE).format(text)
        if self.has_specials and array.size > 50 and choice < 0.7:
            # The last element is the one that the padding repeats.
            array.flat[self.random.choice([-1, 0])] = self.random.choice([np.nan, np.inf, -np.inf])
        return self.random.choice(_EXACT).format(text) if choice > 0.92 else text

    def value(self, shape, depth):
        pick, choice = self.random.choice, self.random.random()
        if depth == 0:
            return self.leaf(shape)
        if choice < 0.25:
            return pick(_UNARY).format(self.value(shape, depth - 1))
        if choice < 0.4 and len(shape) < 3:
            axis = self.random.randint(0, len(shape))
            inner = self.value((*shape[:axis], pick(_SIZES), *shape[axis:]), depth - 1)
            return f"np.{pick(['sum', 'mean', 'max', 'min'])}({inner}, axis={axis})"
        if choice < 0.52 and len(shape) > 1:
            length, stack = pick(_SIZES), pick([(), shape[:-2]])
            left = self.value((*shape[:-1], length), depth - 1)
            right = self.value((*stack, length, shape[-1]), depth // 2)
            return f"({left} @ {right} / {length**0.5:.2f})"
        other = tuple(pick([n, n, 1]) for n in shape)[pick([0, 0, len(shape) - 1]) :]
        operands = [self.value(shape, depth - 1), self.value(other, self.random.randrange(depth))]
        return pick(_BINARY).format(*self.random.sample(operands, 2))


def random_expression(seed):
    """A function and its arguments. No size is a multiple of 32."""
    drawing = _Drawing(seed)
    pick = drawing.random.choice
    shape = (*pick([(), (), (), (2,), (3,)]), pick(_SIZES[2:]), pick(_SIZES[2:]))
    text = drawing.value(shape[pick([0, 0, 0, 0, -1]) :], pick([2, 3, 3, 4]))
    return function_of(f"return {text}", drawing.values)


def random_updates(seed):
    """A function that updates views of its arguments in turn, by loops too, and its arguments.

    All values are small whole numbers, so any order of a sum gives the same result.
    """
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    values = {name: numbers.integers(-2, 3, (35, 35)).astype(np.float32) for name in "abc"}
    if seed % 3 == 0:
        values["c"] = values["a"].T
    names, lines = [*values], []

    def array():
        return rng.choice(names) + rng.choice(["", "", ".T", "[::-1]"])

    def value():
        forms = ["{} - {}", "np.maximum({}, {})", "{} + {}.sum(0)", "{} - {}.max()", "{} @ {}"]
        forms += ["{} + {}[3]", "{} * {}.min(1, keepdims=True)", "{} + {}[1, 2]"]
        return f"np.clip({rng.choice(forms).format(array(), array())}, -3, 3)"

    def element():
        return f"{rng.choice(names)}[{rng.choice(['i, j', 'j, i', 'i - 1, j', 'i, 0', '2, j'])}]"

    for number in range(rng.randint(3, 6)):
        target, nest = (
            rng.choice(names),
            "for i in range(1, 35):\n    for j in range(35):\n        ",
        )
        forms = [
            f"t{number} = {value()}",
            f"{target}[:] = {value()}",
            f"{target} -= {value()}",
            f"{target}[1:, ::2] = {array()}[:-1, ::2] + 1",
            f"{target}[4] = {array()}.max(0)",
            f"{nest}{target}[i, j] = np.minimum({element()}, {element()})",
            f"{nest}s = {element()} + 1\n        {target}[i, j] = s\n        b[i, j] -= s",
            f"for _ in range(2):\n    {target}[:] = {value()}",
        ]
        lines.append(rng.choice([forms[0], *forms]))
        names += [f"t{number}"] * (lines[-1] is forms[0])
    return function_of("\n".join([*lines, f"return {value()}"]), values)
