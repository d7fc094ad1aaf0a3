"""What would give another answer than Python's is refused, at its place."""

import numpy as np
import pytest

import docc

A = np.arange(5.0)
COUNT = 0


def second_use_of_an_iterator(a):
    pairs = zip(a, a, strict=True)
    return sum(x for x, _ in pairs) + sum(y for _, y in pairs)


def generator_in_a_loop(a):
    squares = (x * x for x in a)
    for i in range(len(a)):
        a[i] = sum(squares)


def write_to_an_array_in_a_list(a):
    history = []
    for _ in range(len(a)):
        a += 1
        history.append(a)
    return history


def write_to_a_swapped_array_in_a_list(a):
    history, b = [], a.copy()
    for _ in range(len(a)):
        b[:] = a + 1
        a, b = b, a
        history.append(a[1:])
    return history


def write_to_an_item(a):
    rows = [np.zeros(3)] * len(a)
    rows[0][0] = 1
    return rows


def rows_that_are_one_list(a):
    rows = [[0.0] * len(a)] * len(a)
    rows[0][0] = 1
    return rows


def change_of_a_list_in_a_list(a):
    rows = []
    for x in a:
        row = [x]
        rows.append(row)
        row[0] = 1
    return rows


def list_with_two_names(a):
    kept = [x for x in a if x > 0]
    other = kept
    for x in a:
        if x > 9:
            other = []
    other.append(1.0)
    return kept


def list_that_grows_under_enumerate(a):
    items = list(a)
    for i, x in enumerate(items):
        if i < 2:
            items.append(x)
    return items


def items_of_two_types(a):
    items = []
    for x in a:
        items.append(x)
        items.append((x, x))
    return items


def assignment_to_a_global(a):
    global COUNT  # noqa: PLW0603
    COUNT = len(a)


def change_of_a_default(a, seen=[]):  # noqa: B006
    seen.append(1)


def recursion(a):
    return recursion(a[1:]) if a[0] > 0 else 0


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (second_use_of_an_iterator, "second use of an iterator"),
        (generator_in_a_loop, "second use of an iterator"),
        (write_to_an_array_in_a_list, "write to an array that is in a list"),
        (write_to_a_swapped_array_in_a_list, "write to an array that is in a list"),
        (write_to_an_item, "write to an array that is in a list"),
        (rows_that_are_one_list, "list that"),
        (change_of_a_list_in_a_list, "is an item of a list"),
        (list_with_two_names, "got another name"),
        (list_that_grows_under_enumerate, "while an iterator is over it"),
        (items_of_two_types, "cannot hold both"),
        (assignment_to_a_global, "assignment to a global"),
        (change_of_a_default, "comes from outside"),
        (recursion, "recursion"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_refused(function, text):
    with pytest.raises(docc.CompileError, match=text) as caught:
        docc.native(function, target="none").compile(A)
    assert caught.value.location.file == __file__


def test_a_subclass_of_a_number_is_refused_as_an_argument_and_from_outside():
    class Angle(float):
        def __mul__(self, factor):
            return float(self) * factor % 360

    turn = Angle(200)
    for function in lambda k, angle: angle * k, lambda k, _: turn * k:
        with pytest.raises(docc.CompileError, match="is a Angle; make it a plain float"):
            docc.native(function, target="none")(2.0, turn)


def test_all_refusals_come_together_with_carets():
    def function(a):
        text = input("file")
        for i in range(40):
            for j in range(40):
                for k in range(40):
                    a[i + j + k] = hash(a) + len(text)
        try:
            a[0] = 1
        finally:
            a[1] = 1
        return sum(id(x) for x in a)

    with pytest.raises(docc.CompileError) as caught:
        docc.native(function, target="none")(A)
    marked = []
    for error in (caught.value, *caught.value.others):
        line, carets = error.location.excerpt().splitlines()
        marked.append(line[carets.index("^") : len(carets)])
    assert marked == ["input", "hash", "try", "id"]
