"""k-means with a fixed size for every cluster, for up to a few hundred clusters.

Each step solves a transport problem. Clusters carry prices, and a point belongs where its squared
distance plus the price is least. When the centres move, the points that no longer belong are
evicted and seated again one by one. A point that overfills its cluster pushes others along the
cheapest chain of neighbouring clusters to one with room, and prices rise behind it (successive
shortest paths). Prices carry over between steps, so that late steps move only a few points.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import inlined, kernel

_NEIGHBORS = 7
_STEPS_PER_GRAPH = 4
_OVERSHOOT = 1.8  # centres move past their members' mean, and so past shallow minima
_CALM = 0.001  # the fraction of points that may still change cluster in the last step


class Seating(NamedTuple):
    """Which point is in which cluster."""

    points: np.ndarray  # (n, 3 or more)
    labels: np.ndarray  # -1 - the last cluster, while a point waits for a seat
    slots: np.ndarray  # each point's column in `members`
    members: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray  # the counts to reach
    centers: np.ndarray
    prices: np.ndarray


class Graph(NamedTuple):
    """Links between neighbouring clusters, by rows, and the cheapest move along each."""

    starts: np.ndarray
    targets: np.ndarray
    planes: np.ndarray  # a move adds plane[:-1] @ point + plane[-1] to the squared distance
    costs: np.ndarray  # only a lower bound once the mover has left
    movers: np.ndarray


def settle(points: np.ndarray, labels: np.ndarray, prices: np.ndarray, steps: int) -> float:
    """Improve ``labels`` and ``prices`` in place for up to ``steps``; returns the sum of squares.

    The clusters end with sizes that differ by at most 1, whatever they start with.
    """
    (n, width), k = points.shape, len(prices)
    sizes = np.full(k, n // k)
    sizes[np.argsort(-np.bincount(labels, minlength=k), kind="stable")[: n % k]] += 1
    points = points - points.mean(axis=0)
    means, spreads = np.empty((k, width)), np.empty(k)
    members = np.empty((k, sizes.max() + 1), np.int64)
    slots, waiting, counts = np.empty(n, np.int64), np.empty(n, np.int64), np.zeros(k, np.int64)
    seats = Seating(points, labels, slots, members, counts, sizes, np.empty((k, width)), prices)
    n_waiting = _seat_all(seats, waiting)
    _measure(seats, means, spreads)
    seats.centers[:] = means
    distances, paths = np.full(k, np.inf), np.empty((3, k), np.int64)
    for step in range(steps):
        if step % _STEPS_PER_GRAPH == 0:
            graph = _neighbor_graph(means, np.sqrt(spreads / sizes))
        before = labels.copy()
        _reseat(seats, graph, waiting, _evict(seats, graph, waiting, n_waiting), distances, paths)
        _measure(seats, means, spreads)
        if np.count_nonzero(labels != before) <= _CALM * n:
            break
        seats.centers[:] += _OVERSHOOT * (means - seats.centers)
        n_waiting = 0
    return float(spreads.sum())


def _neighbor_graph(centers: np.ndarray, radii: np.ndarray) -> Graph:
    k, width = centers.shape
    linked = np.zeros((k, k), bool)
    count = min(_NEIGHBORS, k - 1)
    _link(centers, radii + 1e-9, linked, np.empty(count), np.empty(count, np.int64))
    sources, targets = np.divmod(np.flatnonzero(linked), k)
    starts, n = np.searchsorted(sources, np.arange(k + 1)), len(targets)
    return Graph(starts, targets, np.empty((n, width + 1)), np.empty(n), np.empty(n, np.int64))


@kernel
def _link(
    centers: np.ndarray, radii: np.ndarray, linked: np.ndarray, gaps: np.ndarray, near: np.ndarray
) -> None:
    """Link each cluster both ways to the nearest few, measured in the pair's own radii."""
    for a in range(len(centers)):
        for place in range(len(gaps)):
            gaps[place] = np.inf
        for b in range(len(centers)):
            squared = 0.0
            for j in range(centers.shape[1]):
                squared += (centers[a, j] - centers[b, j]) * (centers[a, j] - centers[b, j])
            gap = squared / ((radii[a] + radii[b]) * (radii[a] + radii[b]))
            place = len(gaps) - 1
            if b != a and gap < gaps[place]:
                while place and gap < gaps[place - 1]:
                    gaps[place], near[place] = gaps[place - 1], near[place - 1]
                    place -= 1
                gaps[place], near[place] = gap, b
        for b in near:
            linked[a, b] = linked[b, a] = True
        if a:  # a chain through all clusters, so that room can always be reached
            linked[a, a - 1] = linked[a - 1, a] = True


