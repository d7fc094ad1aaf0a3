"""Python and NumPy: k-means, in loops and array code, compiled by one decorator."""

import numpy as np

import docc


def k_means(points, centres, rounds):
    """Move the centres in place, and give the number of each point's cluster."""
    labels = np.zeros(len(points), np.int64)
    for _ in range(rounds):
        for i in range(len(points)):
            labels[i] = np.argmin(((centres - points[i]) ** 2).sum(axis=1))
        for k in range(len(centres)):
            centres[k] = points[labels == k].mean(axis=0)
    return labels


random = np.random.default_rng(0)
points = 4 * random.integers(2, size=(2000, 3)) + random.normal(size=(2000, 3))
ours, theirs = points[:8].copy(), points[:8].copy()

labels = docc.native(k_means)(points, ours, 10)

np.testing.assert_array_equal(labels, k_means(points, theirs, 10))
np.testing.assert_allclose(ours, theirs, rtol=1e-12)
print("The clusters are NumPy's, with the sizes", np.bincount(labels))
