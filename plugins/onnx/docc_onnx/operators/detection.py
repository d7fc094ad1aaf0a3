"""The operators of object detection: pools over regions, and non-maximum suppression."""

from __future__ import annotations

from functools import partial, reduce

from docc.errors import CompileError
from docc.ir import Break, DType, Scalar, const, op, symbolic
from docc.symbolic import ZERO, Expr, expr, maximum, minimum
from docc_onnx.operators.checks import chosen, given, in_range, only, positive, shaped
from docc_onnx.operators.operands import checked_shape
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.precision import widened
from docc_sdk.model.resampling import as_float, clamped, narrowed, place
from docc_sdk.model.windows import channels_last
from docc_sdk.tensor import Tensor, astype, compress, coordinate, elementwise, narrow, pick, splat
from docc_sdk.tensor.sorting import argsort
from docc_sdk.tensor.speculation import LARGEST_EXTENT

#: A bin of RoiAlign may have so many samples along an axis.
_MOST_SAMPLES = 1 << 16


@operator("RoiAlign")
def roi_align(node: Node) -> Tensor:
    b, attributes = node.b, node.attributes
    image = _image(node)
    boxes = widened(shaped(node, node[1], "rois", None, 4))
    owners = shaped(node, node[2], "batch_indices", boxes.shape[0])
    takes_max = chosen(node, "mode", {"avg": False, "max": True})
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0}
    shift = chosen(node, "coordinate_transformation_mode", shifts, "output_half_pixel")
    bins = positive(node, "output_height"), positive(node, "output_width")
    shape, kind = checked_shape(b, (boxes.shape[0], image.shape[1], *map(expr, bins))), image.dtype
    result = b.copy(splat(const(0, kind), shape), "pooled", channels_last(4))
    combine = partial(op, "max" if takes_max else "add")
    with b.loop("region", 0, shape[0]) as region:
        owner = in_range(node, owners.at(region), image.shape[0], "a batch index")
        starts, widths, counts = [], [], []
        for column, number in zip((1, 0), bins, strict=True):
            start, end = (
                b.hold(boxes.at(region, column + k) * attributes["spatial_scale"] - shift)
                for k in (0, 2)
            )
            starts.append(start)
            widths.append(b.hold((end - start if shift else op("max", end - start, 1)) / number))
            counts.append(_samples(node, widths[-1]))
        share = b.hold(1 / as_float(maximum(counts[0] * counts[1], 1), kind), "share")
        with b.nest(shape[2:]) as cell, b.nest(tuple(counts)) as sample:
            axes = zip(starts, widths, cell, sample, counts, image.shape[2:], strict=True)
            rows, columns = (
                _neighbours(
                    b,
                    start
                    + as_float(i, kind) * width
                    + (as_float(k, kind) + 0.5) * width / as_float(count, kind),
                    extent,
                )
                for start, width, i, k, count, extent in axes
            )
            with b.loop("channel", 0, shape[1]) as channel:
                terms = (
                    u * v * image.at(owner, channel, y, x) for y, u in rows for x, v in columns
                )
                found, target = (
                    b.hold(reduce(combine, terms)),
                    result.memlet(region, channel, *cell),
                )
                if takes_max:
                    is_first = symbolic(sample[0] + sample[1] <= 0)
                    b.assign(target, op("select", is_first, found, combine(target, found)))
                else:
                    b.assign(target, target + found * share)
    return astype(result, node[0].dtype)


def _image(node: Node) -> Tensor:
    image = widened(shaped(node, node[0], "X", None, None, None, None))
    has_pixels = (image.shape[2] > 0) & (image.shape[3] > 0)
    node.b.require(has_pixels, "ValueError", "the image has no pixels")
    return node.b.arranged(image, channels_last(4))


def _samples(node: Node, width: Scalar) -> Expr:
    if (ratio := node.attributes["sampling_ratio"]) > 0:
        return expr(ratio)
    count = node.b.integer(op("max", narrowed(op("ceil", width), DType.INT32), 0), "samples")
    node.b.require(count <= _MOST_SAMPLES, "ValueError", "a region is far too large")
    return count


def _neighbours(b: ModelBuilder, position: Scalar, extent: Expr) -> list[tuple[Expr, Scalar]]:
    """Two indices and their weights, which are 0 if the position is over a pixel outside."""
    position = b.hold(position, "position")
    is_outside = op("lt", position, -1) | op("gt", position, as_float(extent, position.dtype))
    left = b.hold(op("floor", position))
    weights = enumerate([1 - (position - left), position - left])
    is_edge = op("lt", position, 0) | op("ge", position, as_float(extent - 1, position.dtype))
    return [
        (
            place(b, clamped(left + step, extent)),
            b.hold(op("select", is_outside, 0, op("select", is_edge, 1 - step, weight)), "weight"),
        )
        for step, weight in weights
    ]


