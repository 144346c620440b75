"""Lists of weighted, undirected links."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import kernel

LINK = np.dtype([("first", np.int32), ("second", np.int32), ("weight", np.float64)])
SAMPLED_PER_NODE = 100


class Adjacency(NamedTuple):
    """Node ``i`` has the neighbours ``others[starts[i] : starts[i + 1]]``."""

    starts: np.ndarray
    others: np.ndarray
    weights: np.ndarray


def above(pieces: list[np.ndarray], floor: float) -> np.ndarray:
    """The links heavier than ``floor``, as one list. Empties ``pieces`` as it goes."""
    count = sum(np.count_nonzero(piece["weight"] > floor) for piece in pieces)
    if len(pieces) == 1 and count == len(pieces[0]):
        return pieces.pop()
    links, filled = np.empty(count, LINK), 0
    while pieces:
        piece = pieces.pop(0)
        filled += _copy_chosen(piece, piece["weight"] > floor, links[filled:])
    return links


def chosen(links: np.ndarray, is_chosen: np.ndarray) -> np.ndarray:
    """``links[is_chosen]``, which NumPy does slowly for records."""
    out = np.empty(np.count_nonzero(is_chosen), LINK)
    _copy_chosen(links, is_chosen, out)
    return out


@kernel
def _copy_chosen(links: np.ndarray, is_chosen: np.ndarray, out: np.ndarray) -> int:
    count = 0
    for index in range(links.size):
        if is_chosen[index]:
            out[count] = links[index]
            count += 1
    return count


def strongest(
    links: np.ndarray, neighbors: int | None, lightest: np.ndarray | None = None
) -> np.ndarray:
    """The links that are among the ``neighbors`` heaviest of either end, ties included.

    ``lightest`` receives the least weight that each node with enough links still keeps.
    """
    if neighbors is None or not links.size:
        return links
    graph = adjacency(links, int(links["second"].max()) + 1)
    lightest = np.zeros(graph.starts.size - 1) if lightest is None else lightest
    for node in np.flatnonzero(np.diff(graph.starts) > neighbors):
        weights = graph.weights[graph.starts[node] : graph.starts[node + 1]]
        lightest[node] = np.partition(weights, -neighbors)[-neighbors]
    limit = np.minimum(lightest[links["first"]], lightest[links["second"]])
    return chosen(links, links["weight"] >= limit)


def adjacency(links: np.ndarray, n_nodes: int) -> Adjacency:
    """Each link listed under both of its ends."""
    starts = np.zeros(n_nodes + 2, np.int64)
    others, weights = np.empty(2 * links.size, np.int32), np.empty(2 * links.size)
    _list_by_node(links, starts, others, weights)
    return Adjacency(starts[:-1], others, weights)


@kernel
def _list_by_node(
    links: np.ndarray, starts: np.ndarray, others: np.ndarray, weights: np.ndarray
) -> None:
    """A counting sort, whose write positions end up as the next node's start."""
    for link in links:
        starts[link.first + 2] += 1
        starts[link.second + 2] += 1
    for node in range(2, starts.size):
        starts[node] += starts[node - 1]
    for link in links:
        for node, other in ((link.first, link.second), (link.second, link.first)):
            others[starts[node + 1]], weights[starts[node + 1]] = other, link.weight
            starts[node + 1] += 1


def sampled(links: np.ndarray, degrees: np.ndarray, seed: int) -> np.ndarray:
    """A sparser graph with the same expected weights, and ``SAMPLED_PER_NODE`` links per node."""
    is_drawn = np.empty(links.size, bool)
    chance = np.minimum(SAMPLED_PER_NODE / np.maximum(degrees, 1), 1)
    _draw(links, chance, np.uint64(seed), is_drawn)
    sample = chosen(links, is_drawn)
    sample["weight"] /= np.maximum(chance[sample["first"]], chance[sample["second"]])
    return sample


@kernel
def _draw(links: np.ndarray, chance: np.ndarray, seed: np.uint64, is_drawn: np.ndarray) -> None:
    """Each link's luck is a hash of its ends, so the order of the list plays no part."""
    half = np.uint64(32)
    for index in range(links.size):
        link = links[index]
        luck = (np.uint64(link.first) << half | np.uint64(link.second)) + seed
        for _ in range(3):
            luck = (luck ^ luck >> half) * np.uint64(0x9E3779B97F4A7C15)
        is_drawn[index] = (luck >> half) / 2.0**32 < max(chance[link.first], chance[link.second])
