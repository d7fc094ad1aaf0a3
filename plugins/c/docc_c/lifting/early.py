"""The integers and pointers that are read from memory once, before a region's loops."""

from __future__ import annotations

from collections.abc import Iterable

from docc.symbolic import TRUE, ZERO, Cond
from docc_c.lifting.memory import Access, Memory, description, plain
from docc_c.lifting.values import Base, Index, Place


def early_loads(memory: Memory) -> list[Place]:
    """Their order. Each can be made once the assumptions about the earlier ones hold.

    One that the region itself might not make, or that it may change, is added to the unsafe.
    """
    done: list[Place] = []
    inputs = {name: given for given, name in memory.inputs.items()}

    def has_base(base: Base) -> bool:
        return base.kind != "loaded" or base.source in done

    def has_symbols(names: Iterable[str]) -> bool:
        return all(
            each.place in done
            if each.kind == "load"
            else all(has_base(place.base) for place in (each.place, each.other) if place)
            for each in map(inputs.__getitem__, names)
        )

    def reach(access: Access) -> Cond | None:
        place = access.place
        if place.base.kind == "object" and all(map(_is_inside, place.indices)):
            return TRUE
        others = (each for each in memory.accesses if _holder(each.place) == _holder(place))
        for each in (access, *others):
            found = memory.ranges.attained(ZERO, True, each.context)
            if found and has_symbols(found[1].symbols):
                return found[1]
        return None

    for access in memory.early:
        place = plain(access.place)
        if place in done or memory.arrays[place.pattern].is_written:
            continue
        if has_base(place.base) and has_symbols(place.offset.symbols):
            if (condition := reach(access)) is not None:
                memory.builder.assume(condition)
                done.append(place)
    wanted = [plain(access.place) for access in memory.early]
    wanted += (each.place for each in memory.inputs if each.kind == "load" and each.place)
    memory.unsafe.update(description(place) for place in wanted if place not in done)
    return done


def _is_inside(step: Index) -> bool:
    return step.extent is not None and ((step.index >= 0) & (step.index < step.extent)) is TRUE


def _holder(place: Place) -> tuple[object, ...]:
    """The same for all members of one struct."""
    last = max((n for n, step in enumerate(place.path) if isinstance(step, Index)), default=-1)
    return place.base, *plain(place).path[: last + 1]
