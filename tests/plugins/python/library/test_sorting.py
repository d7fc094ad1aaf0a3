"""Sorting, searching and sets."""

import numpy as np
import pytest

from support.calls import agree, fail_alike, refused


def test_sorting():
    agree("""
        np.sort(v), np.sort(km, 0), np.sort(holes, None), np.sort(empty), np.sort(k > 1)
        np.argsort(k, kind="stable"), holes.argsort(stable=True), np.lexsort((v, k % 2, k > 2))
        np.sort(np.append(np.round(z), [np.nan, complex(0, np.nan), complex(np.nan, np.nan)]))
        np.partition(v, n)[n], v[np.argpartition(v, [1, -2])[-2]]
        m[::2].sort(); m
    """)


@pytest.mark.parametrize("target", ["none", "openmp"])
def test_long_sorts(target):
    random = np.random.default_rng(1)
    a = random.normal(size=70_001) * 10.0 ** random.integers(-30, 30, 70_001)
    a[::7] = random.choice([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1.5], len(a[::7]))
    agree(
        """
        np.sort(a), np.signbit(np.sort(a, stable=True)), np.argsort(a[::-1], stable=True)
        np.sort(c), np.argsort(c >> 40, stable=True), np.sort(c.astype(np.uint8)[:1000])
        np.sort(a[1:].reshape(100, -1).astype(np.float32), 0), np.sort(a[:0])
        """,
        target,
        rtol=0,
        a=a,
        c=random.integers(-(2**63), 2**63, 50_000),
    )


def test_searching():
    agree("""
        np.searchsorted(rising, v), np.sort(k).searchsorted(km, "right"), np.searchsorted(empty, x)
        np.searchsorted(np.sort(holes, None), holes), np.searchsorted(v, u, sorter=np.argsort(v))
        np.digitize(v, rising), np.digitize(k, [5, 3, 3, 0], right=True), np.digitize(x, rising)
        np.interp(v, rising, w[:7]), np.interp(x, rising, z[:7])
        np.interp(holes, [0, 1], [3, 5], 0, x)
        np.interp(k, np.arange(4), [1, np.inf, np.inf, 2]), np.interp(holes, [1], [2])
        np.interp(v * 4, u, w[:3], period=2)
        np.interp(rising, rising, k[:7]), np.interp(empty, u, u)
    """)


def test_sets():
    agree("""
        np.unique(km, True, True, True), np.unique(holes, return_counts=True), np.unique(empty)
        np.isin(km, k), np.isin(k, [1, 3], invert=True), np.isin(holes, holes), np.isin(v, empty)
        np.unique(km % 2, True, True, True, 1), np.unique(t > 0.5, axis=0)
        np.union1d(k, km), np.union1d(f, n), np.intersect1d(k, km), np.setdiff1d(km, k)
    """)


def test_errors():
    fail_alike("""
        np.sort(v, 1)
        np.partition(v, 11)
        np.searchsorted(m, v)
        np.digitize(v, v)
        np.interp(v, u, w)
        np.interp(v, empty, empty)
    """)
    refused("np.sort(v, order='x')", "order")
