"""Python's statements and expressions, in the corners where a compiler may go wrong."""

import dataclasses
import linecache
import math
import runpy
from collections import namedtuple
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import docc
from support.cases import Cases
from support.control_flow import program
from support.oracle import check, compare
from support.shares import share

case = Cases()
A = np.random.default_rng(1).normal(size=12)
K = np.random.default_rng(2).integers(0, 9, 12)
Stats = namedtuple("Stats", "mean spread count", defaults=[0])


class Particle(NamedTuple):
    position: np.ndarray
    mass: float = 2.0

    @property
    def weight(self):
        return 9.81 * self.mass

    def moved(self, step):
        return self._replace(position=self.position + step)


@dataclasses.dataclass
class Model:
    rate: float
    state: np.ndarray

    def step(self):
        self.state[:] *= self.rate


class DivergedError(ArithmeticError):
    pass


@case(Particle(A, 3.0), 4)
def named_tuples(particle, n):
    for _ in range(n):
        particle = particle.moved(particle.weight)
    return particle, Stats(A.mean(), spread=n), Particle(A + 1).mass


@case(A)
def nonlocal_variables(a):
    calls, largest = 0, -math.inf

    def visit(x):
        nonlocal calls, largest
        calls += 1
        if x > largest:
            largest = x
        return peek() * x

    def peek():
        return calls

    total = calls + visit(a[0]) + calls
    for x in a:
        total += visit(x) if x > 0 else 1
    return total + sum(visit(x) for x in a), calls, largest


def _generator_of_numbers(seed):
    def draw():
        nonlocal seed
        seed = (seed * 1103515245 + 12345) % 2**31
        return seed / 2**31

    return draw


@case(5, 20)
def closures_with_state(seed, n):
    first, second = _generator_of_numbers(seed), _generator_of_numbers(1)
    return [first() - second() * first() for _ in range(n)]


@case(A)
def closures_bind_late(a):
    def scaled(x):
        return x * scale

    total = 0.0
    for scale in a:  # noqa: B007
        total += scaled(2)
    scale = 7
    return total, scaled(3)


def _bump(a):
    a[0] += 1
    return a[0]


@case(A)
def order_of_evaluation(a):
    first = a[0] + _bump(a) * a[0]
    second = (a * 1, _bump(a), a[:2], a[0])
    a[0] += _bump(a)
    a[int(_bump(a)) % 3] = a[0]
    third = [a[0], _bump(a)], {"x": a[0] * 2, "y": _bump(a)}
    fourth = a[0] < _bump(a) <= a[0]
    i = 0
    i, a[i] = 2, 5.0
    return first, second, third, fourth, (y := a[0]) + _bump(a) + y, max(a[0], _bump(a) - 9)


@case(A)
def a_chain_keeps_the_type_of_its_comparisons(a):
    return ~(-9 < a[0] < 9), (0 < a[0] < 9) + (-9 < a[1] < 9)


@case(A)
def a_copy_of_what_may_be_none(a):
    best = None
    total = 0.0
    for x in a:
        previous = best
        if best is None or x > best:
            best = x
        if previous is not None:
            total += best - previous
    return total, best


@case(A, 0)
@case(A, 5)
def loop_variables_afterwards(a, n):
    j = -1
    for j in range(n):
        j += 10
    for i in range(n):  # noqa: B007
        n = 0
    return j, i


@case(K, 3)
@case(K, 99)
def else_of_loops_and_nested_breaks(k, wanted):
    hits = 0
    for i in range(len(k)):
        j = i
        while j < len(k):
            if k[j] == wanted:
                break
            j += 2
        else:
            hits += 100
            continue
        hits += 1
        if hits % 100 > 2:
            break
    else:
        hits = -hits
    return hits, i, j


def _position(k, wanted):
    for i in range(len(k)):
        for j in range(i):
            if k[i] + k[j] == wanted:
                return i, j
            if k[j] == 8:
                break
    return None


@case(K)
def early_returns_inside_loops(k):
    total = 0
    for wanted in range(20):
        found = _position(k, wanted)
        if found is None:
            continue
        total += found[0] * 10 + found[1]
    return total, _position(k, 99)


@case(A, A * 2, 3)
@case(A, A * 2, 0)
def swapped_and_aliased_arrays(u, v, n):
    w = u
    for step in range(n):
        v[1:] = u[:-1] + w[1:]
        u, v = v, u
        if step == 1:
            w = u[::-1]
        pair = u, v
        pair[0][0] += 1
    return u, v, w


@case(A, 4)
def rotating_tuples(a, n):
    state = (0, 1, a[0])
    for _ in range(n):
        old = state
        state = (state[1], state[0] + state[1], state[2] * 2)
        a[0] += old[0]
    x, y, z = 1.0, 2.0, 3.0
    for _ in range(n):
        x, y, z = y, z, x
    return state, x, y, z


@case(A.astype(np.float32), K.astype(np.int8), 3)
@case(A.astype(np.float32), K.astype(np.int8), 0)
def types_that_change(a, k, n):
    total = a
    for _ in range(n):
        total = total * np.float64(1.1)

    if a[1] > 0:
        y = k[1]
    else:
        y = a
    return total, y * 100, n


@case(A)
def lists_and_dicts_while_compiling(a):
    first = [a[0], a[1]]
    second = first
    second += [a[2]]
    third = first + first
    first[0] = 1
    a[:] = 0
    head, *rest = third
    table = {"x": a, "n": 1}
    table.update(n=2, m=3)
    del table["m"]
    for key in ("p", "q"):
        table[key] = table["n"] * 2
    return first, second, head, rest, table


