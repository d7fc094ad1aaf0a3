"""Measure how the time and the memory of compiling grow with the size of a program.

    python contrib/benchmarks/scaling.py [SHAPE ...] [--statements 100 1000] [--timeout 600]

Each shape of program is generated at two sizes; a model has five nodes for each statement. Each is
compiled in a process of its own with an empty cache, after a tiny one that pays for the imports.
Time is the CPU time of that process and of its C compilers, and memory the peak of either. Each
result is compared with that of NumPy, the C compiler alone, ONNX's evaluator or PyTorch.
"""

import argparse
import json
import os
import resource
import runpy
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from random import Random

import numpy as np

#: How much faster than the size the time and the memory may grow.
ALLOWANCE = 1.5
NODES_PER_STATEMENT = 5
WARM_UP_STATEMENTS = 8


# Python. Each generator gives statements over the matrices a, b and c, the vector v and the int n.


def _factor(random):
    return round(random.uniform(0.1, 0.45), 4)


def _blend(random, x, y):
    """An expression that stays between -2 and 2, and does not magnify a rounding error."""
    p, q = _factor(random), _factor(random)
    forms = (
        f"{p} * {x} + {q} * {y}",
        f"{p} * ({x} - {y}) + {q}",
        f"{p} * abs({x}) - {q} * {y}",
        f"{x} / (2.0 + {p} * {y} * {y}) + {q}",
    )
    return random.choice(forms)


def chain(random, count):
    """Each array statement reads the one before it."""
    yield "x = a + b"
    for _ in range(count - 2):
        yield f"x = {_blend(random, 'x', random.choice('abc'))}"
    yield "return x"


def arrays(random, count):
    """Each statement makes a new array of the last one and any earlier one."""
    yield "t0 = a + b"
    for k in range(1, count - 1):
        yield f"t{k} = {_blend(random, f't{k - 1}', f't{random.randrange(k)}')}"
    yield f"return t{count - 2}"


def _array_statement(random):
    x, y, z = random.sample("abc", 3)
    p = _factor(random)
    forms = (
        f"{x}[1:-1, 1:-1] = {p} * ({y}[2:, 1:-1] + {y}[1:-1, :-2]) + 0.1",
        f"{x}[:] = {_blend(random, y, z)}",
        f"{x} -= {p} * ({x} - {y}.mean(axis=0))",
        f"v[:] = np.tanh({y} @ v) * {p}",
        f"{x}[:] = np.where({y} > 0, {p} * {y}, 0.0) + {p} * v",
    )
    return random.choice(forms)


def updates(random, count):
    """Stencils, reductions and products that update their arrays in place."""
    return (_array_statement(random) for _ in range(count))


def time_loop(random, count):
    """The same statements in one loop over time."""
    yield "for step in range(n):"
    yield from (f"    {line}" for line in updates(random, count - 1))


