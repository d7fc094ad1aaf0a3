"""Which temporaries are computed where they are read, and which loops become one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeAlias

from docc.analysis import accesses, combined, effects
from docc.ir import Body, For, Memlet, While
from docc.ir.scalars import memlets
from docc.ir.traversal import bodies, values_read
from docc.nest import LoopRole, Site
from docc.symbolic import equal
from docc_sdk.pipeline.scheduler import options
from docc_sdk.pipeline.scheduler.costs import body_cost, followers, is_short, operations
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms import (
    ContractArrays,
    Fuse,
    Inline,
    Privatize,
    PrivatizeLive,
    Refused,
    Stage,
)
from docc_sdk.transforms.editing import band, is_mapped, trips
from docc_sdk.transforms.inline import producer

#: How many more additions for each element are cheaper than a pass through memory.
_RECOMPUTED = 48
#: How many later loops are tried as partners, and the largest body that is fused or inlined.
_PARTNERS, _LARGEST_BODY = 6, 600
#: How many loops away a step looks for others, so that a long program costs no more for each.
_REACH = 32
#: A loop takes in no more once it goes through so many arrays that other code uses too.
_MOST_STREAMS = 48
_LONGEST_SHIFT = 3
#: Fusion makes nests perfect, and their new order lets more of them fuse.
_ROUNDS = 3

Visit: TypeAlias = Callable[[Plan, LoopRole], object]
#: Each proof compares all pairs of stores into one array, so a loop with so many takes in no more.
_MOST_STORES = 12


def trim(plan: Plan) -> None:
    """Do away with the temporaries that need no fusion for it."""
    for visit in (privatize, inline, stage):
        plan.top_down(visit)


def order_and_fuse(plan: Plan, ordering: Visit, fusing: Visit) -> None:
    for _ in range(_ROUNDS):
        plan.top_down(ordering)
        plan.top_down(fusing)
        if not plan.tidy():
            break
        plan.top_down(inline)


def privatize(plan: Plan, role: LoopRole) -> None:
    site = plan.nest.site(role)
    if not combined(site.loop.body).has_loops:
        return
    plan.take(Privatize(role), "gets temporaries of its own in each iteration")
    with plan.all_or_nothing() as steps:
        while not steps.ok and plan.take(PrivatizeLive(role)):
            steps.ok = plan.is_parallel(plan.nest.site(role))
    if steps.ok:
        plan.say(site, "gets its own copy of a scratch array in each iteration")


def stage(plan: Plan, role: LoopRole) -> None:
    """One temporary in place of several, before an update in place that reads neighbours."""
    site = plan.nest.site(role)
    written = effects(site.loop).writes
    first = max(plan.numbers(role[:-1]).start, role[-1] - _REACH)
    earlier = [
        s for s in plan.nest.children(role[:-1])[first : role[-1]] if s.siblings is site.siblings
    ]
    feeding = [
        each
        for each in earlier
        if effects(each.loop).reads & written
        and effects(each.loop).writes & effects(site.loop).reads
        and _is_worth_inlining(plan, each)
    ]
    if len(feeding) < 2:
        return
    count = len(plan.nest.children(role[:-1]))
    with plan.all_or_nothing() as steps:
        if plan.take(Stage(role)):
            for number in reversed(range(first, role[-1])):
                inline_one(plan, (*role[:-1], number))
            steps.ok = len(plan.nest.children(role[:-1])) < count


def inline_one(plan: Plan, role: LoopRole) -> bool:
    site = plan.nest.find(role)
    remark = "is computed where its result is read, with no temporary"
    if not (site and role[-1] in plan.numbers(role[:-1]) and _is_worth_inlining(plan, site)):
        return False
    return plan.choose(options.INLINING) != options.NEVER and plan.take(Inline(role), remark)


def inline(plan: Plan, role: LoopRole) -> None:
    while inline_one(plan, role):
        pass


def _is_worth_inlining(plan: Plan, site: Site) -> bool:
    try:
        block = producer(plan.nest, site)
    except Refused:
        return False
    name, cost = block.target.container, operations(block.value)
    arrays = [memlet for memlet in memlets(block.value) if memlet.subscripts]
    if cost > _LARGEST_BODY:
        return False
    if not arrays and cost <= 2:
        return True
    later = (k for k in plan.nest.uses(site).users(name) if k > site.position)
    reads = {(k, *read) for k in later for read in _reads((site.siblings[k],), name, ())}
    if any(is_repeated for _, _, is_repeated in reads):
        return False
    variables = {loop.variable for loop in band(site.loop)}
    large = {
        m.container
        for m in arrays
        if all(any(v in i.symbols for i in m.subscripts) for v in variables)
    }
    nests = len({k for k, _, _ in reads})
    if len(reads) > 1 and len(large) > 1 and len(reads) == nests:
        return False  # Fusion keeps one copy of the work, and reads the operands once.
    return (len(reads) - 1) * cost <= _RECOMPUTED


def _reads(body: Body, name: str, around: tuple[str | None, ...]) -> Iterator[tuple[Memlet, bool]]:
    """The reads of an array, and whether a loop reads the same element again and again."""
    for node in body:
        if name not in effects(node).reads:
            continue
        for memlet in (m for value in values_read(node) for m in memlets(value)):
            if memlet.container == name:
                used = [index.symbols.intersection(around) for index in memlet.subscripts]
                yield memlet, len(around) > sum(map(bool, used))
        loops: tuple[str | None, ...] = (None,) if isinstance(node, While) else ()
        if isinstance(node, For) and not (is_short(node) and trips(node).constant <= 1):
            loops = (node.variable,)
        for inner in bodies(node):
            yield from _reads(inner, name, around + loops)


def fuse(plan: Plan, role: LoopRole) -> None:
    while fuse_next(plan, role):
        pass
    plan.take(ContractArrays(role))


def fuse_next(plan: Plan, role: LoopRole) -> bool:
    site = plan.nest.site(role)
    first = site.loop
    sites, stop = plan.nest.children(role[:-1]), plan.numbers(role[:-1]).stop
    following = (sites[number] for number in range(role[-1] + 1, stop)[:_REACH])
    partners = list(islice((s for s in following if s.siblings is site.siblings), _PARTNERS))
    fusion = plan.choose(options.FUSION) if partners else "none"
    stores = Counter(each.container for each in accesses(first.body) if each.is_write)
    if fusion in ("cut", "none") or max(stores.values(), default=0) >= _MOST_STORES:
        return False
    if partners and _streams(plan, site) >= _MOST_STREAMS:
        return False
    for distance, other in enumerate(partners, 1):
        second = other.loop
        if not _share_data(first, second) or body_cost([first, second]) > _LARGEST_BODY:
            continue
        gap = trips(first) - trips(second)
        if (gap.is_constant and gap.constant) or not site.facts.proves(equal(gap, 0)):
            continue
        is_flat = not (combined(first.body).has_loops or combined(second.body).has_loops)
        is_parallel = plan.is_parallel(site)
        if is_parallel != plan.is_parallel(other) or not (is_parallel or is_flat):
            continue
        if is_flat and _is_scalar(first) != _is_scalar(second):
            feeds = not effects(first).writes.isdisjoint(effects(second).reads)
            if not feeds or body_cost([second if _is_scalar(first) else first]) > 16:
                continue  # One would keep the other's arithmetic out of vectors.
        line = f" on line {second.location.line}" if second.location else ""
        if plan.take(Fuse(role, distance, parallel=True), f"is fused with the loop{line}"):
            return True
    return fusion == "all" and _fuse_anyway(plan, role, partners[0])


def _streams(plan: Plan, site: Site) -> int:
    uses, containers = plan.nest.uses(site), plan.nest.containers
    shared = (name for name in effects(site.loop).containers if uses.count(name) > 1)
    return sum(bool(containers[name].shape) for name in shared)


def _fuse_anyway(plan: Plan, role: LoopRole, other: Site) -> bool:
    """Even with a shift, with other ranges, or at the cost of parallelism."""
    loops = [plan.nest.site(role).loop, other.loop]
    if not _share_data(*loops) or body_cost(loops) > _LARGEST_BODY:
        return False
    if not (trips(loops[0]) - trips(loops[1])).is_constant or is_mapped(plan.nest, role):
        return False
    return any(plan.take(Fuse(role, shift=shift)) for shift in range(_LONGEST_SHIFT + 1))


def _is_scalar(loop: For) -> bool:
    """Whether a check, or a write to a place that depends on data, keeps a loop out of vectors."""
    data = followers(loop)
    written = (
        index for each in accesses(loop.body) if each.is_write for index in each.subscripts or ()
    )
    return effects(loop).may_raise or any(not data.isdisjoint(index.symbols) for index in written)


def _share_data(first: For, second: For) -> bool:
    """Whether both loops go along one axis of one array, and not merely read the same again."""

    def moving(loop: For) -> set[tuple[str, int]]:
        return {
            (access.container, axis)
            for access in accesses(loop.body)
            for axis, index in enumerate(access.subscripts or ())
            if loop.variable in index.symbols
        }

    return not moving(first).isdisjoint(moving(second))