@operator("MaxRoiPool")
def max_roi_pool(node: Node) -> Tensor:
    b, bins, image = node.b, node.attributes["pooled_shape"], _image(node)
    if len(bins) != 2 or min(bins) < 1:
        raise CompileError("pooled_shape must hold two positive numbers")
    boxes = widened(shaped(node, node[1], "rois", None, 5))
    shape = checked_shape(b, (boxes.shape[0], image.shape[1], *map(expr, bins)))
    result = b.allocate(shape, image.dtype, "pooled", channels_last(4))
    with b.loop("region", 0, shape[0]) as region, b.nest(shape[2:]) as cell:
        number = narrowed(op("trunc", boxes.at(region, 0)), DType.INT64)
        owner, spans = in_range(node, number, image.shape[0], "a batch index"), []
        for column, i, count, extent in zip((2, 1), cell, bins, image.shape[2:], strict=True):
            corners = (
                boxes.at(region, column + k) * node.attributes["spatial_scale"] for k in (0, 2)
            )
            start, end = (b.hold(op("trunc", x + op("copysign", 0.5, x))) for x in corners)
            width = b.hold(op("max", end - start + 1, 1) / count)
            low = op("floor", as_float(i, image.dtype) * width)
            high = op("ceil", as_float(i + 1, image.dtype) * width)
            spans.append([place(b, clamped(start + x, extent + 1)) for x in (low, high)])
        is_empty = symbolic((spans[0][1] <= spans[0][0]) | (spans[1][1] <= spans[1][0]))
        line = pick(pick(pick(result, 3, cell[1]), 2, cell[0]), 0, region)
        first = op("select", is_empty, 0, const(-float("inf"), image.dtype))
        b.fill(line, splat(first, line.shape))
        with b.loop("y", *spans[0]) as y, b.loop("x", *spans[1]) as x, b.nest(line.shape) as (c,):
            b.assign(line.memlet(c), op("max", line.at(c), image.at(owner, c, y, x)))
    return astype(result, node[0].dtype)


@operator("NonMaxSuppression")
def non_max_suppression(node: Node) -> Tensor:
    b = node.b
    boxes = _corners(node, shaped(node, node[0], "boxes", None, None, 4))
    scores = b.stored(shaped(node, node[1], "scores", boxes.shape[0], None, boxes.shape[1]))
    most, overlap, least = (
        b.hold(only(node, value, what), what) if (value := given(node, position)) else None
        for position, what in enumerate(["max_output_boxes", "iou_threshold", "score_threshold"], 2)
    )
    overlap = overlap or const(0, scores.dtype)
    is_valid = b.condition(op("ge", overlap, 0) & op("le", overlap, 1))
    b.require(is_valid, "ValueError", "iou_threshold must be between 0 and 1")
    limit = minimum(maximum(b.integer(most), 0), boxes.shape[1]) if most else ZERO
    limit = b.named(symbolic(limit), "limit", (0, LARGEST_EXTENT))
    result = b.allocate((scores.shape[0] * scores.shape[1] * limit, 3), DType.INT64, "selected")
    filled = b.variable("filled", const(0, DType.INT64))
    with b.nest(scores.shape[:2]) as (image, label):
        row, own = pick(pick(scores, 0, image), 0, label), pick(boxes, 0, image)
        numbers = coordinate(row.shape, 0)
        if least:
            passes = elementwise(b, lambda x: op("gt", x, least), DType.BOOL, row)
            row, numbers = compress(b, passes, row, numbers)
        order = argsort(b, elementwise(b, Scalar.__neg__, row.dtype, row), 0)
        first = b.named(filled, "first", (0, LARGEST_EXTENT))
        with b.loop("rank", 0, row.shape[0]) as rank:
            end = b.named(filled, "end", (0, LARGEST_EXTENT))
            with b.when(end - first >= limit):
                b.append(Break())
            box = place(b, numbers.at(place(b, order.at(rank))))
            is_covered = b.variable("is_covered", const(False, DType.BOOL))
            with b.loop("kept", first, end) as kept:
                pair = pick(own, 0, box), pick(own, 0, place(b, result.at(kept, 2)))
                b.assign(is_covered, is_covered | _overlaps(b, *pair, overlap))
            with b.when(~b.condition(is_covered)):
                for column, entry in enumerate((image, label, box)):
                    b.assign(result.memlet(end, column), symbolic(entry))
                b.assign(filled, filled + 1)
    return narrow(result, 0, ZERO, b.named(filled, "count", (0, LARGEST_EXTENT)))


def _corners(node: Node, boxes: Tensor) -> Tensor:
    """The two least coordinates of each box, and then the two greatest."""
    b, is_centred = node.b, chosen(node, "center_point_box", {0: False, 1: True})
    result = b.allocate(boxes.shape, boxes.dtype, "corners")
    with b.nest(boxes.shape[:2]) as index:
        for axis in 0, 1:
            x, y = (b.hold(boxes.at(*index, axis + k)) for k in (0, 2))
            ends = (x - y / 2, x + y / 2) if is_centred else (op("min", x, y), op("max", x, y))
            for k, end in zip((0, 2), ends, strict=True):
                b.assign(result.memlet(*index, axis + k), end)
    return result


def _overlaps(b: ModelBuilder, first: Tensor, second: Tensor, threshold: Scalar) -> Scalar:
    width, height = (
        b.hold(op("min", first.at(k + 2), second.at(k + 2)) - op("max", first.at(k), second.at(k)))
        for k in (0, 1)
    )
    areas = [(box.at(2) - box.at(0)) * (box.at(3) - box.at(1)) for box in (first, second)]
    common = b.hold(width * height, "common")
    share = common / (areas[0] + areas[1] - common)
    return op("gt", width, 0) & op("gt", height, 0) & op("gt", share, threshold)
