"""Random graphs of everyday operators, in which each node reads the results of earlier ones."""

import math
from functools import partial

import numpy as np
from hypothesis import strategies as st

from support.onnx_operators import Graph, ints, numbers

_UNARY = "Relu Sigmoid Tanh Neg Abs Erf Softplus HardSwish LeakyRelu Gelu Identity".split()
_WIDTHS = [1, 2, 3, 4, 8, 12, 16, 20, 33]
_LARGEST = 20_000


class Drawing:
    """A graph with the shape of each float value. Only the first axis of the input may be open.

    A shape has None for that extent, so the steps leave it alone or treat it as a size at run time.
    """

    def __init__(self, random):
        self.random, self.graph = random, Graph(20)
        shape = [random.choice(_WIDTHS[:7]) for _ in range(random.choice([1, 2, 2, 3, 3, 3]))]
        batch, is_open = random.randint(1, 3), random.random() < 0.5
        self.source = self.graph.input(numbers(batch, *shape), ["n" if is_open else batch, *shape])
        self.values = {self.source: (None if is_open else batch, *shape)}
        self.changes = [{self.source: numbers(n, *shape)} for n in (1, 5) if is_open]

    def add(self, kind, *inputs, **attributes):
        return self.graph.node(kind, *inputs, hidden=True, **attributes)

    def weights(self, *shape, scale=1.0):
        """A constant, or now and then another input."""
        array = numbers(*shape, seed=self.random.randrange(100)) * np.float32(scale)
        return self.graph.input(array) if self.random.random() < 0.2 else array

    def axis(self, shape):
        """One whose length is known, or None."""
        axes = [axis for axis, extent in enumerate(shape) if extent]
        return self.random.choice(axes) if axes else None

    def step(self):
        names = list(self.values)
        x = names[-1] if self.random.random() < 0.7 else self.random.choice(names)
        if made := self.random.choice(_STEPS)(self, x, self.values[x]):
            name, shape = made
            if math.prod(extent or 5 for extent in shape) <= _LARGEST:
                self.values[name] = tuple(shape)


def _replaced(shape, axis, *extents):
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def _unary(d, x, shape):
    return d.add(d.random.choice(_UNARY), x), shape


def _binary(d, x, shape):
    def fits(other):
        pairs = zip(other[::-1], shape[::-1])
        return len(other) <= len(shape) and all(n in (1, m) for n, m in pairs)

    own = [n if n and d.random.random() < 0.6 else 1 for n in shape[d.random.randint(0, 1) :]]
    earlier = d.random.choice([name for name, other in d.values.items() if fits(other)])
    pair = [x, earlier if d.random.random() < 0.6 else d.weights(*own)]
    d.random.shuffle(pair)
    kind = d.random.choice(["Add", "Add", "Sub", "Mul", "Max", "Where"])
    if kind == "Where":
        return d.add(kind, numbers(*own, dtype=bool), *pair), shape
    return d.add(kind, *pair), shape


def _product(d, x, shape):
    if len(shape) < 2 or not shape[-1]:
        return None
    depth, width = shape[-1], d.random.choice(_WIDTHS)
    weights = partial(d.weights, scale=depth**-0.5)
    if len(shape) == 2 and d.random.random() < 0.6:
        result = d.add("Gemm", x, weights(width, depth), weights(width), transB=1, alpha=0.5)
    else:
        result = d.add("MatMul", x, weights(depth, width))
    return result, (*shape[:-1], width)


def _attention(d, x, shape):
    if len(shape) < 2 or not shape[-1]:
        return None
    key, value = (d.random.choice([n for n, s in d.values.items() if s == shape]) for _ in "kv")
    axes = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    scores = d.add("MatMul", d.add("Tanh", x), d.add("Transpose", key, perm=axes))
    scores = d.add("Div", scores, np.float32(shape[-1] ** 0.5))
    if shape[-2] and d.random.random() < 0.5:
        scores = d.add("Where", np.tri(shape[-2], dtype=bool), scores, np.float32(-np.inf))
    weights = d.add("Softmax", scores)
    if d.random.random() < 0.2:
        d.values[weights] = (*shape[:-1], shape[-2])
    return d.add("MatMul", weights, value), shape


def _window(d, space):
    kernel = [min(d.random.choice([1, 2, 3, 3, 3]), n + 2) for n in space]
    strides = [d.random.choice([1, 1, 2]) for _ in space]
    before, after = (
        [int(k > n or (k > 1 and d.random.random() < 0.7)) for k, n in zip(kernel, space)]
        for _ in range(2)
    )
    counts = [
        (n + p + q - k) // s + 1 for n, p, q, k, s in zip(space, before, after, kernel, strides)
    ]
    return {"kernel_shape": kernel, "strides": strides, "pads": before + after}, counts


def _convolution(d, x, shape):
    if len(shape) not in (3, 4) or not all(shape[1:]):
        return None
    groups = d.random.choice([1, 1, 1, shape[1], math.gcd(shape[1], 2)])
    outputs = groups * d.random.choice(_WIDTHS if groups < 3 else [1, 1, 2])
    window, counts = _window(d, shape[2:])
    taps = shape[1] // groups, *window["kernel_shape"]
    weight = d.weights(outputs, *taps, scale=math.prod(taps) ** -0.5)
    bias = d.weights(outputs) if d.random.random() < 0.7 else None
    return d.add("Conv", x, weight, bias, group=groups, **window), (shape[0], outputs, *counts)


