"""The community search. This is the only module that imports infomap, which is GPL-licensed."""

from __future__ import annotations

import infomap
import numpy as np

from xr_regimes.numerics.fields.overlap import by_falling_size


def find_modules(
    links: np.ndarray, n_nodes: int, min_size: int, n_trials: int, seed: int
) -> tuple[np.ndarray, float]:
    """Two-level modules by falling size, -1 for small ones and unlinked nodes; and codelength."""
    network = infomap.Network()
    network.add_links(links)
    # Infomap's seeds start at 1, and neighbouring ones share trials.
    own_seed = int(np.random.default_rng(seed).integers(1, 2**31))
    result = infomap.run(
        network, two_level=True, seed=own_seed, num_trials=n_trials, tune_iteration_limit=1
    )
    modules = result.modules()
    labels = np.full(n_nodes, -1)
    labels[list(modules)] = list(modules.values())
    is_small = np.bincount(labels + 1)[labels + 1] < min_size
    return by_falling_size(np.where(is_small, -1, labels)), float(result.codelength)
