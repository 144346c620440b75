"""What users would otherwise write, on a bare (snapshot, cell) matrix."""

import contextlib
import io

import infomap
import numpy as np
from minisom import MiniSom
from sklearn.cluster import KMeans


def kmeans(matrix, k, n_init, algorithm="lloyd"):
    return KMeans(k, n_init=n_init, algorithm=algorithm, random_state=0).fit(matrix).labels_


def minisom(matrix, shape, epochs):
    som = MiniSom(*shape, matrix.shape[1], sigma=1.0, learning_rate=0.1, random_seed=0)
    som.random_weights_init(matrix)
    som.train(matrix, epochs * len(matrix), random_order=True)
    return som.get_weights()


def xpysom(matrix, shape, epochs):
    with contextlib.redirect_stdout(io.StringIO()):  # it announces that it has no GPU
        from xpysom import XPySom

        som = XPySom(*shape, matrix.shape[1], sigma=1.0, random_seed=0, xp=np)
        som.train(matrix, epochs)
        return som.winner(matrix)


def dense_graph(matrix, thr):
    """The threshold and links from every cosine at once, in float64."""
    unit = matrix.astype(np.float64)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    similarity = unit @ unit.T
    upper = ~np.tri(len(unit), dtype=bool)
    values = similarity[upper]
    threshold = values.mean() + thr * values.std()
    first, second = np.nonzero(upper & (similarity > max(threshold, 0)))
    return threshold, np.column_stack([first, second, similarity[first, second]])


def default_search(links):
    network = infomap.Network()
    network.add_links(links)
    return infomap.run(network, two_level=True)


def inertia(matrix, labels):
    """Recomputed from the labels, in float64."""
    groups = (matrix[labels == label].astype(np.float64) for label in np.unique(labels))
    return sum(float(np.square(group - group.mean(axis=0)).sum()) for group in groups)
