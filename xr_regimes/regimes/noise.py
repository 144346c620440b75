"""Do the data cluster better than Gaussian noise with the same spectra?"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.checks import check_count
from xr_regimes.numerics.fields import eofs, resampling
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.matrix import Dense, rows_within_budget
from xr_regimes.numerics.fields.starts import Partition, explore
from xr_regimes.numerics.progress import progress_bar
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.record import Record, build_record, grid_of, thinned
from xr_regimes.regimes.stored import Stored
from xr_regimes.regimes.variables import as_dataset, select_fields
from xr_regimes.regimes.weights import cell_weights

_RANK = 32
_STARTS = 4
_MOST_SNAPSHOTS = 20_000
_MOST_TRANSFORMED_VALUES = 10_000_000
_SKEWED = 0.5


class _Experiment(NamedTuple):
    record: Record
    scores: np.ndarray  # oldest first
    statistic: Callable[[np.ndarray, int], float]  # of such scores, and a seed
    stride: int


def noise_test(
    result: Labelled,
    data: Labelled,
    n: int,
    transform: Callable[[Any], Labelled] | None,
    seed: int,
    progress: bool | None,
) -> xr.Dataset:
    """The variance that k-means explains, in the data and in ``n`` surrogates."""
    n, stored = check_count("n", n), Stored(result, "noise_test")
    rng = np.random.default_rng(check_count("seed", seed, least=0))
    k = int(np.count_nonzero(stored.result["counts"].values))
    if k < 2:
        raise ValueError("noise_test needs a fit with at least two regimes.")
    if transform is not None and not callable(transform):
        raise TypeError(f"transform must be a function of the data, not {transform!r}.")
    record, scores, statistic, stride = (
        _direct(stored, data, k, rng)
        if transform is None
        else _transformed(stored, data, k, transform, rng)
    )
    members = record.rows[record.chronology] // record.fields.sizes[record.dims[-1]]
    ends = [0, *(1 + np.flatnonzero(np.diff(members))), members.size]
    runs = [slice(*pair) for pair in itertools.pairwise(ends)]
    observed, null = statistic(scores, int(rng.integers(2**31))), np.empty(n)
    with progress_bar("Surrogates", n, progress) as bar:
        for index in range(n):
            surrogate = resampling.random_phases(scores, runs, rng)
            null[index] = statistic(surrogate, int(rng.integers(2**31)))
            bar.update()
    attrs = provenance("noise_test", n=n, k=k, seed=seed, transform=transform is not None)
    attrs["approximation"] = f"{scores.shape[1]} principal components of one snapshot in {stride}"
    # Rounding must not break a tie: with k snapshots or few more, every record scores alike.
    p_value = (1 + np.count_nonzero(null >= observed - 1e-6)) / (1 + n)
    explained = "share of variance explained by k-means"
    return xr.Dataset(
        {
            "statistic": ((), observed, {"long_name": explained}),
            "null": ("surrogate", null, {"long_name": f"{explained} in Gaussian surrogates"}),
            "p_value": ((), p_value, {"long_name": "chance of so high a share in noise"}),
        },
        attrs=attrs,
    )


def _direct(stored: Stored, data: Labelled, k: int, rng: np.random.Generator) -> _Experiment:
    fields, dims = stored.conform(data)
    fields, stride = thinned(fields, dims, _MOST_SNAPSHOTS)
    full = stored.record(fields, dims)
    record = stored.in_eofs(full)
    scores, total = _components(record, k, rng)
    _refuse_skewed(full, _partition(scores, k, 0).labels, k, rng)

    def statistic(series: np.ndarray, seed: int) -> float:
        return _partition(series, k, seed).explained / total

    return _Experiment(record, scores[record.chronology], statistic, stride)


def _transformed(
    stored: Stored, data: Labelled, k: int, transform: Callable, rng: np.random.Generator
) -> _Experiment:
    fields, dims = select_fields(data, None, _dims_in(stored, data))
    n_cells = sum(grid_of(field, dims).size for field in fields.data_vars.values())
    most = min(_MOST_SNAPSHOTS, max(_MOST_TRANSFORMED_VALUES // n_cells, 100, 5 * k))
    fields, stride = thinned(fields, dims, most)
    fields = fields.compute()
    weights = {
        name: cell_weights("area", field, grid_of(field, dims), as_dataset(data))
        for name, field in fields.data_vars.items()
    }
    record = build_record(fields, dims, weights, stored.parameters["gaps"])
    scores, patterns = eofs.leading_eofs(record.matrix, 2 * _RANK, rng)
    rebuild = _rebuilder(record, patterns)

    def statistic(series: np.ndarray, seed: int) -> float:
        rebuilt = rebuild(series)
        if isinstance(data, xr.DataArray):
            rebuilt = next(iter(rebuilt.data_vars.values())).rename(data.name)
        fitted = stored.in_eofs(stored.record(*stored.conform(transform(rebuilt))))
        components, total = _components(fitted, k, np.random.default_rng(seed))
        return _partition(components, k, seed).explained / total

    return _Experiment(record, scores[record.chronology], statistic, stride)


def _dims_in(stored: Stored, data: Labelled) -> list[Hashable] | None:
    dims = stored.parameters["dim"]
    return dims if set(dims) <= set(as_dataset(data).dims) else None


def _rebuilder(record: Record, patterns: np.ndarray) -> Callable[[np.ndarray], Any]:
    """A function from chronological scores on ``patterns`` to fields like the record's."""
    means = record.to_raw(np.zeros((1, patterns.shape[1])))
    maps = [
        np.vstack([raw - mean, mean]).astype(
            np.result_type(record.fields[part.name].dtype, np.float32)
        )
        for part, raw, mean in zip(record.parts, record.to_raw(patterns), means, strict=True)
    ]
    n_samples = math.prod(record.fields.sizes[dim] for dim in record.dims)

    def rebuild(series: np.ndarray) -> xr.Dataset:
        amounts = np.full((n_samples, len(patterns) + 1), np.nan, np.float32)
        amounts[record.rows[record.chronology]] = np.column_stack([series, np.ones(len(series))])
        rebuilt = {}
        for part, basis in zip(record.parts, maps, strict=True):
            field = record.fields[part.name].variable
            ordered = field.transpose(*record.dims, ...)
            values = (amounts @ basis).reshape(ordered.shape)
            rebuilt[part.name] = ordered.copy(deep=False, data=values).transpose(*field.dims)
        return record.fields.assign(rebuilt)

    return rebuild


