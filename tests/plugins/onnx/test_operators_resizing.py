"""Resize, the samplers and the operators of detection, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

import docc
from support.onnx_operators import Graph, ints, numbers, reference
from support.shares import share

TRANSFORMS = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric".split()
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def floats(*values):
    return np.array(values, np.float32)


def image(g, height=7, width=10, dtype=np.float32):
    return g.input(numbers(2, 3, height, width, dtype=dtype), ["n", 3, "h", "w"])


@pytest.mark.parametrize("transform", share(TRANSFORMS, 5))
def test_resize_with_open_extents(transform):
    g = Graph(19)
    x, options = image(g), {"coordinate_transformation_mode": transform}
    for rounding in ROUNDINGS:
        g.Resize(x, None, floats(1, 1, 2, 0.7), nearest_mode=rounding, **options)
        g.Resize(x, None, None, ints(1, 13), axes=[2, 3], nearest_mode=rounding, **options)
    for mode, excludes in ("linear", 0), ("cubic", 0), ("cubic", 1):
        g.Resize(x, None, floats(1, 1, 1.5, 0.6), mode=mode, exclude_outside=excludes, **options)
    g.Resize(x, None, None, ints(1, 13), axes=[2, 3], mode="linear", **options)
    g.check({x: numbers(1, 3, 12, 5)}, {x: numbers(3, 3, 2, 31)}, compiles_once=True)


def test_resize_with_sizes_and_regions_from_data():
    g = Graph(18)
    x, sizes, scales = image(g), g.input(ints(3, 4)), g.input(floats(1, 1, 0.5, 2.25))
    region = g.input(floats(0.1, -0.2, 0.8, 1.3))
    g.Resize(x, None, scales, mode="linear")
    g.Resize(x, None, None, sizes, axes=[2, 3], mode="linear", antialias=1)
    g.Resize(x, None, None, sizes, axes=[2, 3], mode="cubic", antialias=1, exclude_outside=1)
    g.Resize(x, None, None, sizes, axes=[2, 3], keep_aspect_ratio_policy="not_smaller")
    crops = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    g.Resize(x, region, None, sizes, axes=[2, 3], mode="linear", **crops)
    session = g.check({sizes: ints(9, 2), scales: floats(1, 1, 3, 0.4)})
    for change in (
        {sizes: ints(-1, 4)},
        {scales: floats(1, 1, np.nan, 1)},
        {sizes: ints(2**40, 2**40)},
    ):
        with pytest.raises(ValueError, match="Resize"):
            session.run(None, g.feed | change)


@pytest.mark.parametrize("opset", share([9, 11, 7, 10], 3))
def test_older_resizing(opset):
    g = Graph(opset)
    x, pixels = image(g), image(g, dtype=np.uint8)
    scales = [1.0, 1.0, 2.0, 1.5 if opset < 10 else 0.6]
    for value, mode in (x, "nearest"), (x, "linear"), (pixels, "nearest"):
        if opset < 9:
            g.Upsample(value, scales=scales, mode=mode)
        elif opset < 11:
            g.node("Resize" if opset == 10 else "Upsample", value, floats(*scales), mode=mode)
        else:
            g.Resize(value, floats(), floats(*scales), mode=mode)
            g.Resize(value, floats(), floats(), ints(2, 3, 4, 15), mode=mode)
    g.check()


def test_interpolated_integers_round_and_saturate():
    g = Graph(19)
    x = g.input(np.array([[[[0, 255, 255, 0, 7, 90]]]], np.uint8))
    g.Resize(x, None, floats(1, 1, 1, 2.5), mode="cubic")
    g.check(oracle=reference)


@pytest.mark.parametrize(
    ("opset", "space"), share([(16, (5, 6)), (20, (3, 4, 5)), (22, (1, 4))], 2)
)
def test_grid_sample(opset, space):
    g, rank = Graph(opset), len(space)
    x = g.input(numbers(2, 3, *space), ["n", 3, *"dhw"[-rank:]])
    grid = g.input(1.5 * numbers(2, *[4] * rank, rank), ["n", *"abc"[:rank], rank])
    prefix = "bi" * (opset < 20)
    modes = ["nearest", f"{prefix}linear", f"{prefix}cubic"][: 5 - rank]
    cases = itertools.product(modes, ["zeros", "border", "reflection"], [0, 1])
    for mode, padding, corners in share(cases, 5 if rank > 2 else 1):
        g.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=corners)
    session = g.check()
    wild = np.resize(floats(np.nan, np.inf, -np.inf, 3e38, -1e20), g.feed[grid].shape)
    for result in session.run(None, g.feed | {grid: wild}):
        assert np.all(np.isnan(result) | (np.abs(result) < 10))


def test_affine_grid():
    g = Graph(20)
    for corners in 0, 1:
        g.AffineGrid(g.input(numbers(1, 2, 3)), ints(1, 2, 4, 5), align_corners=corners)
        g.AffineGrid(g.input(numbers(2, 3, 4)), g.input(ints(2, 1, 3, 2, 4)), align_corners=corners)
    g.check()


def boxes(count, seed=0):
    corners = 4 + 4 * numbers(count, 2, seed=seed)
    return np.hstack([corners, corners + 4 * np.abs(numbers(count, 2, seed=seed + 1))])


@pytest.mark.parametrize("opset", share([16, 10], 2))
def test_pools_over_regions(opset):
    g = Graph(opset)
    x, regions, owners = (
        image(g),
        g.input(boxes(6), ["r", 4]),
        g.input(ints(0, 1, 1, 0, 1, 0), ["r"]),
    )
    for mode, ratio in ("avg", 0), ("avg", 2), ("max", 1), ("max", 0):
        sizes = {"output_height": 2, "output_width": 3, "sampling_ratio": ratio}
        g.RoiAlign(x, regions, owners, mode=mode, spatial_scale=0.75, **sizes)
    numbered = g.input(np.hstack([floats(0, 1, 1, 0, 1, 0)[:, None], boxes(6)]))
    g.MaxRoiPool(x, numbered, pooled_shape=[2, 3], spatial_scale=0.75)
    session = g.check({regions: boxes(2, 3), owners: ints(1, 0)}, compiles_once=True)
    with pytest.raises(IndexError, match="a batch index is 2"):
        session.run(None, g.feed | {owners: ints(0, 1, 2, 0, 1, 0)})


def test_non_max_suppression():
    g = Graph(11)
    found = g.input(boxes(80).reshape(2, 40, 4), ["n", "boxes", 4])
    scores, most = g.input(numbers(2, 3, 40).round(1), ["n", 3, "boxes"]), g.input(ints(5))
    g.NonMaxSuppression(found, scores, most, floats(0.3), floats(0.1))
    g.NonMaxSuppression(found, scores, ints(2**63 - 1), floats(0.1), center_point_box=1)
    g.NonMaxSuppression(found, scores)
    fewer = {found: boxes(7, 2)[None, :, ::-1], scores: numbers(1, 3, 7)}
    g.check(fewer, {most: ints(-1)}, {most: ints(100)}, compiles_once=True)


def test_patches():
    g = Graph(19)
    x = g.input(numbers(2, 4, 5, 6), ["n", 4, 5, 6])
    offsets, mask = (
        g.input(2 * numbers(2, 24, 3, 5), ["n", 24, 3, 5]),
        g.input(numbers(2, 12, 3, 5)),
    )
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    g.DeformConv(
        x, numbers(6, 2, 3, 2), offsets, numbers(6), mask, group=2, offset_group=2, **window
    )
    g.Col2Im(g.input(numbers(2, 12, 15), ["n", 12, 15]), ints(5, 6), ints(3, 2), **window)
    pool = {"kernel_shape": [2, 2], "strides": [2, 2]}
    maxima, places = g.MaxPool(x, results=2, **pool)
    g.MaxUnpool(maxima, places, ints(2, 4, 5, 6), **pool)
    g.check()


def test_an_index_outside_the_unpooled_tensor():
    g = Graph(11)
    g.MaxUnpool(numbers(1, 1, 2), g.input(ints(0, 4)[None, None]), kernel_shape=[2], strides=[2])
    with pytest.raises(IndexError, match="an index is 4"):
        g.run()


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ([floats(1, 2)], {"mode": "area"}, "mode='area' is not supported"),
        ([floats(1, 2), ints(1, 2)], {}, "exactly one of scales and sizes"),
        ([floats(1, 2, 2)], {}, "scales must have length 2"),
        ([floats(1, 0)], {}, "a scale"),
        ([floats(1, 1e30)], {}, "a scale"),
        ([None, ints(2, 2)], {"axes": [1, -1]}, "repeat"),
    ],
)
def test_bad_resizes(inputs, attributes, message):
    g = Graph(19)
    g.Resize(g.input(numbers(2, 3)), None, *inputs, **attributes)
    with pytest.raises(docc.CompileError, match=message):
        g.run()