def _spread(d, x, shape):
    if len(shape) != 4 or not all(shape[1:]):
        return None
    weight = d.weights(shape[1], 3, 3, 2, scale=shape[1] ** -0.5)
    result = d.add("ConvTranspose", x, weight, strides=[2, 1], pads=[1, 0, 0, 0])
    return result, (shape[0], 3, 2 * shape[2], shape[3] + 1)


def _pool(d, x, shape):
    if len(shape) not in (3, 4) or not all(shape[1:]):
        return None
    window, counts = _window(d, shape[2:])
    return d.add(d.random.choice(["MaxPool", "AveragePool"]), x, **window), (*shape[:2], *counts)


def _reduction(d, x, shape):
    axes = d.random.sample(range(len(shape)), d.random.randint(1, min(2, len(shape))))
    keep = len(axes) == len(shape) or d.random.random() < 0.7
    kind = d.random.choice(["Mean", "Mean", "Max", "L2", "LogSumExp"])
    result = d.add(f"Reduce{kind}", x, ints(*axes), keepdims=int(keep))
    return result, [1 if a in axes else n for a, n in enumerate(shape) if keep or a not in axes]


def _norm(d, x, shape):
    kind = d.random.choice(["Softmax", "LogSoftmax", "Layer", "Layer", "Batch", "CumSum"])
    if kind == "Layer" and shape[-1]:
        vectors = d.weights(shape[-1]), d.weights(shape[-1])
        return d.add("LayerNormalization", x, *vectors, epsilon=0.1), shape
    if kind == "Batch" and len(shape) > 1 and shape[1]:
        vectors = [*(d.weights(shape[1]) for _ in range(3)), numbers(shape[1]) ** 2 + 1]
        return d.add("BatchNormalization", x, *vectors), shape
    axis = d.random.randrange(len(shape))
    if kind == "CumSum":
        return d.add(kind, x, np.int64(axis), reverse=d.random.randint(0, 1)), shape
    return (d.add(kind, x, axis=axis), shape) if kind.endswith("max") else None


def _transpose(d, x, shape):
    axes = d.random.sample(range(len(shape)), len(shape))
    return d.add("Transpose", x, perm=axes), [shape[axis] for axis in axes]


def _reshape(d, x, shape):
    axis = d.random.randrange(len(shape))
    if axis + 1 < len(shape) and all(shape[axis : axis + 2]) and d.random.random() < 0.5:
        goal = (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])
    elif shape[axis] and len(shape) < 5:
        part = math.gcd(shape[axis], d.random.choice([2, 3, 4]))
        goal = _replaced(shape, axis, shape[axis] // part, part)
    else:
        return None
    if goal.count(None) > 1:
        return None
    return d.add("Reshape", x, ints(*(extent or -1 for extent in goal))), goal


def _move(d, x, shape):
    if (axis := d.axis(shape)) is None:
        return None
    n, kind = shape[axis], d.random.choice(["Slice", "Concat", "Pad", "Gather", "Tile", "Split"])
    if kind == "Slice":
        start, step = d.random.randrange(n), d.random.choice([1, 1, 2, -1])
        stop = n if step > 0 else -n - 1
        result, n = (
            d.add(kind, x, *map(ints, (start, stop, axis, step))),
            len(range(n)[start::step]),
        )
    elif kind == "Concat":
        rest = _replaced(shape, axis)
        others = [
            name
            for name, other in d.values.items()
            if len(other) == len(shape) and other[axis] and _replaced(other, axis) == rest
        ]
        other = d.random.choice(others)
        result, n = d.add(kind, x, other, axis=axis), n + d.values[other][axis]
    elif kind == "Pad":
        mode = d.random.choice(["constant", "edge", "reflect"] if n > 2 else ["constant"])
        result, n = d.add(kind, x, ints(2, 1), None, ints(axis), mode=mode), n + 3
    elif kind == "Gather":
        places = ints(*(d.random.randrange(-n, n) for _ in range(3)))
        result, n = d.add(kind, x, d.graph.input(places), axis=axis), 3
    elif kind == "Tile":
        result, n = d.add(kind, x, ints(*_replaced([1] * len(shape), axis, 2))), 2 * n
    elif n % 2 == 0:
        result, n = d.add("Mul", *d.add(kind, x, axis=axis, num_outputs=2, results=2)), n // 2
    else:
        return None
    return result, _replaced(shape, axis, n)


_STEPS = [
    *[_unary, _binary, _binary, _product, _convolution, _move] * 2,
    *(_attention, _spread, _pool, _reduction, _norm, _norm, _transpose, _reshape, _reshape),
]


def draw(random):
    """A graph, and changes to its inputs with which it runs too."""
    d = Drawing(random)
    count = random.randint(4, 12)
    while len(d.values) <= count:
        d.step()
    *others, last = list(d.values)[1:]
    for name in [*random.sample(others, random.randint(0, 2)), last]:
        d.graph.outputs[name] = name
    return d.graph, d.changes


graphs = st.randoms(use_true_random=True).map(draw)
