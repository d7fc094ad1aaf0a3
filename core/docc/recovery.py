"""Compiling a program without the optimizations that fail on it.

One that raises is passed over on the spot. An invalid result is traced to its maker by a run that
validates after each. If the code cannot be printed or built, bisection finds which one to blame.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from attrs import evolve, frozen

from docc.errors import BuildError
from docc.failures import Failure, Optimization, Try, is_fault
from docc.session import Session
from docc.settings import FATAL, is_on

__all__ = ["Outcome", "recovering"]

T = TypeVar("T")
Permits = Callable[[Optimization], bool]

#: After so many searches, all optimizations from the last culprit on are left out.
_SEARCHES = 4


@frozen
class Outcome(Generic[T]):
    """A `result`, which lacks the optimizations in `failures`, or else the `error` that ends it."""

    session: Session
    failures: Sequence[Failure] = ()
    result: T | None = None
    error: Exception | None = None


def recovering(start: Session, work: Callable[[Session], T]) -> Outcome[T]:
    """Run `work`, a whole compilation, on sessions like `start` until it succeeds.

    Errors about the program or the machine are raised, and with ``DOCC_FATAL_FAILURES`` all are.
    """
    if is_on(FATAL):
        return Outcome(start, result=work(start))

    def run(session: Session, permits: Permits) -> Outcome[T]:
        this = session.current_try = Try(permits)
        try:
            return Outcome(session, this.failures, work(session))
        except Exception as error:
            if not is_fault(error) or isinstance(error, RecursionError):
                raise
            return Outcome(session, this.failures, error=error)

    plain, checking = start.options, evolve(start.options, verify=True)
    first = run(start, lambda _: True)
    if first.error is None:
        return first
    # This run also gets over a C compiler that was killed.
    careful = run(Session(checking, start.provided), lambda _: True)
    if careful.error is None:
        return careful
    bare = run(Session(plain, start.provided), lambda _: False)
    if bare.error is None:
        return _search(lambda each: run(Session(checking, start.provided), each), careful, bare)
    if isinstance(first.error, BuildError):
        raise first.error  # No optimization is to blame, so the toolchain may well be.
    return careful


def _search(run: Callable[[Permits], Outcome[T]], bad: Outcome[T], bare: Outcome[T]) -> Outcome[T]:
    blamed: list[Failure] = []

    def is_trusted(each: Optimization) -> bool:
        """One that has failed in two places is left out everywhere."""
        culprits = [failure.optimization for failure in blamed]
        return each not in culprits and sum(each.name == name for name, _ in culprits) < 2

    good = bare
    for _ in range(_SEARCHES):
        assert bad.session.current_try is not None
        suspects = list(filter(is_trusted, bad.session.current_try.met))
        good, low, high = bare, 0, len(suspects)
        if not suspects:
            break
        while high - low > 1:
            middle = (low + high) // 2
            outcome = run(frozenset(suspects[:middle]).__contains__)
            if outcome.error is None:
                good, low = outcome, middle
            else:
                bad, high = outcome, middle
        assert bad.error is not None
        blamed.append(Failure(suspects[low], bad.error))
        bad = run(is_trusted)
        if bad.error is None:
            return evolve(bad, failures=[*blamed, *bad.failures])
    assert bad.error is not None
    rest = Failure(Optimization("each later optimization"), bad.error)
    return evolve(good, failures=[*blamed, *good.failures, rest])
