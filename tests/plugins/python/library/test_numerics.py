"""Elementwise functions, convolutions and Fourier transforms."""

import numpy as np
import pytest

import docc
from support.calls import agree, fail_alike
from support.oracle import assert_same, check

EDGES = np.array([0.0, -0.0, 1, -8, np.nextafter(8, 0), 5e-324, 1.7e308, np.inf, -np.inf, np.nan])


def test_two_results():
    agree(
        """
        np.modf(e), np.modf(k), np.modf(x), np.frexp(e), np.frexp(f), np.frexp(n)
        np.divmod(km, 3), np.divmod(n, 0), np.modf(v, out=(w, v))
        """,
        rtol=0,
        e=EDGES,
    )


def test_elementwise():
    agree(
        """
        np.sinc(k), np.sinc(f), np.angle(z), np.angle(v, deg=True), np.fix(v), np.isposinf(e)
        np.isneginf(e), np.iscomplex(z - z[0]), np.isreal(v), np.isclose(e, e[:, None])
        np.isclose(e, e, equal_nan=True), np.isclose(v, k, 0.1, atol=w), np.allclose(f, f + 1e-9)
        np.array_equal(v, v), np.array_equal(v, u), np.array_equal(v, m), np.array_equal(e, e, True)
        np.polyval(u, m), np.polyval([1, 0, 2], k), np.polyval(z, x), np.polyder(u)
        """,
        e=EDGES,
    )


def test_special_functions():
    special = pytest.importorskip("scipy.special")

    def functions(x, k):
        return (
            (
                special.erf(x),
                special.erfc(x),
                special.expit(x),
                special.gammaln(x),
                special.ndtr(x),
            ),
            (special.logit(x), special.xlogy(x, x), special.log_expit(x), special.gamma(x)),
            (special.xlog1py(x, x), special.gammaln(k + 1), special.erf(x[0])),
        )

    points = np.array([0.3, 0.5, 0, -1, -2.5, 1, 7, np.inf, -np.inf, np.nan])
    check(functions, points, np.arange(4), target="none")


def test_convolutions():
    agree(
        """
        np.convolve(v, u), np.convolve(v, k[:4], "same"), np.convolve(k[:4], v, "same")
        np.convolve(u, v, "valid"), np.correlate(z, z[:4]), np.correlate(z[:4], z, "same")
        np.correlate(v, w[:4], "same"), np.correlate(k, k, "full"), np.convolve(a, a[:700], "same")
        np.convolve(u, holes[2])
        """,
        a=np.arange(1300) % 17,
    )


@pytest.mark.parametrize("target", ["none", "openmp"])
def test_fourier(target):
    agree(
        """
        np.fft.fft(z), np.fft.ifft(v, 16), np.fft.fft(f, axis=0, norm="ortho"), np.fft.rfft(k, 8)
        np.fft.irfft(z), np.fft.irfft(z, 7, norm="forward"), np.fft.fftn(t)
        np.fft.irfft2(np.fft.rfft2(m)), np.fft.ifft2(zm, (4, 6))
        """,
        target,
    )


@pytest.mark.parametrize("target", ["none", "openmp"])
def test_fourier_of_any_length(target):
    def transforms(a):
        return [
            np.fft.fft(a),
            np.fft.ifft(a),
            np.fft.irfft(a, a.shape[1]),
            np.fft.rfft(a.real, a.shape[1]),
        ]

    compiled = docc.native(transforms, target=target)
    for n in [*range(5, 70), 1, 2, 3, 4, 128, 210, 257, 1000, 1331, 2 * 509, 4096]:
        a = np.random.default_rng(n).normal(size=(19, 2 * n)).view(complex)
        assert_same(compiled(a), transforms(a), rtol=1e-14)


def test_frequencies():
    agree("""
        np.fft.fftfreq(n, x), np.fft.fftfreq(8), np.fft.rfftfreq(len(v), d=x)
        np.fft.fftshift(t), np.fft.ifftshift(v), np.fft.fftshift(m, 1), np.fft.fftshift(t, range(2))
        np.roll(m, (), 0), np.roll(m, 1, ())
    """)


def test_errors():
    fail_alike("""
        np.fft.fft(empty)
        np.fft.rfft(z)
        np.convolve(v, empty)
        np.convolve(m, v)
        np.modf(z)
        np.isclose(v, u)
    """)
