"""Most cases cost a build, so long lists run in part unless DOCC_TEST_ALL is set: `tox -e all`."""

import itertools
import os

IS_ALL = bool(os.environ.get("DOCC_TEST_ALL"))


def share(cases, step, first=0):
    return list(cases) if IS_ALL else list(cases)[first::step]


def in_turn(cases, alternatives):
    """Pairs: each case with the next alternative, or with all of them."""
    if IS_ALL:
        return list(itertools.product(cases, alternatives))
    return list(zip(cases, itertools.cycle(alternatives)))


def examples(usual, in_all):
    return in_all if IS_ALL else usual
