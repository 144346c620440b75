"""The two-level map equation of an undirected graph, and moves of single nodes that lower it."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.compiled import kernel
from xr_regimes.numerics.fields.links import Adjacency

_MOST_SWEEPS = 20


def polish(graph: Adjacency, modules: np.ndarray) -> float:
    """Move nodes between ``modules``, in place, while that helps. Returns the codelength."""
    total = graph.weights.sum()
    visits, flow, exits, scratch = np.zeros(modules.size), *np.zeros((3, modules.max() + 1))
    _measure(*graph, modules, visits, flow, exits)
    visits, flow, exits = visits / total, flow / total, exits / total
    is_awake, touched = np.ones(modules.size, bool), np.empty(flow.size, np.int64)
    for _ in range(_MOST_SWEEPS):
        if not _move_nodes(*graph, total, modules, visits, flow, exits, is_awake, scratch, touched):
            break
    index, within = _bits(exits.sum(keepdims=True)), _bits(exits + flow)
    return index - 2 * _bits(exits) - _bits(visits) + within


def _bits(rates: np.ndarray) -> float:
    return float(rates[rates > 0] @ np.log2(rates[rates > 0]))


@kernel
def _measure(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    modules: np.ndarray,
    visits: np.ndarray,
    flow: np.ndarray,
    exits: np.ndarray,
) -> None:
    for node in range(modules.size):
        strength = leaving = 0.0
        for link in range(starts[node], starts[node + 1]):
            strength += weights[link]
            leaving += weights[link] * (modules[others[link]] != modules[node])
        visits[node] = strength
        flow[modules[node]] += strength
        exits[modules[node]] += leaving


@kernel
def _p_log_p(rate: float) -> float:
    return rate * np.log2(rate) if rate > 0 else 0.0


@kernel
def _module_bits(exit_rate: float, flow: float) -> float:
    return _p_log_p(exit_rate + flow) - 2 * _p_log_p(exit_rate)


@kernel
def _move_nodes(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    total: float,
    modules: np.ndarray,
    visits: np.ndarray,
    flow: np.ndarray,
    exits: np.ndarray,
    is_awake: np.ndarray,
    towards: np.ndarray,
    touched: np.ndarray,
) -> int:
    """One sweep over the nodes that have seen a neighbour move. Returns the number of moves."""
    all_exits, moves = exits.sum(), 0
    for node in range(modules.size):
        if not is_awake[node]:
            continue
        is_awake[node], own, rate, n_touched = False, modules[node], visits[node], 0
        for link in range(starts[node], starts[node + 1]):
            module = modules[others[link]]
            if towards[module] == 0:
                touched[n_touched] = module
                n_touched += 1
            towards[module] += weights[link]
        # Leaving turns the node's links into its own module into exits, and takes its own away.
        own_change = 2 * towards[own] / total - rate
        leaving = _module_bits(exits[own] + own_change, flow[own] - rate)
        leaving -= _module_bits(exits[own], flow[own]) + _p_log_p(all_exits)
        best, best_change, best_bits = own, 0.0, -1e-10
        for module in touched[:n_touched]:
            change = rate - 2 * towards[module] / total
            towards[module] = 0
            bits = leaving + _p_log_p(all_exits + own_change + change)
            bits += _module_bits(exits[module] + change, flow[module] + rate)
            bits -= _module_bits(exits[module], flow[module])
            if module != own and bits < best_bits:
                best, best_change, best_bits = module, change, bits
        if best != own:
            exits[own] += own_change
            exits[best] += best_change
            all_exits += own_change + best_change
            flow[own] -= rate
            flow[best] += rate
            modules[node] = best
            moves += 1
            for link in range(starts[node], starts[node + 1]):
                is_awake[others[link]] = True
    return moves
