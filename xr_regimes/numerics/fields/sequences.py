"""Labels in time order: their spells, and how often one regime follows another."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import kernel
from xr_regimes.numerics.threads import stop_if_abandoned, thread_map

_MOST_MOVES = 10_000
_LABEL, _LENGTH, _PREVIOUS, _NEXT = range(4)


class Spells(NamedTuple):
    """Runs of one regime: the first position and length of each, and whether its ends are seen."""

    first: np.ndarray
    length: np.ndarray
    is_censored: np.ndarray


def find_spells(labels: np.ndarray, stretches: np.ndarray) -> Spells:
    """The spells of every regime. None spans two stretches, and -1 has none."""
    first, length, opens = _runs(labels, stretches)
    is_blank = labels[first] < 0
    is_censored = opens | np.roll(opens, -1) | np.roll(is_blank, 1) | np.roll(is_blank, -1)
    return Spells(first[~is_blank], length[~is_blank], is_censored[~is_blank])


def _runs(labels: np.ndarray, stretches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each run of one label begins, its length, and whether it opens a stretch."""
    opens = np.diff(stretches, prepend=-1) != 0
    first = np.flatnonzero(opens | (labels != np.roll(labels, 1)))
    return first, np.diff(first, append=labels.size), opens[first]


class Transitions(NamedTuple):
    """For each pair of regimes: the count, its mean with the spells permuted, and its p-value."""

    counts: np.ndarray
    expected: np.ndarray
    p_value: np.ndarray


def transition_test(
    labels: np.ndarray, stretches: np.ndarray, n_regimes: int, lag: int, n: int, seed: int
) -> Transitions:
    """Count the labels ``lag`` steps apart, and compare with ``n`` permutations of the spells.

    A free permutation would put spells of one regime side by side, and so have too few changes.
    These come from a reversible chain of small moves that never does. The record takes a random
    place in that chain, which makes the test valid however slowly the chain mixes.
    """
    chain = _linked(labels, stretches, lag)
    spells = np.flatnonzero(chain[:, _LABEL] >= 0)
    counts = _counted(chain, n_regimes)
    rng = np.random.default_rng(seed)

    def walk(leg: tuple[int, np.random.Generator]) -> np.ndarray:
        n_samples, generator = leg
        permuted, tally = chain.copy(), np.zeros((2, n_regimes, n_regimes), np.int64)
        for _ in range(n_samples):
            stop_if_abandoned()
            draws = generator.integers(2 * spells.size, size=(min(4 * spells.size, _MOST_MOVES), 2))
            _permute(permuted, spells, draws)
            sample = _counted(permuted, n_regimes)
            tally[0] += sample
            tally[1] += sample >= counts
        return tally

    before = int(rng.integers(n + 1))
    total, as_many = np.add(*thread_map(walk, zip((before, n - before), rng.spawn(2), strict=True)))
    return Transitions(counts, total / n, (1 + as_many) / (1 + n))


def _linked(labels: np.ndarray, stretches: np.ndarray, lag: int) -> np.ndarray:
    """Runs as a linked list. ``lag`` steps of -1 around each stretch keep pairs from crossing."""
    first, length, opens = _runs(labels, stretches)
    runs = np.column_stack([labels[first], length])
    runs = np.insert(runs, [*np.flatnonzero(opens), len(runs)], (-1, lag), axis=0)
    places = np.arange(len(runs))
    return np.column_stack([runs, places - 1, places + 1]).astype(np.int32)


def _counted(chain: np.ndarray, n_regimes: int) -> np.ndarray:
    counts = np.zeros((n_regimes + 1, n_regimes + 1), np.int64)
    _count(chain, counts)
    return counts[:-1, :-1]  # -1 indexed the last row and column


@kernel
def _count(chain: np.ndarray, counts: np.ndarray) -> None:
    """Walk the runs with two pointers, which the first run puts ``lag`` steps apart."""
    early, late = 0, chain[0, _NEXT]
    early_left, late_left = chain[early, _LENGTH], chain[late, _LENGTH]
    while late < len(chain) - 1:
        steps = early_left if early_left < late_left else late_left
        counts[chain[early, _LABEL], chain[late, _LABEL]] += steps
        early_left -= steps
        late_left -= steps
        if early_left == 0:
            early = chain[early, _NEXT]
            early_left = chain[early, _LENGTH]
        if late_left == 0:
            late = chain[late, _NEXT]
            late_left = chain[late, _LENGTH]


@kernel
def _permute(chain: np.ndarray, spells: np.ndarray, draws: np.ndarray) -> None:
    """For each drawn pair of spells, try to swap them or to move the first behind the second."""
    for move in range(len(draws)):
        a, b = spells[draws[move, 0] >> 1], spells[draws[move, 1] >> 1]
        before_a, after_a, after_b = chain[a, _PREVIOUS], chain[a, _NEXT], chain[b, _NEXT]
        own, left, right = chain[a, _LABEL], chain[before_a, _LABEL], chain[after_a, _LABEL]
        other, other_right = chain[b, _LABEL], chain[after_b, _LABEL]
        if draws[move, 0] & 1:
            other_left = chain[chain[b, _PREVIOUS], _LABEL]
            # Spells that open or close a stretch trade places only with their like.
            is_alike = ((left < 0) == (other_left < 0)) & ((right < 0) == (other_right < 0))
            fits = (own != other_left) & (own != other_right) & (other != left) & (other != right)
            if is_alike & fits:
                chain[a, _LABEL], chain[b, _LABEL] = other, own
                chain[a, _LENGTH], chain[b, _LENGTH] = chain[b, _LENGTH], chain[a, _LENGTH]
        else:
            is_inside = (left >= 0) & (right >= 0) & (other_right >= 0)
            if is_inside & (left != right) & (own != other) & (own != other_right):
                chain[before_a, _NEXT], chain[after_a, _PREVIOUS] = after_a, before_a
                chain[a, _PREVIOUS], chain[a, _NEXT] = b, after_b
                chain[b, _NEXT], chain[after_b, _PREVIOUS] = a, a


def later(labels: np.ndarray, stretches: np.ndarray, lag: int) -> np.ndarray:
    """Each label moved ``lag`` steps on within its stretch; -1 where none arrives."""
    source = np.arange(labels.size) - max(-labels.size, min(lag, labels.size))
    inside = source.clip(0, labels.size - 1)
    return np.where((source == inside) & (stretches[inside] == stretches), labels[inside], -1)
