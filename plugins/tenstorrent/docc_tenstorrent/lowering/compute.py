"""The compute thread: instructions cut into stores, with the buffers that lie between them.

The vendor's compiler keeps an expression in eight registers and does not spill. It takes the
operands of some instructions only from buffers, and fuses some with nothing else.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from docc_tenstorrent.lowering.code import Code
from docc_tenstorrent.traffic import Sides

_ALONE = frozenset(["typecast", "transpose", "reduce_sum", "reduce_max"])
_FROM_BUFFERS = _ALONE | {"broadcast", "matmul"}
#: These are printed again wherever they are used.
_CHEAP = frozenset(["fill", "broadcast"])
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "matmul": "@"}
#: How many values may be live at once. The other registers are for the compiler's own copies.
_LIVE = 5


class Buffer(NamedTuple):
    sides: Sides
    dtype: str
    blocks: int


class Compute:
    def __init__(self, code: Code) -> None:
        self._code = code.instructions
        #: The buffers that only this thread uses. One is reused as soon as it is empty.
        self.buffers: dict[str, Buffer] = {}
        self._free: list[str] = []

    def store(self, root: int, target: str) -> Iterator[str]:
        """The lines that compute an instruction, and push it into a buffer."""
        stored = self._stored(root)
        stages = [n for n in sorted(stored) if self._code[n].name != "load" and n != root] + [root]
        parts = {stage: self._part(stage, stored) for stage in stages}
        last_use = {n: stage for stage in stages for n in self._inputs(parts[stage], stored, stage)}
        homes = {n: self._code[n].detail for n in stored if self._code[n].name == "load"}
        held: set[int] = set()
        for stage in stages:
            inputs = self._inputs(parts[stage], stored, stage)
            yield from (f"b{n} = {homes[n]}_buffer.wait()" for n in inputs if n not in held)
            held.update(inputs)
            home = target if stage == root else homes.setdefault(stage, self._take(stage))
            yield f"with {home}_buffer.reserve() as out:"
            yield from (f"    {line}" for line in self._expression(parts[stage], inputs))
            for n in inputs:
                if last_use[n] == stage:
                    yield f"b{n}.pop()"
                    self._free += [homes[n]] * (homes[n] in self.buffers)

    def _stored(self, root: int) -> set[int]:
        """The instructions whose values are in buffers."""
        stored: set[int] = set()
        needed = self._part(root, stored)
        for number in needed:
            name, args = self._code[number][:2]
            stored.update([number] * (name == "load" or name in _ALONE))
            stored.update(args if name in _FROM_BUFFERS else ())
        for number in needed:
            cuts = sorted(self._code[number].args, key=lambda n: len(self._part(n, stored)))
            while cuts and self._pressure(number, stored) > _LIVE:
                if self._code[largest := cuts.pop()].name not in _CHEAP:
                    stored.add(largest)
        return stored

    def _part(self, root: int, stored: set[int]) -> list[int]:
        """The instructions that one store needs, in order, down to those in buffers."""
        found, pending = {root}, list(self._code[root].args)
        while pending:
            if (number := pending.pop()) not in found:
                found.add(number)
                pending += () if number in stored else self._code[number].args
        return sorted(found)

    def _inputs(self, part: list[int], stored: set[int], stage: int) -> list[int]:
        return [n for n in part if n in stored and (n != stage or self._code[n].name == "load")]

    def _pressure(self, root: int, stored: set[int]) -> int:
        """The most values that are live at once. One from a buffer is so from its first use on."""
        own = [n for n in self._part(root, stored) if n == root or n not in stored]
        own = [n for n in own if self._code[n].name not in _CHEAP]
        live: set[int] = set()
        most = 0
        for number in reversed(own):
            live = (live - {number}) | set(self._code[number].args)
            most = max(most, len(live))
            live = {
                n
                for n in live
                if n in own
                or (n in stored and any(m < number and n in self._code[m].args for m in own))
            }
        return most

    def _expression(self, part: list[int], inputs: list[int]) -> Iterator[str]:
        texts = {number: f"b{number}" for number in inputs}
        for number in (each for each in part if each not in inputs):
            name, args, _, dtype, detail = self._code[number]
            operands = [texts[each] for each in args]
            if name == "fill":
                operands += ["out", detail]
            elif name == "typecast":
                operands.append(f"ttnn.{dtype}")
            elif detail:
                operands += [*["out"] * (name == "broadcast"), f"dims={detail}"]
            text = f"ttl.math.{name}({', '.join(operands)})"
            texts[number] = f" {_INFIX[name]} ".join(operands) if name in _INFIX else text
            if name not in _CHEAP and number != part[-1]:
                yield f"t{number} = {texts[number]}"
                texts[number] = f"t{number}"
        yield f"out.store({texts[part[-1]]})"

    def _take(self, number: int) -> str:
        wanted = Buffer(self._code[number].sides, self._code[number].dtype, 1)
        for name in self._free:
            if self.buffers[name] == wanted:
                self._free.remove(name)
                return name
        self.buffers[name := f"stage{len(self.buffers)}"] = wanted
        return name
