"""Histograms, covariances, running sums, quantiles and the reductions that skip NaN."""

import numpy as np

import docc
from support.calls import agree, fail_alike, refused
from support.oracle import compare


def test_histograms():
    agree(
        """
        np.histogram(v), np.histogram(m, n, weights=km), np.histogram(f, 5, (0.2, 0.7), True)
        np.histogram(k, 5), np.histogram(empty, 2), np.histogram(v * 0, 3, weights=z)
        np.histogram(grid, 30), np.histogram(holes, 4, (-2, 1)), np.histogram(f, 7)
        np.histogram(v, rising, weights=w), np.histogram(k, [0, 2, 2, 5], density=False)
        np.histogram2d(v, w, (3, rising)), np.histogram2d(v, k, n, [(-1, 1), (0, 5)], True, w)
        np.histogramdd(f[:, :2], 2), np.bincount(k), np.bincount(k, w, 9), np.bincount(k[:0])
        """,
        grid=np.arange(31) * 0.1,
    )


def test_covariances():
    agree("""
        np.cov(m), np.cov(f.T, bias=True), np.cov(v), np.cov(v, z), np.cov(km, rowvar=False, ddof=2)
        np.cov(v, w, fweights=k, aweights=w), np.corrcoef(m), np.corrcoef(v, z)
        np.average(m), np.average(v, weights=k), np.average(m, 1, w[:6], True), np.ptp(km, 0)
    """)


def test_errors():
    fail_alike("""
        np.histogram(holes)
        np.histogram(v, 0)
        np.histogram(v, 3, (1, 0))
        np.histogram(v, v)
        np.histogram(v, weights=u)
        np.bincount(k - 1)
        np.bincount(v)
        np.average(v, weights=v * 0)
        np.cov(t)
        np.sum(v, initial=(x, x))
    """)
    refused("np.histogram(v, 'auto')", "bins='auto'")
    refused("np.histogram(v, z)", "complex numbers")
    refused("np.histogram(v, 3, (0, 1j))", "complex numbers")


def test_running_sums_and_differences():
    agree("""
        np.cumsum(km), m.cumsum(0), f.cumprod(axis=1), np.cumsum(v > 0), np.cumsum(empty)
        np.nancumsum(holes, 1), np.nancumprod(holes), np.diff(v, 2), np.diff(km > 0, axis=0)
        np.diff(k, prepend=0, append=u), np.diff(empty), np.ediff1d(m)
        np.trapezoid(v), np.trapezoid(m, w[:4], axis=0), np.trapezoid(f, dx=x)
        np.trapezoid(v[:6], m), np.flip(v[0]), np.transpose(n)
        np.gradient(f), np.gradient(k, x, edge_order=2), np.gradient(m, rising[:4], 2.0)
        np.gradient(m, rising[:6], axis=1, edge_order=2)
        np.unwrap(v * 5), np.unwrap(km, axis=0, period=4)
    """)


def test_skipping_nan():
    agree("""
        np.nansum(holes, 0), np.nanprod(holes), np.nanmax(holes, 1), np.nanmin(holes), np.nansum(k)
        np.nanmean(holes, 1), np.nanvar(holes, 0, ddof=1), np.nanstd(holes[0]), np.nanmean(km)
        np.nanargmax(holes), np.nanargmin(holes, 0), np.nanstd(f, 0, keepdims=True)
        np.nan_to_num(holes), np.nan_to_num(holes * 1j, nan=x, posinf=9), np.nan_to_num(k)
        np.nan_to_num(holes, copy=False)
    """)


def test_quantiles():
    agree("""
        np.median(v), np.median(km, 0), np.median(t, (0, 2), keepdims=True), np.median(f)
        np.median(holes, 1), np.nanmedian(holes, 1), np.median(empty)
        np.percentile(v, 30), np.percentile(f, [0, 25, 100], axis=1), np.quantile(f, x)
        np.quantile(k, [0.2, 0.55], method="nearest"), np.quantile(k, 1)
        np.percentile(km, 45, 1, method="midpoint", keepdims=True), np.quantile(holes, 0.5, 0)
        np.nanpercentile(holes[:, 1:], [10, 90], 1), np.nanquantile(f, [0.3], 0)
    """)


def test_errors_of_reductions():
    fail_alike("""
        np.nanargmax(holes, 1)
        np.nanmax(empty)
        np.percentile(v, 101)
        np.quantile(empty, 0.5)
        np.gradient(v[:1])
        np.gradient(v, u)
        np.cumsum(m, 2)
    """)


def test_selection_by_rank():
    def ranks(a, k):
        parts = np.partition(a, k)
        sides = np.sort(parts[:k]), parts[k], np.sort(parts[k:])
        few, many = np.nanquantile(a, [0.9, 0.1, 0.1, 0.5]), np.nanpercentile(a, np.arange(101))
        return sides, few, many, np.nanmedian(a)

    random, compiled = np.random.default_rng(2), docc.native(ranks, target="host")
    for n in [*range(5, 30), 1000, 5001]:
        for a in random.random(n), random.integers(0, 3, n) * 1.0, np.arange(n) * 1.0, np.ones(n):
            a[random.integers(n, size=n % 3)] = np.nan
            compare(ranks, compiled, (a, int(random.integers(n))), rtol=1e-12)


def test_positions_of_extremes_in_long_arrays():
    def positions(a):
        return np.argmax(a), a.argmin(), np.argmin(np.abs(a - 5)), a.reshape(2, -1).argmax()

    random, compiled = np.random.default_rng(3), docc.native(positions, target="host")
    for n in 4096, 4098, 5000:
        for places in [0], [n - 1], [n - 256, n - 1], [n - 257, 255], [256, 3000]:
            for mark in 9, -9, np.nan:
                a = random.integers(0, 3, n) * 1.0
                a[places] = mark
                compare(positions, compiled, (a,))