@kernel
def _seat_all(seats: Seating, waiting: np.ndarray) -> int:
    """Fill the clusters from the labels; returns how many points found theirs full."""
    n_waiting = 0
    for point in range(len(seats.labels)):
        a = seats.labels[point]
        if seats.counts[a] < seats.sizes[a]:
            seats.members[a, seats.counts[a]], seats.slots[point] = point, seats.counts[a]
            seats.counts[a] += 1
        else:
            seats.labels[point], waiting[n_waiting] = -1 - a, point
            n_waiting += 1
    return n_waiting


@kernel
def _measure(seats: Seating, means: np.ndarray, spreads: np.ndarray) -> None:
    """Each cluster's mean, and its sum of squares about it."""
    points, members = seats.points, seats.members
    for a in range(len(means)):
        spreads[a] = 0.0
        for j in range(points.shape[1]):
            origin, total, squares = points[members[a, 0], j], 0.0, 0.0
            for slot in range(seats.counts[a]):
                offset = points[members[a, slot], j] - origin
                total += offset
                squares += offset * offset
            means[a, j] = origin + total / seats.counts[a]
            spreads[a] += squares - total * total / seats.counts[a]


@inlined
def _move_cost(points: np.ndarray, point: int, planes: np.ndarray, link: int) -> float:
    """What moving the point along the link adds to its squared distance."""
    width = points.shape[1]
    cost = planes[link, width] + planes[link, 0] * points[point, 0]
    cost += planes[link, 1] * points[point, 1] + planes[link, 2] * points[point, 2]
    for j in range(3, width):
        cost += planes[link, j] * points[point, j]
    return cost


@inlined
def _leave(seats: Seating, point: int) -> None:
    """Take the point out of its cluster."""
    a, slot = seats.labels[point], seats.slots[point]
    seats.counts[a] -= 1
    last = seats.members[a, seats.counts[a]]
    seats.members[a, slot], seats.slots[last] = last, slot
    seats.labels[point] = -1 - a


@inlined
def _join(seats: Seating, graph: Graph, point: int, a: int) -> None:
    """Put the point in a cluster, where it may be the cheapest to move on."""
    seats.members[a, seats.counts[a]], seats.slots[point] = point, seats.counts[a]
    seats.counts[a] += 1
    seats.labels[point] = a
    for link in range(graph.starts[a], graph.starts[a + 1]):
        cost = _move_cost(seats.points, point, graph.planes, link)
        if cost < graph.costs[link]:
            graph.costs[link], graph.movers[link] = cost, point


@kernel
def _evict(seats: Seating, graph: Graph, waiting: np.ndarray, n_waiting: int) -> int:
    """Cost every link for the new centres, and queue the points that would gain by moving."""
    points, members, centers, planes = seats.points, seats.members, seats.centers, graph.planes
    width = points.shape[1]
    for a in range(len(centers)):
        for link in range(graph.starts[a], graph.starts[a + 1]):
            b = graph.targets[link]
            planes[link, width] = 0.0
            for j in range(width):
                apart = centers[b, j] - centers[a, j]
                planes[link, j] = -2 * apart
                planes[link, width] += apart * (centers[b, j] + centers[a, j])
            worthwhile = seats.prices[a] - seats.prices[b] - 1e-9
            least, mover = np.inf, 0
            for slot in range(seats.counts[a] - 1, -1, -1):
                point = members[a, slot]
                cost = _move_cost(points, point, planes, link)
                if cost < worthwhile:
                    _leave(seats, point)
                    waiting[n_waiting] = point
                    n_waiting += 1
                elif cost < least:
                    least, mover = cost, point
            graph.costs[link], graph.movers[link] = least, mover
    return n_waiting


