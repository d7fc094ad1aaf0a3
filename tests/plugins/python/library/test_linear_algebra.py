"""Products, einsum and np.linalg."""

import numpy as np
import pytest

import docc
from support.calls import agree, fail_alike
from support.oracle import check


def test_einsum():
    agree("""
        np.einsum("ij,kj->ik", m, m), np.einsum("ii", sq), np.einsum("ii->i", sq)
        np.einsum("ji", m), np.einsum("ijk->j", t), np.einsum("i,i", v, k), np.einsum("i,j", u, v)
        np.einsum("...ij,...jk", stack, sq), np.einsum("i...->...", t)
        np.einsum("ij,jk,kl,l->i", m, f, m, m[0], optimize=True)
        np.einsum("bii,i->b", stack, zm[0])
        np.einsum("ij,ij->j", m, m[:1]), np.einsum(m, [0, 1], f, [1, 2], [2, 0])
        np.einsum("ij,ij->", km, km), np.einsum(",i", x, u)
    """)


def test_products():
    agree("""
        np.tensordot(t, m, 1), np.tensordot(m, f, ([0, 1], [1, 0])), np.tensordot(u, v, 0)
        np.inner(m, km), np.inner(v, z), np.vdot(z, z[::-1]), np.vecdot(zm, sq, axis=0)
        np.kron(m, km), np.kron(u, t), np.cross(u, v[:3]), np.cross(t[0], t[1], axis=0)
        np.linalg.multi_dot([m[:, 0], m, f, m])
    """)


def test_a_cross_product_of_two_components_is_taken_or_refused_as_numpy_does():
    def crosses(u, m):
        return np.cross(u[:2], m[:, :2]), np.cross(u[:2], m[0, :2]), np.cross(u, m[1, :2])

    check(crosses, np.arange(3.0), np.arange(12.0).reshape(3, 4) ** 2)


@pytest.mark.parametrize("target", ["none", "host"])
def test_factorizations(target):
    agree(
        """
        np.linalg.solve(sq, spd[:, :2]), np.linalg.solve(stack, v[:5]), np.linalg.solve(zm, stack)
        np.linalg.inv(f[:4]), np.linalg.inv(zm.T), np.linalg.inv(sq[:0, :0])
        np.linalg.cholesky(np.tril(spd)), np.linalg.cholesky(hpd)
        np.linalg.cholesky(hpd, upper=True)
        np.linalg.det(stack), np.linalg.det(zm), np.linalg.det(sq * 0)
        np.linalg.slogdet(km[:, :4]).sign, np.linalg.slogdet(sq)[1]
        """,
        target,
    )


def test_large_factorizations_on_threads():
    random = np.random.default_rng(0).random
    a = random((700, 700)) + 1j * random((700, 700))
    text = "np.linalg.inv(a), np.linalg.cholesky(p), np.linalg.solve(a.real, p[0].real)"
    agree(text, "openmp", a=a, p=a @ a.conj().T + np.eye(700))


def test_norms_and_powers():
    agree("""
        np.linalg.norm(v), np.linalg.norm(t), np.linalg.norm(z, 1), np.linalg.norm(k, np.inf)
        np.linalg.norm(f, axis=1, keepdims=True), np.linalg.norm(v, n), np.linalg.norm(k, 0)
        np.linalg.norm(m, 1), np.linalg.norm(t, -np.inf, (2, 0)), np.linalg.norm(zm, "fro")
        np.linalg.matrix_power(sq, 5), np.linalg.matrix_power(spd, -2)
        np.linalg.matrix_power(km[:, :4], 0)
    """)


@pytest.mark.parametrize("target", ["none", "host"])
def test_errors(target):
    fail_alike(
        """
        np.linalg.inv(sq * 0)
        np.linalg.solve(np.ones((3, 3)), u)
        np.linalg.solve(sq, u)
        np.linalg.inv(m)
        np.linalg.det(v)
        np.linalg.cholesky(-spd)
        np.einsum("ij,jk", m, m)
        np.einsum("i->ij", v)
        np.tensordot(m, m, 1)
        """,
        target,
    )


def test_an_error_names_the_line():
    def invert(a):
        return np.linalg.inv(a)

    with pytest.raises(np.linalg.LinAlgError, match="Singular") as caught:
        docc.native(invert, target="none")(np.zeros((2, 2)))
    shown = "".join([str(caught.value), *getattr(caught.value, "__notes__", [])])
    assert f"test_linear_algebra.py:{invert.__code__.co_firstlineno + 1}" in shown


@pytest.mark.parametrize("target", ["none", "host"])
def test_spectra(target):
    agree(
        """
        np.linalg.eigvalsh(stack), np.abs(np.linalg.eigh(zm, "U").eigenvectors)
        e, q = np.linalg.eigh(hpd); (q * e) @ q.conj().T
        l, s, r = np.linalg.svd(m, False); (l * s) @ r, s
        l, s, r = np.linalg.svd(zm[:, :3] * [1, 0, 1]); l @ l.conj().T, (l[:, :3] * s) @ r
        np.linalg.norm(t, 2, (1, 2)), np.linalg.matrix_rank(np.outer(v, u)), np.linalg.svd(m[:, :0])
        """,
        target,
    )


def test_least_squares():
    agree("""
        np.linalg.lstsq(f, v[:6]), np.linalg.lstsq(np.outer(v, u), z[:, None], 1e-9)
        np.linalg.pinv(zm[:3]), np.linalg.cond(sq), np.polyfit(v, k, 2, w=w)
    """)


def test_qr():
    agree("""
        np.linalg.qr(f), np.linalg.qr(zm[:, :3], "complete"), np.linalg.qr(np.triu(m), "r")
    """)


def test_large_failures_on_threads():
    a = np.eye(500)
    a[300, 300] = 0
    fail_alike("np.linalg.cholesky(a)\nnp.linalg.inv(a)", "openmp", a=a)