@case(A)
def a_list_that_holds_a_variable(a):
    pair = [0.0, 0.0]
    total = 0.0
    for x in a:
        old = pair
        pair = [pair[1], x]
        total += old[0] * pair[1]
    return total, pair


@case(0, 0.0)
@case(3, 2.5)
def short_circuits(n, x):
    return n and 10 // n, x or 1.5, not n, n > 0 and x > 1, (n or None) is None


@case(A, 1)
@case(A, 0)
def deleted_variables(a, n):
    x = a[0]
    if n:
        del x
    return x


@case(A, 2)
@case(A, 20)
def errors_of_the_user(a, n):
    if n > len(a):
        raise DivergedError(f"{n} steps")
    assert n < 5, "too many"
    return n


class Vector(NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)

    def __neg__(self):
        return -1 * self


@dataclasses.dataclass(frozen=True)
class Fit:
    slope: float
    steps: int = 0

    def improved(self, x):
        return Fit(steps=self.steps + 1, slope=self.slope + x)


@case(Vector(1.0, 2.0), K)
def operators_and_methods_of_records(v, k):
    fit = Fit(0.5)
    for x in k:
        v += int(x) * -v
        fit = fit.improved(x)
    return v, fit, [Fit(x / 2) for x in k]


@case(A, 0.5)
@case(A, 9.0)
def strings_and_functions_that_are_chosen(a, limit):
    status = "running"
    for x in a:
        if x > limit:
            status = "above"
            break
        status = "low" if x < 0 else status
    function = np.sin if status == "above" else np.cos
    return status, status in ("low", "running"), function(a)


@case(K.astype(np.int8), 100)
@case(K.astype(np.int8), -1)
def a_python_int_does_not_wrap(k, limit):
    x = 100
    if k[0] > limit:
        x = k[1]
    y = x + x
    return y


@case(A)
def numbers_in_a_dict(a):
    stats = {"count": 0, "total": 0.0, "seen": []}
    stats[f"limit{1:02}"] = 0.5
    same = stats
    for x in a:
        before = stats["count"]
        if x > stats["limit01"]:
            same["count"] += 1
            stats["seen"].append(before)
        stats["total"] += x
    return stats, len(stats), "count" in stats, stats.get("total"), list(stats), dict(**stats)


@case(K, "sum")
@case(K, None)
def match_on_constants(k, mode):
    total = 0
    for x in k:
        match x % 4:
            case 0 | 1 if x > 1:
                continue
            case 2:
                total += 10
            case _:
                total += 1
    match mode:
        case "sum":
            return total
        case None:
            return dataclasses.replace(Fit(1.0), steps=total)


@case.parametrize()
def test_like_python(function):
    case.check(function)


def _inverses(k):
    for x in k:
        yield 1 / int(x)


@pytest.mark.parametrize(
    ("function", "error", "line"),
    [
        (lambda k: sum(_inverses(k * 0)), ZeroDivisionError, "1 / int(x)"),
        (lambda k: [k[i + 1] for i in range(len(k))], IndexError, "k[i + 1]"),
        (lambda k: sorted(k, key=lambda x: math.isqrt(-x)), ValueError, "math.isqrt"),
        (lambda k: max(x for x in k if x > 99), ValueError, "x > 99"),
    ],
)
def test_errors_name_the_line_of_the_user(function, error, line):
    with pytest.raises(error) as caught:
        docc.native(function, target="none")(K)
    file, number, _ = str(caught.value).split(":", 2)
    assert file == __file__
    assert line in linecache.getline(file, int(number))


@pytest.mark.parametrize("seed", share(range(20), 2))
def test_random_control_flow(seed, tmp_path):
    (path := tmp_path / "program.py").write_text(program(seed))
    main, rng = runpy.run_path(str(path))["main"], np.random.default_rng(seed)
    function = docc.native(main, target="none")
    for _ in range(8):
        compare(main, function, (rng.integers(0, 9, 5), rng.integers(0, 9, 5), 3))


def test_objects_as_arguments():
    def advance(model, options):
        for _ in range(options.steps):
            model.step()
        return model.state.sum() * model.rate

    function = docc.native(advance, target="none")
    for rate, steps in ((2.0, 3), (0.5, 1)):
        ours, theirs = Model(rate, A.copy()), Model(rate, A.copy())
        options = SimpleNamespace(steps=steps)
        assert function(ours, options) == pytest.approx(advance(theirs, options))
        np.testing.assert_array_equal(ours.state, theirs.state)


def test_a_changed_namespace_or_list_is_seen():
    options, weights = SimpleNamespace(rate=2.0), [1.0, 2.0]

    def scaled(x):
        return x * options.rate + sum(weights)

    function = check(scaled, 1.0, target="none")
    options.rate = 3.0
    compare(scaled, function, (1.0,))
    weights.append(5.0)
    compare(scaled, function, (1.0,))


def test_messages_show_text_and_integers():
    def fails(a, label):
        raise DivergedError(f"{{}} {label}}} %s {len(a)} {a[99]}")

    function = docc.native(fails, target="none")
    for _ in range(2):
        with pytest.raises(DivergedError) as caught:
            function(A, '"\\ */ <error 0> {')
        place = f"{__file__}:{fails.__code__.co_firstlineno + 1}"
        assert str(caught.value) == place + ': { } "\\ */ <error: 0> { } %s 12 <a[99]>'
