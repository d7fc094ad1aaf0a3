"""Views, copies, patterns, and taking and putting elements."""

from support.calls import agree, fail_alike, refused


def test_views():
    agree("""
        np.squeeze(t[:1, :, None]), t[:, :1].squeeze(1)
        np.expand_dims(m, (0, -1)), t.swapaxes(0, 2)
        np.moveaxis(t, [0, 1], [-1, 0]), t.mT, np.broadcast_to(u, (n, 3)), np.atleast_2d(v, x)
        np.atleast_3d(v), np.flipud(m), np.fliplr(t), np.rot90(m), np.rot90(t, -1, (2, 1))
        m.diagonal(1), np.diagonal(t, -1, 2, 0), np.diagonal(m, 9), np.trace(km), np.diag(m, -n)
        np.lib.stride_tricks.sliding_window_view(m, (2, n)), np.broadcast_arrays(u, t[..., :1])
        np.split(m, 2), np.split(v, [2, -3, 20]), np.array_split(v, n), np.hsplit(m, 3)
    """)


def test_copies():
    agree("""
        np.roll(v, 1), np.roll(m, -n, 1), np.roll(m, 29), np.roll(t, (1, k[4]), (0, 2))
        np.roll(empty, 2)
        np.tile(u, 2), np.tile(m, (2, 1, n)), np.tile(v, (n, 1)), np.tile(v, 1)
        np.resize(u, (2, 4))
        np.repeat(v, k), m.repeat([1, 0, 2, 1], 0), np.repeat(m, [2], 1), np.repeat(u, k[0])
        np.append(m, x), np.append(m, km, 0), np.column_stack((v, k)), np.dstack([m, km])
        np.delete(v, -2), np.delete(m, [0, 2], 1), np.delete(v, np.s_[::2]), np.delete(v, v > 0)
        np.insert(v, 0, x), np.insert(km, -1, u[0], 1), np.insert(m, n, v[:4], 1)
        np.insert(v, [1], u)
        np.insert(v, [4, 1, 4], u), np.insert(m, k[1:3], 0, axis=1)
        np.r_[0, v, 1:4, 0:1:3j], np.r_[f[0], 1.5], np.c_[v, k], np.block([[sq, sq], [v[:9], x]])
    """)


def test_padding():
    agree("""
        np.pad(m, 1), np.pad(km, ((1, 0), (2, n)), constant_values=((1, 2), (3, 4)))
        np.pad(empty, 2)
        np.pad(v, (0, n), constant_values=np.nan), np.pad(t, 2, "edge"), np.pad(m, (9, 5), "wrap")
        np.pad(m, 9, "reflect"), np.pad(m[:1], 2, "reflect"), np.pad(u, (7, 1), mode="symmetric")
    """)


def test_patterns():
    agree("""
        np.diag(v), np.diag(k, -2), np.diagflat(m[:2, :2], n), np.tri(n, 4, -1), np.vander(u)
        np.triu_indices(4, 1), np.tril_indices_from(m, -1), np.diag_indices_from(sq)
        np.meshgrid(u, k), np.meshgrid(u, v, k, indexing="ij", sparse=True), np.indices((2, n))
        np.fromfunction(lambda i, j: i * n + j, (n, 4), dtype=np.int32), np.vander(k, 2, True)
        np.logspace(0, x, 5), np.geomspace(1, 1000, 4), np.geomspace(-x, -9, n, endpoint=False)
        np.geomspace(w, 9, 3), np.concatenate((f, x), axis=None), np.append(f, x)
        np.linspace(u, 1, 4), np.linspace([0, 1], m[:, :2], n, False, True)
        np.hanning(8), np.hamming(n), np.blackman(1), np.bartlett(6), np.hanning(0)
    """)


def test_taking():
    agree("""
        np.take(m, k), m.take(1, 0), np.take(v, km, mode="clip"), np.take(m, km, 1, mode="wrap")
        np.take_along_axis(m, np.argsort(m), 1), m[np.ix_([0, 2], m[0] > 0)], np.take(v, n)
        np.compress([True, False, True], m, 1), np.extract(m > 0, m), np.choose(k % 2, [v, x])
        np.count_nonzero(k), np.count_nonzero(km, 0), np.flatnonzero(km), np.argwhere(km > 2)
        np.unravel_index(np.argmax(t), t.shape), np.unravel_index(k, (2, 3), "F")
        np.ravel_multi_index((k, 1), (6, 2)), np.select([v > 1, v > 0], [k, -1], x)
    """)


def test_putting():
    agree("""
        np.fill_diagonal(m, 0); np.fill_diagonal(sq, u); 0
        np.copyto(f, 2, where=f > 0.5); np.copyto(t, m[:3, 0, None]); 0
        np.putmask(v, v > 0, u); np.putmask(km, km < 0, 9); np.place(w, k > 1, u); 0
        np.put(zm.T, [0, 7, -1], z[:2]); np.put_along_axis(stack, stack.argmax(1)[:, None], 0, 1); 0
    """)


def test_errors():
    fail_alike("""
        np.squeeze(m, 0)
        np.broadcast_to(u, (2, 4))
        np.broadcast_to(u, (2, 3))[0] = 1
        np.diag(m)[0] = 1
        np.split(v, 2)
        np.pad(v, -1)
        np.pad(empty, 1, "edge")
        np.repeat(v, k - 1)
        np.repeat(v, k[:3])
        np.delete(v, 11)
        np.insert(v, 12, 0)
        np.take(v, k + 6)
        np.put(m, 24, 0)
        np.unravel_index(k, (2, 2))
        np.copyto(k, v)
        np.geomspace(0, x)
    """)
    refused("np.pad(v, 1, 'median')", "mode='median'")


def test_flat():
    agree("""
        m.flat[7], m.T.flat[-1], t.flat[2:20:n], m.T.flat[k], sum(e * e for e in t[:, ::2].flat)
        sq.flat[::6] += x; zm.T.flat[3] = 0; stack[:, 1:].flat[k[:3]] = u; np.sum(f.flat)
    """)


def test_callbacks_and_index_loops():
    agree("""
        sum(m[i, j] * i for i, j in np.ndindex(m.shape))
        sum(i[1] * e for i, e in np.ndenumerate(t))
        np.apply_along_axis(np.median, 0, m), np.apply_along_axis(lambda r, c: r[:2] * c, 1, t, x)
        np.piecewise(v, [v < 0, v > 1], [np.abs, lambda p: p - p.min(), 7])
        np.add.reduceat(km, [0, 4, 2], 1), np.maximum.reduceat(v, k)
    """)