def _components(record: Record, k: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The leading principal components, and the whole record's sum of squares."""
    norms = record.matrix.run(ops.squared_norms(record.matrix))[0]
    if record.rows.size <= k or not norms.any():
        raise ValueError(
            f"noise_test needs more than {k} distinct snapshots; pass a longer record."
        )
    scores = eofs.sketch(record.matrix, norms, rng)
    return eofs.leading_eofs(Dense(scores), max(_RANK, k), rng)[0], float(norms.sum())


def _partition(scores: np.ndarray, k: int, seed: int) -> Partition:
    return explore(scores, k, _STARTS, 100, seed)[0]


def _refuse_skewed(record: Record, labels: np.ndarray, k: int, rng: np.random.Generator) -> None:
    """Regimes skew a field too, so the skew must remain within them to count."""
    n_rows = record.rows.size
    rows = np.sort(rng.permutation(n_rows)[: rows_within_budget(record.matrix, 1500)])
    sample = record.matrix.run(ops.take(rows, n_rows))[0]
    within = (
        sample - ops.group_means(Dense(sample), labels[rows], k).astype(np.float32)[labels[rows]]
    )
    limit = min(max(_SKEWED, 2 * math.sqrt(6 / rows.size)), 1.0)
    start = 0
    for part in record.parts:
        columns = slice(start, start + part.columns.source.size)
        start = columns.stop
        skews = [resampling.pooled_skewness(values[:, columns]) for values in (sample, within)]
        if min(map(abs, skews)) > limit:
            raise ValueError(
                f"{part.name!r} is skewed (skewness {skews[0]:.1f}), so it would differ from "
                "Gaussian noise with or without regimes. Pass the Gaussian fields that it comes "
                "from, and transform=, as in "
                "noise_test(uv, transform=lambda uv: uv.regimes.kinetic_energy())."
            )
