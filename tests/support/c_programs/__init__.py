"""Random C programs whose output no correct optimizer can change.

A program has up to three kernels of loop nests, and a `main` that calls each with several sizes
and ways of aliasing and prints a checksum after every call. Its first line may be `// flags: ...`.

Every piece of a kernel is made together with a function that bounds what it does (`safety`). Each
call is tried on those bounds first. Its sizes shrink until no signed integer can overflow and
no floating-point operation can round, and its arrays are as large as the subscripts need.
"""

import random

from .driver import plan_calls, source
from .kernels import Kernel
from .safety import Dialect


def program(seed: int) -> str:
    rng = random.Random(seed)
    dialect = Dialect(
        strict=rng.random() < 0.4,
        wraps=rng.random() < 0.2,
        unsigned_char=rng.random() < 0.1,
        puns=rng.random() < 0.1,
    )
    planned, count = [], rng.randint(1, 3)
    while len(planned) < count:
        kernel = Kernel(rng, dialect, f"k{len(planned)}")
        if calls := plan_calls(rng, kernel):
            planned.append((kernel, calls))
    return source(rng, dialect, planned)