@kernel
def _reseat(
    seats: Seating,
    graph: Graph,
    waiting: np.ndarray,
    n_waiting: int,
    distances: np.ndarray,
    paths: np.ndarray,
) -> None:
    """Seat the waiting points in their cheapest clusters, first those that displace nobody."""
    for may_displace in range(2):
        for turn in range(n_waiting):
            point = waiting[turn]
            home = -1 - seats.labels[point]
            if home < 0:
                continue
            best, least = home, seats.prices[home]
            for link in range(graph.starts[home], graph.starts[home + 1]):
                b = graph.targets[link]
                cost = _move_cost(seats.points, point, graph.planes, link) + seats.prices[b]
                if cost < least:
                    best, least = b, cost
            if may_displace or seats.counts[best] < seats.sizes[best]:
                _join(seats, graph, point, best)
            if seats.counts[best] > seats.sizes[best]:
                b = _find_room(seats, graph, best, distances, paths)
                while b != best:
                    mover = paths[1, b]
                    a = seats.labels[mover]
                    _leave(seats, mover)
                    _join(seats, graph, mover, b)
                    b = a


@inlined
def _find_room(
    seats: Seating, graph: Graph, source: int, distances: np.ndarray, paths: np.ndarray
) -> int:
    """Dijkstra's search from an overfull cluster to the nearest with room, which is returned.

    ``paths[0]`` lists the clusters reached, finished ones first; ``paths[1, b]`` is the point that
    would move into ``b``. Prices rise so that every move on the path is free.
    """
    prices, costs, movers = seats.prices, graph.costs, graph.movers
    paths[0, 0], distances[source] = source, 0.0
    done, reached, a = 0, 1, source
    while seats.counts[a] >= seats.sizes[a]:
        done += 1
        for link in range(graph.starts[a], graph.starts[a + 1]):
            b = graph.targets[link]
            base = distances[a] + prices[b] - prices[a]
            if distances[b] <= distances[a] or base + costs[link] >= distances[b]:
                continue
            if seats.labels[movers[link]] != a:
                _recost(seats, graph, a, link)
            distance = max(base + costs[link], distances[a])
            if distance < distances[b]:
                if distances[b] == np.inf:
                    paths[0, reached] = b
                    reached += 1
                distances[b], paths[1, b] = distance, movers[link]
        nearest, least = done, np.inf
        for place in range(done, reached):
            if distances[paths[0, place]] < least:
                nearest, least = place, distances[paths[0, place]]
        a = paths[0, nearest]
        paths[0, nearest], paths[0, done] = paths[0, done], a
    total = distances[a]
    for place in range(reached):
        b = paths[0, place]
        if place < done:
            prices[b] += total - distances[b]
        distances[b] = np.inf
    return a


@inlined
def _recost(seats: Seating, graph: Graph, a: int, link: int) -> None:
    """Find the link's cheapest mover, after the last one has left."""
    points, members, planes, bound = seats.points, seats.members, graph.planes, graph.costs[link]
    least, mover = np.inf, 0
    for slot in range(seats.counts[a] - 1, -1, -1):
        cost = _move_cost(points, members[a, slot], planes, link)
        if cost < least:
            least, mover = cost, members[a, slot]
        if cost <= bound:  # a twin of the last: spares a scan for each of many equal points
            break
    graph.costs[link], graph.movers[link] = least, mover
