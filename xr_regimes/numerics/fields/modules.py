"""The community search. This is the only module that imports infomap, which is GPL-licensed."""

from __future__ import annotations

import infomap
import numpy as np

from xr_regimes.numerics.fields.links import Adjacency, adjacency, sampled
from xr_regimes.numerics.fields.map_equation import polish
from xr_regimes.numerics.fields.overlap import by_falling_size

_LINKS_PER_TRIAL = 300_000  # searches are repeated within this budget, until two agree
_MOST_SEARCHES = 8
_AGREEMENT = 2e-4
_LINKS_PER_SEARCH = 20_000  # tiny graphs vary most from seed to seed, and cost next to nothing


def find_modules(
    links: np.ndarray, n_nodes: int, min_size: int, n_trials: int, seed: int
) -> tuple[np.ndarray, float]:
    """Two-level modules by falling size, -1 for small ones and unlinked nodes; and codelength."""
    graph, rng = adjacency(links, n_nodes), np.random.default_rng(seed)
    trials = (_trial(links, graph, rng) for _ in range(n_trials))
    codelength, modules = min(trials, key=lambda trial: trial[0])
    is_small = (np.bincount(modules)[modules] < min_size) | (np.diff(graph.starts) == 0)
    return by_falling_size(np.where(is_small, -1, modules)), codelength


def _trial(
    links: np.ndarray, graph: Adjacency, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """A dense graph shows its modules in a sample of its links.

    Infomap searches the sample, and single nodes then settle on the whole graph, which also gives
    the codelength.
    """
    degrees, found = np.diff(graph.starts), []
    for count in range(1, _MOST_SEARCHES + 1):
        seed = int(rng.integers(1, 2**31))  # Infomap's start at 1, and neighbours share trials
        sample = sampled(links, degrees, seed)
        is_quick = count <= 2 and sample.size > 30 * degrees.size
        modules = _search(sample, degrees.size, seed, is_quick)
        found.append((polish(graph, modules), modules))
        found.sort(key=lambda search: search[0])
        is_agreed = count > 1 and found[1][0] <= found[0][0] * (1 + _AGREEMENT)
        if is_agreed or (count + 1) * sample.size > _LINKS_PER_TRIAL:
            break
    return found[0]


def _search(links: np.ndarray, n_nodes: int, seed: int, is_quick: bool) -> np.ndarray:
    """Each node's module, from 1; 0 for a node without links."""
    order = np.argsort(links["first"].astype(np.int64) * n_nodes + links["second"], kind="stable")
    network = infomap.Network()
    network.add_links(np.column_stack([links[key][order] for key in ("first", "second", "weight")]))
    # In a dense graph, later rounds of Infomap's tuning seldom find what polishing does not.
    options: dict = {"tune_iteration_limit": 1} if is_quick else {}
    repeats = min(max(_LINKS_PER_SEARCH // max(links.size, 1), 1), 10)
    found = infomap.run(network, two_level=True, seed=seed, num_trials=repeats, **options).modules()
    modules = np.zeros(n_nodes, np.int64)
    modules[list(found)] = list(found.values())
    return modules