def nests(random, count):
    """Separate loop nests."""
    for _ in range(count // 3):
        x, y, z = random.sample("abc", 3)
        first, shift = random.choice([(0, ""), (1, " - 1")])
        yield f"for i in range({first}, a.shape[0]):"
        yield "    for j in range(a.shape[1]):"
        yield f"        {x}[i, j] = {_blend(random, f'{y}[i{shift}, j]', f'{z}[i, j]')}"


def _element_statements(random, count, elements):
    yield f"t0 = {elements[0]}"
    for k in range(1, count):
        earlier = f"t{random.randrange(max(k - 8, 0), k)}"
        value = _blend(random, f"t{k - 1}", random.choice([earlier, *elements]))
        yield f"t{k} = {value}"


def loop_body(random, count):
    """One loop nest with a long body of scalars and stores."""
    yield "for i in range(1, a.shape[0]):"
    yield "    for j in range(a.shape[1]):"
    lines = _element_statements(random, (count - 2) * 4 // 5, ["a[i, j]", "a[i - 1, j]", "b[i, j]"])
    for k, line in enumerate(lines):
        yield f"        {line}"
        if k % 4 == 3:
            yield f"        {random.choice('bc')}[i, j] += 0.01 * t{k}"


def stores(random, count):
    """One loop that fills each column of a table with a statement of its own."""
    yield f"table = np.ones((v.size, {count - 2}))"
    yield "for i in range(v.size):"
    for k in range(1, count - 2):
        value = _blend(random, f"table[i, {random.randrange(k)}]", "v[i]")
        yield f"    table[i, {k}] = {value}"
    yield "return table"


def branches(random, count):
    """Branches on data, around scalar and array statements."""
    yield "s = v[0]"
    for _ in range(count // 4):
        yield f"if s > {_factor(random)}:"
        yield f"    s = {_blend(random, 's', 'v[1]')}"
        yield f"    v[:] = {_blend(random, 'v', 's')}"
        yield "else:"
        yield f"    s = {_blend(random, 'v[2]', 's')}"
    yield "return s"


def lookups(random, count):
    """Indices that depend on data, each with its check."""
    yield "s = v[0]"
    for k in range(count // 2 - 1):
        yield f"k{k} = int(abs(s) * {random.randrange(3, 12)})"
        yield f"s = {_blend(random, 's', f'a[k{k}, {random.randrange(20)}]')}"
    yield "return s"


def scalars(random, count):
    """Straight-line arithmetic on scalars."""
    yield from _element_statements(random, count - 1, ["v[0]", "v[1]"])
    yield f"return t{count - 2}"


def python_program(shape, count, folder):
    """A function that compiles the program, and gives one that checks it."""
    import docc

    lines = ["import numpy as np", "def program(a, b, c, v, n):"]
    lines += (f"    {line}" for line in shape(Random(0), count))
    path = folder / "program.py"
    path.write_text("\n".join(lines) + "\n")
    function = runpy.run_path(str(path))["program"]

    def outputs(callee):
        data = np.random.default_rng(0)
        inputs = [*(data.random((24, 24)) for _ in "abc"), data.random(24)]
        result = callee(*inputs, 3)
        return inputs if result is None else [*inputs, result]

    return lambda: outputs(docc.native(function)), lambda: outputs(function)


# C. Each generator gives statements over the matrices a, b and c of n by n.


def c_nests(random, count):
    """Separate loop nests in one C function."""
    for _ in range(count // 3):
        x, y, z = random.sample("abc", 3)
        first, shift = random.choice([(0, ""), (1, " - 1")])
        yield f"for (int i = {first}; i < n; i++) for (int j = 0; j < n; j++)"
        yield f"    {x}[i][j] = {_blend(random, f'{y}[i{shift}][j]', f'{z}[i][j]')};"


def c_loop_body(random, count):
    """One C loop nest with a long body."""
    yield "for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) {"
    lines = _element_statements(random, (count - 2) * 4 // 5, ["a[i][j]", "a[i - 1][j]", "b[i][j]"])
    for k, line in enumerate(lines):
        yield f"    double {line};"
        if k % 4 == 3:
            yield f"    {random.choice('bc')}[i][j] += 0.01 * t{k};"
    yield "}"


C_MAIN = """
int main(void) {
    enum { N = 80 };
    static double data[3][N][N];
    double *flat = &data[0][0][0];
    for (int k = 0; k < 3 * N * N; k++) flat[k] = k * 37 % 101 / 101.0;
    program(N, data[0], data[1], data[2]);
    for (int k = 0; k < 3 * N * N; k++) printf("%.17g\\n", flat[k]);
}
"""


def c_program(shape, count, folder):
    head = "void program(int n, double a[n][n], double b[n][n], double c[n][n])"
    body = "\n".join(shape(Random(0), count)).replace("abs(", "fabs(")
    (folder / "program.c").write_text(f"#include <math.h>\n{head} {{\n{body}\n}}\n")
    (folder / "main.c").write_text(f"#include <stdio.h>\n{head};\n{C_MAIN}")
    plain = os.environ.get("CC", "cc")
    subprocess.run([plain, "-c", "main.c"], cwd=folder, check=True)

    def outputs(*compiler):
        command = [*compiler, "program.c", "main.o", "-lm", "-o", "program"]
        said = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        if "not lifted" in said.stderr:
            raise RuntimeError(said.stderr)
        return [np.array(subprocess.check_output([folder / "program"]).split(), float)]

    docc_cc = Path(sys.executable).with_name("docc-cc"), "-O2", "-march=native", "-fdocc-report"
    return lambda: outputs(*docc_cc), lambda: outputs(plain)


# ONNX. Each generator adds nodes to a graph, from an input of 16 by 32, and gives the last value.


class Graph:
    def __init__(self):
        self.nodes, self.weights = [], []
        self.data = np.random.default_rng(0)

    def node(self, kind, *inputs, **attributes):
        from onnx import helper

        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, array):
        from onnx import numpy_helper

        self.weights.append(numpy_helper.from_array(np.array(array), f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape, scale=0.3):
        return self.constant(self.data.uniform(-scale, scale, shape).astype(np.float32))

    def dense(self, x, rows, columns):
        product = self.node("MatMul", x, self.weight(rows, columns, scale=rows**-0.5))
        return self.node("Add", product, self.weight(columns))


ACTIVATIONS = ("Relu", "Tanh", "Sigmoid", "Abs")


def onnx_chain(random, count, g):
    """Elementwise operators, one after another."""
    x = "input"
    while len(g.nodes) < count:
        if random.random() < 0.3:
            x = g.node(random.choice(ACTIVATIONS), x)
        else:
            x = g.node(random.choice(["Add", "Sub", "Mul"]), x, g.weight(32, scale=0.9))
    return x


def onnx_mlp(random, count, g):
    """Residual blocks of dense layers, whose widths and activations differ."""
    x = "input"
    while len(g.nodes) < count:
        width = random.randrange(8, 200)
        hidden = g.node(random.choice(ACTIVATIONS), g.dense(x, 32, width))
        update = g.node("Mul", g.dense(hidden, width, 32), g.weight(32))
        x = g.node("LayerNormalization", g.node("Add", x, update), g.weight(32), g.weight(32))
        x = g.node("Tanh", x)
    return x


def onnx_resnet(random, count, g):
    """Residual blocks of convolutions, with a few widths."""
    x = g.node("Reshape", "input", g.constant([1, 8, 8, 8]))

    def layer(value, before, after):
        kernel = g.weight(after, before, 3, 3, scale=0.1)
        value = g.node("Conv", value, kernel, pads=[1] * 4)
        spread = g.constant(np.ones(after, np.float32))
        return g.node("BatchNormalization", value, *(g.weight(after) for _ in range(3)), spread)

    while len(g.nodes) < count:
        width = random.choice([8, 16, 24, 32])
        update = layer(g.node("Relu", layer(x, 8, width)), width, 8)
        x = g.node("Tanh", g.node("Add", x, update))
    return g.node("Reshape", x, g.constant([16, 32]))


def onnx_transformer(random, count, g):
    """Like layers of attention with two heads."""
    x = "input"
    split, joined = g.constant([16, 2, 16]), g.constant([16, 32])

    def heads(value, *order):
        return g.node("Transpose", g.node("Reshape", g.dense(value, 32, 32), split), perm=order)

    def normalized(value):
        return g.node("LayerNormalization", value, g.weight(32), g.weight(32))

    while len(g.nodes) < count:
        scores = g.node("MatMul", heads(x, 1, 0, 2), heads(x, 1, 2, 0))
        mixed = g.node("MatMul", g.node("Softmax", scores), heads(x, 1, 0, 2))
        mixed = g.node("Reshape", g.node("Transpose", mixed, perm=(1, 0, 2)), joined)
        x = normalized(g.node("Add", x, g.dense(mixed, 32, 32)))
        x = normalized(g.node("Add", x, g.dense(g.node("Relu", g.dense(x, 32, 64)), 64, 32)))
    return x


def onnx_wide(random, count, g):
    """Branches side by side, all of which are concatenated."""
    ends = []
    while len(g.nodes) < count - 1:
        hidden = g.node(random.choice(ACTIVATIONS), g.dense("input", 32, 16))
        ends.append(g.node("Softmax", g.node("Mul", hidden, g.weight(16))))
    return g.node("Concat", *ends, axis=1)


def onnx_program(shape, count, folder):
    from onnx import TensorProto, helper
    from onnx.reference import ReferenceEvaluator

    from docc_onnx import InferenceSession

    g = Graph()
    last = shape(Random(0), count * NODES_PER_STATEMENT, g)
    first = helper.make_tensor_value_info("input", TensorProto.FLOAT, [16, 32])
    result = helper.make_tensor_value_info(last, TensorProto.FLOAT, [None, None])
    graph = helper.make_graph(g.nodes, "program", [first], [result], g.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    data, feed = model.SerializeToString(), {"input": g.data.random((16, 32), np.float32)}
    return (
        lambda: InferenceSession(data).run(None, feed),
        lambda: ReferenceEvaluator(model).run(None, feed),
    )


# PyTorch. The time includes that of its own tracing.


def torch_mlp(random, count):
    """Layers that each come to about five operators."""
    from torch import nn

    for _ in range(count):
        yield nn.Linear(32, 32)
        yield random.choice([nn.ReLU, nn.Tanh, nn.Sigmoid, nn.SiLU])()
        norm = nn.LayerNorm(32)
        nn.init.uniform_(norm.weight, -0.3, 0.3)  # With ones, a rounding error would keep growing.
        nn.init.uniform_(norm.bias, -0.3, 0.3)
        yield norm


def torch_program(shape, count, folder):
    import torch

    torch.manual_seed(0)
    torch.compiler.reset()
    model = torch.nn.Sequential(*shape(Random(0), count)).requires_grad_(False)
    data, compiled = torch.rand(16, 32), torch.compile(model, backend="docc", fullgraph=True)
    return lambda: [compiled(data)], lambda: [model(data)]


# Each kind of program gives two functions: one compiles and runs it, the other is the oracle.
SHAPES = {
    shape.__name__: (kind, shape)
    for kind, shapes in [
        (python_program, [chain, arrays, updates, time_loop, nests, loop_body, stores]),
        (python_program, [branches, lookups, scalars]),
        (c_program, [c_nests, c_loop_body]),
        (onnx_program, [onnx_chain, onnx_mlp, onnx_resnet, onnx_transformer, onnx_wide]),
        (torch_program, [torch_mlp]),
    ]
    for shape in shapes
}


def _usage():
    return resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)


def measure_here(name, count, folder):
    """Seconds and MiB, each for this process and for those that it starts."""
    warnings.simplefilter("error", RuntimeWarning)  # Such as one about a failed optimization.
    kind, shape = SHAPES[name]
    for part in ("tiny", "full"):
        (folder / part).mkdir()
    kind(shape, WARM_UP_STATEMENTS, folder / "tiny")[0]()
    compiled, oracle = kind(shape, count, folder / "full")
    before, results, after = _usage(), compiled(), _usage()
    for ours, theirs in zip(results, oracle(), strict=True):
        tolerance = 1e-4 if np.asarray(theirs).dtype == np.float32 else 1e-10
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, equal_nan=False)
    seconds = [
        b.ru_utime + b.ru_stime - a.ru_utime - a.ru_stime
        for a, b in zip(before, after, strict=True)
    ]
    return {"seconds": seconds, "memory": [each.ru_maxrss / 1024 for each in after]}


def measure(name, count, timeout):
    """The figures from a fresh process, or None if it fails or takes too long."""
    with tempfile.TemporaryDirectory(prefix="docc-scaling-") as folder:
        places = {"DOCC_CACHE_DIR": f"{folder}/cache", "DOCC_STORE": f"{folder}/store.db"}
        # Idle threads spin, which would count as CPU time.
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        environment = os.environ | places | threads
        command = [sys.executable, __file__, name, "--child", str(count), folder]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, start_new_session=True
        ) as child:
            try:
                output = child.communicate(timeout=timeout)[0]
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as error:
                os.killpg(child.pid, signal.SIGKILL)
                if isinstance(error, KeyboardInterrupt):
                    raise
                return None
    return None if child.returncode else json.loads(output)


def report(name, sizes, timeout):
    """Print a shape's row, and say whether it is within the allowance."""
    small, large = (measure(name, count, timeout) for count in sizes)
    cells = [
        f"{sum(run['seconds']):7.1f} ({run['seconds'][1]:5.1f}) {max(run['memory']):6.0f}"
        if run
        else f"{'no result':>22}"
        for run in (small, large)
    ]
    ratios = []
    if small and large:
        ratios = [
            sum(large["seconds"]) / sum(small["seconds"]),
            max(large["memory"]) / max(small["memory"]),
        ]
    print(f"{name:17}{'  '.join(cells)}" + "".join(f"{r:8.1f}" for r in ratios), flush=True)
    return bool(ratios) and max(ratios) <= ALLOWANCE * sizes[1] / sizes[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"of: {', '.join(SHAPES)}")
    parser.add_argument("--statements", type=int, nargs=2, default=(100, 1000), metavar="N")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each process")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.shapes) - SHAPES.keys():
        parser.error(f"there is no shape {min(unknown)!r}")
    if min(options.statements) < WARM_UP_STATEMENTS:
        parser.error(f"a program has at least {WARM_UP_STATEMENTS} statements")
    if options.child:
        count, folder = options.child
        print(json.dumps(measure_here(options.shapes[0], int(count), Path(folder))))
        return
    sizes = options.statements
    print(
        f"{'':17}" + "  ".join(f"{f'{count} statements':>22}" for count in sizes) + "   ratios of"
    )
    print(f"{'':17}" + "  ".join(["CPU s (child)    MiB".rjust(22)] * 2) + "    time  memory")
    passed = [report(name, sizes, options.timeout) for name in options.shapes or SHAPES]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
