"""The text around a nest: the call of its kernel, with the nest itself as the other branch."""

from __future__ import annotations

from docc.symbolic import ZERO, Expr
from docc_c.embedding.entry import Word
from docc_c.embedding.kernels import Kernel
from docc_c.lifting.nests import Lifted

AFTER = b" } }"


def before(lifted: Lifted, kernel: Kernel, min_work: int, source: bytes) -> bytes:
    """One line of C89, so that all of the user's text stays on its lines."""
    words, array = kernel.entry.words, "docc_words"
    while array.encode() in source:  # It must hide none of the user's names.
        array += "_"
    steps = [f"{array}[{n}].{word.member} = {_value(word)}" for n, word in enumerate(words)]
    test = f"({', '.join([*steps, f'{kernel.name}({array})'])})"
    names = {
        n: i.variable.name for n, i in lifted.inputs.items() if i.variable and i.kind == "value"
    }
    if min_work and (amount := _rough(kernel.entry.work, names)):
        test = f"{amount} >= {min_work}ul && {test}"
    results = []
    for number, variable in enumerate(lifted.outputs.values(), len(words)):
        word, last = Word(variable), f"{array}[{number}]"
        result = f"{variable.name} = {'(void *)' * (word.member == 'p')}{last}.{word.member};"
        if word in words:  # Another thread may use a variable that the nest did not come to write.
            result = f"if ({last}.i != {array}[{words.index(word)}].i) {result}"
        results.append(result)
    size = max(len(words) + len(results), 1)
    return (
        f'{{ extern int {kernel.name}(void *) __attribute__((visibility("hidden")));'
        f" union {{ long i; double d; const volatile void *p; }} {array}[{size}];"
        f" if ({test}) {{ {' '.join(results)} }} else {{ "
    ).encode()


def _value(word: Word) -> str:
    name = word.variable.name
    if word.depth is None:
        return "&" * word.is_address + name
    axis = name + "[0]" * word.depth
    return f"sizeof {axis}[0] ? sizeof {axis} / sizeof {axis}[0] : 0"


def _rough(work: Expr, names: dict[str, str]) -> str:
    """The work in a few instructions, which spare small nests the call. It may be wrong."""
    terms = [f"{work.constant % 2**64}ul"]
    for monomial, scale in work.terms:
        factors = [f"{scale % 2**64}ul"]
        for atom in monomial:
            if atom.kind == "symbol":
                factors.append(f"(unsigned long){names[atom.text]}" if atom.text in names else "")
            elif atom.kind == "max" and len(atom.args) == 2 and ZERO in atom.args:
                factors.append(_rough(atom.args[0] + atom.args[1], names))
            else:
                return ""
        if not all(factors):
            return ""
        terms.append(" * ".join(factors))
    return f"({' + '.join(terms)})"
