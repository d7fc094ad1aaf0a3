"""Attention with an online softmax: the scores of one block of keys are all that is ever stored."""

from __future__ import annotations

import math

from attrs import evolve, frozen

from docc.analysis import combined
from docc.ir import Block, Container, Library, Memlet, Scalar, const, op, symbolic
from docc.symbolic import ONE, Expr, expr, symbol
from docc_sdk.model.kinds import SOFTMAX, Contraction, Indices, at, weight
from docc_sdk.pipeline.models.flow import Flow, Reader, count, decoded
from docc_sdk.pipeline.models.products import Product
from docc_sdk.pipeline.models.tiles import Chunk, Tiler
from docc_sdk.tensor.nodes import scalar
from docc_sdk.transforms.editing import replace_memlets

_MOST_QUERIES, _KEYS, _WIDEST_VALUES = 132, 128, 512


@frozen
class Attention:
    """Scores, any elementwise work on them, their softmax, and its product with the values."""

    scores: Product
    mixing: Product
    positions: list[int]
    #: Whether a row of only -inf gives zeros, and whether every row of NaN does.
    is_safe: bool
    drops_nan: bool

    @classmethod
    def at(cls, flow: Flow, position: int) -> Attention | None:
        scores = Product.at(flow, position)
        if scores is None:
            return None
        first, chain = scores.parts, scores.positions
        if not _is_in_order(flow, first.result, (*first.batch, *first.rows, first.column)):
            return None
        made = _in_place(flow, scores.reader) if scores.reader else first.result
        place = made and flow.successor(chain[-1], made)
        if not place or not isinstance(softmax := flow.body[place], Library):
            return None
        if softmax.kind != SOFTMAX.name or softmax.indices[-1][1] is not first.column[1]:
            return None
        if not all(
            _is_in_order(flow, m, softmax.indices) for m in (*softmax.inputs, *softmax.outputs)
        ):
            return None
        chain.append(place)
        made = softmax.outputs[0]
        cleaner = flow.reader(place, made)
        if cleaner and _drops_nan(cleaner) and (made := _in_place(flow, cleaner)):
            chain.append(cleaner.position)
        elif cleaner:
            return None
        place = flow.successor(chain[-1], made)
        mixing = Product.at(flow, place) if place else None
        if mixing is None or not _follows(flow, first, mixing.parts, made):
            return None
        chain += mixing.positions
        is_safe = bool(dict(softmax.attributes).get("safe"))
        return cls(scores, mixing, chain, is_safe, bool(cleaner)) if flow.can_merge(chain) else None

    @property
    def description(self) -> str:
        return "attention runs with an online softmax, and stores no matrix of scores"

    def emit(self, tiler: Tiler) -> None:
        b, parts = tiler.b, self.mixing.parts
        (column, length), dtype, rows = parts.column, parts.result.dtype, count(parts.rows)
        keys, width = parts.depth[0][1], tiler.width(length, dtype)
        most = min(rows.constant, _MOST_QUERIES) if rows.is_constant else _MOST_QUERIES
        padded = -(-length.constant // width) * width
        narrow = tiler.width(keys, dtype)
        block = -(-_KEYS // narrow) * narrow
        with tiler.tasks(count(parts.batch), rows, expr(1), most) as chunk:
            tops, totals = (b.temporary(name, dtype, [most]) for name in ("tops", "totals"))
            sums = b.temporary("sums", dtype, [most, padded])
            scores = b.temporary("scores", dtype, [most, block])
            with b.loop("i", 0, chunk.rows) as i:
                b.assign(tops[i], -math.inf)
                b.assign(totals[i], 0)
                with tiler.lanes(expr(padded)) as j:
                    b.assign(sums[i, j], 0)
            with b.loop("block", 0, (keys + block - 1) // block) as number:
                start, present = number * block, tiler.columns(keys, number, block)
                self._score(tiler, chunk, scores, start, present, narrow)
                with b.loop("i", 0, chunk.rows) as i:
                    factor = self._weigh(
                        tiler, chunk, scores, i, start, present, tops[i], totals[i]
                    )
                    with tiler.lanes(expr(padded)) as j:
                        b.assign(sums[i, j], sums[i, j] * factor)
                self._mix(tiler, chunk, scores, sums, start, present, width)
            with b.loop("i", 0, chunk.rows) as i:
                is_void = symbolic(keys <= 0)
                if self.is_safe or self.drops_nan:
                    is_void |= op("eq", totals[i], 0)
                if self.drops_nan:
                    is_void |= op("isnan", totals[i])
                void, scale = scalar(b, "is_void", is_void), scalar(b, "scale", 1 / totals[i])
                values = decoded(chunk.group, parts.batch) | decoded(chunk.first + i, parts.rows)
                with tiler.lanes(length) as j:
                    element = op("select", void, 0, sums[i, j] * scale)
                    self.mixing.deliver(tiler, values | {column: j}, element)

    def _score(
        self, tiler: Tiler, chunk: Chunk, scores: Container, start: Expr, present: Expr, width: int
    ) -> None:
        b, parts = tiler.b, self.scores.parts
        batch, column, row = decoded(chunk.group, parts.batch), parts.column[0], b.fresh("row")
        with b.loop("panel", 0, (present + width - 1) // width) as panel:
            indices = ((row, chunk.rows),), (column, tiler.columns(present, panel, width))
            place = panel * width + symbol(column)
            left = at(parts.left, batch | decoded(chunk.first + symbol(row), parts.rows))
            right = at(parts.right, batch | {column: start + place})
            tile = Contraction((), *indices, parts.depth, left, right, scores[symbol(row), place])
            tiler.multiply(tile, width, scores.shape[0].constant)

    def _weigh(
        self,
        tiler: Tiler,
        chunk: Chunk,
        scores: Container,
        i: Expr,
        start: Expr,
        present: Expr,
        last_top: Memlet,
        total: Memlet,
    ) -> Scalar:
        """Turn a row of scores into weights, and give the factor for what was summed before."""
        b, parts, reader = tiler.b, self.scores.parts, self.scores.reader
        top = scalar(b, "top", last_top)
        with tiler.lanes(present, (top, "keep_max")) as j:
            score = b.temporary("score", top.dtype)[()]
            if reader:
                target = _store(reader).target
                body = replace_memlets(reader.body, lambda each: score if each == target else each)
                values = decoded(chunk.group, parts.batch) | decoded(chunk.first + i, parts.rows)
                redirected = evolve(self.scores, reader=evolve(reader, body=body))
                redirected.deliver(tiler, values | {parts.column[0]: start + j}, scores[i, j])
                b.assign(scores[i, j], score)
            else:
                b.assign(score, scores[i, j])
            b.assign(top, op("keep_max", top, score))
        base = scalar(b, "base", op("select", op("eq", top, -math.inf), 0, top))
        factor = scalar(b, "factor", const(0, top.dtype))
        with b.when(start > 0):
            b.assign(factor, op("exp", last_top - base))
        added = scalar(b, "added", const(0, top.dtype))
        with tiler.lanes(present, (added, "add")) as j:
            share = scalar(b, "weight", weight(scores[i, j] - base))
            b.assign(scores[i, j], share)
            b.assign(added, added + share)
        b.assign(last_top, top)
        b.assign(total, total * factor + added)
        return factor

    def _mix(
        self,
        tiler: Tiler,
        chunk: Chunk,
        weights: Container,
        sums: Container,
        start: Expr,
        present: Expr,
        width: int,
    ) -> None:
        b, parts = tiler.b, self.mixing.parts
        (column, length), key, row = parts.column, parts.depth[0][0], b.fresh("row")
        with b.loop("panel", 0, sums.shape[1] // width) as panel:
            indices = ((row, chunk.rows),), (column, tiler.columns(length, panel, width))
            place = panel * width + symbol(column)
            moved = {column: place, key: start + symbol(key)}
            right = at(parts.right, decoded(chunk.group, parts.batch) | moved)
            operands = weights[symbol(row), symbol(key)], right, sums[symbol(row), place]
            tile = Contraction((), *indices, ((key, present),), *operands)
            tiler.multiply(tile, width, sums.shape[0].constant, accumulate=1)


def _is_in_order(flow: Flow, memlet: Memlet, indices: Indices) -> bool:
    return flow.traversal(memlet, indices) == tuple(each for each in indices if each[1] is not ONE)


def _store(reader: Reader) -> Block:
    local = combined(reader.body).declares
    return next(n for n in reader.body if isinstance(n, Block) and n.target.container not in local)


def _in_place(flow: Flow, reader: Reader) -> Memlet | None:
    """What a reader writes, if that is an array of the same type and layout as the one it reads."""
    target = _store(reader).target
    is_like = target.dtype is next(iter(reader.reads)).dtype
    return target if is_like and _is_in_order(flow, target, reader.indices) else None


def _drops_nan(reader: Reader) -> bool:
    x = next(iter(reader.reads))
    return len(reader.body) == 1 and _store(reader).value == op("select", op("isnan", x), 0, x)


def _follows(flow: Flow, first: Contraction, second: Contraction, weights: Memlet) -> bool:
    """Whether a product sums whole rows of the weights, in the same groups as the first made."""
    root, width = flow.address(weights)[0], second.column[1]
    return (
        flow.address(second.left)[0] == root != flow.address(second.right)[0]
        and [extent for _, extent in second.depth] == [first.column[1]]
        and (count(first.batch), count(first.rows)) == (count(second.batch), count(second.rows))
        and _is_in_order(flow, second.left, (*second.batch, *second.rows, *second.depth))
        and width.is_constant
        and 0 < width.constant <= _WIDEST_VALUES
    )
