"""Velocities split into the mean of a group and a residual."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.tracks.groups import (
    POLAR_LATITUDE,
    Places,
    group_order,
    group_sums,
    polar_turns,
    ratio,
    turn_between,
)
from xr_regimes.numerics.tracks.sampling import changes


class Record(NamedTuple):
    """The rows that have a velocity, ordered by drifter and time."""

    drifter: np.ndarray
    seconds: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    velocity: np.ndarray
    labels: np.ndarray  # -1 where the row is no member
    homes: np.ndarray  # the group where each row lies, member or not


class Residuals(NamedTuple):
    """The two factors of every lagged product: ``own`` at a member, ``lagged`` along its track."""

    means: np.ndarray  # of each group
    drifters: np.ndarray  # how many each group holds
    members: np.ndarray  # rows, by group and then by drifter and time
    labels: np.ndarray  # of the members
    starts: np.ndarray  # whether a member is its drifter's first in the group
    own: np.ndarray  # of the members, about the mean of their group
    lagged: np.ndarray  # of every row, about the mean of its home
    turns: np.ndarray  # take `lagged` along each member's track to the directions of `own`


def split_velocities(record: Record, places: Places, *, leave_out: bool) -> Residuals:
    """Means and residuals. With ``leave_out``, ``lagged`` is about the other drifters' mean."""
    k, homes = len(places.counts), record.homes
    members = np.flatnonzero(record.labels >= 0)
    members = members[group_order(record.labels[members], k)]
    labels = record.labels[members]
    polar, to_center = polar_turns(record.lon, homes, places)
    lagged = record.velocity.copy()
    lagged[polar] *= to_center
    own = lagged[members]
    sums = group_sums(labels, own, k)
    means = ratio(sums, places.counts)
    lagged -= _means_of_others(lagged, record, sums, places.counts) if leave_out else means[homes]
    own -= means[labels]

    turns = np.broadcast_to(1 + 0j, len(members))
    if len(polar) or np.abs(record.lat).max() > POLAR_LATITUDE:
        carried = _carried_directions(record.lon, record.lat)
        carried[polar] /= to_center
        lagged *= carried
        turns = 1 / carried[members]
    starts = changes(labels) | changes(record.drifter[members])
    drifters = np.bincount(labels[starts], minlength=k)
    return Residuals(means, drifters, members, labels, starts, own, lagged, turns)


def _means_of_others(
    velocity: np.ndarray, record: Record, sums: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """For each row, its home's mean without its drifter, or with it where there is no other."""
    # A visit is a stretch of one drifter's rows in one group; a pair gathers all such visits.
    visits = np.flatnonzero(changes(record.homes) | changes(record.drifter))
    k, is_member = len(counts), record.labels >= 0
    keys = record.drifter[visits].astype(np.int64) * k + record.homes[visits]
    pairs, pair = np.unique(keys, return_inverse=True)
    own_sums = group_sums(pair, np.add.reduceat(velocity * is_member, visits), len(pairs))
    own_counts = group_sums(pair, np.add.reduceat(is_member, visits, dtype=int), len(pairs))
    group = pairs % k
    shared = own_counts < counts[group]
    means = ratio(sums[group] - shared * own_sums, counts[group] - shared * own_counts)
    return np.repeat(means[pair], np.diff(visits, append=len(velocity)))


def _carried_directions(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Factors from each row's east and north to directions that a track keeps across a pole."""
    steps = np.ones(len(lon), complex)
    polar = np.abs(lat) > POLAR_LATITUDE
    rows = 1 + np.flatnonzero(polar[1:] & polar[:-1])
    steps[rows] = turn_between(lon[rows], lon[rows - 1], lat[rows])
    return np.cumprod(steps, out=steps)


def correlation_of(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation about zero of two series, real or complex; 0 if either is all zero."""
    a, b = (np.ascontiguousarray(series).view(float) for series in (a, b))
    norm = np.sqrt((a * a).sum() * (b * b).sum())  # BLAS would round by its number of threads
    return float((a * b).sum() / norm) if norm else 0.0


def covariances(residuals: Residuals, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The xx, xy and yy covariance of each group's members."""
    u, v = residuals.own.real, residuals.own.imag
    return tuple(
        ratio(group_sums(residuals.labels, a * b, len(counts)), counts)
        for a, b in ((u, u), (u, v), (v, v))
    )


def principal_axes(xx: np.ndarray, xy: np.ndarray, yy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The larger and smaller eigenvalue, and the larger's angle anticlockwise from east."""
    middle, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return middle + spread, middle - spread, np.degrees(np.arctan2(2 * xy, xx - yy)) / 2
