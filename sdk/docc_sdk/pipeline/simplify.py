"""Simplification, as a pass and as a step of recipes."""

from __future__ import annotations

from attrs import evolve, frozen

from docc.ir import SDFG
from docc.nest import Nest, Transformation
from docc.session import Pass, Session
from docc_sdk.pipeline.dead import remove_dead
from docc_sdk.pipeline.folding import fold, unify_symbols
from docc_sdk.pipeline.hoisting import hoist
from docc_sdk.pipeline.scalars import localize

_ROUNDS = 3


def simplify(sdfg: SDFG, strict: bool) -> SDFG:
    for _ in range(_ROUNDS):
        folded = remove_dead(fold(sdfg, strict))
        sdfg = hoist(localize(folded))
        if sdfg.body == folded.body:
            return folded
    return remove_dead(sdfg)


@frozen
class Simplify(Pass):
    is_optional = True

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        if sdfg.functions:
            return sdfg  # Its loops are in those, which have been optimized.
        return simplify(unify_symbols(sdfg), session.options.strict)


@frozen
class Tidy(Transformation):
    """Simplify all the code again: drop decided conditions, unused data and single iterations."""

    name = "tidy"

    def check(self, nest: Nest) -> None:
        return None

    def apply(self, nest: Nest) -> Nest:
        return evolve(nest, sdfg=simplify(nest.sdfg, nest.strict))
