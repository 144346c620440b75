"""The three methods: their parameters, checked, and the labels that each gives a record."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_regimes.checks import check_choice, check_count, check_number, warn
from xr_regimes.numerics.fields import graph
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.kmeans import KMeans
from xr_regimes.numerics.fields.links import above
from xr_regimes.numerics.fields.modules import find_modules
from xr_regimes.numerics.fields.overlap import by_falling_size
from xr_regimes.numerics.fields.som import Settings, fit_som
from xr_regimes.numerics.memory import require_memory
from xr_regimes.regimes.axes import dates, elapsed_days
from xr_regimes.regimes.grids import on_grid
from xr_regimes.regimes.record import Record

MOST_CLUSTERS = 1000
MOST_UNITS = 2500


class Outcome(NamedTuple):
    """A method's answer, on the rows of a record."""

    labels: np.ndarray
    n_regimes: int
    squared: np.ndarray | None = None  # distances to the own centroid, if the method has them
    codebook: np.ndarray | None = None
    scalars: Mapping[str, float] = {}
    approximation: str = ""
    spread: np.ndarray | None = None  # of the projections on each centroid, if it has those too


class EmptyGraphError(ValueError):
    """Infomap has nothing to search."""


def check_room(record: Record, n_regimes: int) -> None:
    """Refuse regimes whose maps, or whose distances to every snapshot, cannot fit in memory."""
    n_cells = sum(part.grid.size for part in record.parts)
    require_memory(
        n_regimes * (16 * record.rows.size + 48 * n_cells),
        f"{n_regimes:,} regimes of {record.rows.size:,} snapshots by {n_cells:,} cells",
        "Ask for fewer regimes, or coarsen the data.",
    )


@dataclass(frozen=True)
class KMeansMethod:
    name: ClassVar[str] = "kmeans"

    k: int
    n_init: int
    max_iter: int

    def __post_init__(self) -> None:
        for field in fields(self):
            check_count(field.name, getattr(self, field.name))
        if self.k > MOST_CLUSTERS:
            raise ValueError(f"k={self.k} is past the limit of {MOST_CLUSTERS} regimes. Lower k.")

    def precision(self, data: xr.Dataset, n_snapshots: int) -> type:
        return np.float32

    def label(self, record: Record, seed: int, progress: bool | None) -> Outcome:
        check_room(record, self.k)
        if "kmeans" not in record.shared:
            record.shared["kmeans"] = KMeans(record.matrix, seed)
        found = record.shared["kmeans"].fit(int(self.k), self.n_init, self.max_iter, progress)
        note = f"stopped with {found.n_astray} snapshots nearer to another centroid" * (
            found.n_astray > 0
        )
        if note and found.n_rounds == self.max_iter:
            warn(f"k-means did not converge in max_iter={self.max_iter} iterations; raise it.")
        labels = np.empty_like(found.labels)
        labels[record.chronology] = by_falling_size(found.labels[record.chronology])
        spread = np.empty(self.k)
        spread[labels] = found.spread[found.labels]
        return Outcome(labels, int(self.k), found.squared, approximation=note, spread=spread)


@dataclass(frozen=True)
class SomMethod:
    name: ClassVar[str] = "som"

    shape: tuple[int, int]
    epochs: int
    learning_rate: float
    sigma: float
    topology: str
    order: str
    init: xr.DataArray | xr.Dataset | None

    def __post_init__(self) -> None:
        if np.ndim(self.shape) != 1 or len(self.shape) != 2:
            raise ValueError(f"shape must be (rows, columns), such as (2, 2), not {self.shape!r}.")
        if math.prod(check_count("Each side of shape", side) for side in self.shape) > MOST_UNITS:
            raise ValueError(f"A {self.shape} map is past the limit of {MOST_UNITS} units.")
        check_count("epochs", self.epochs)
        check_number("learning_rate", self.learning_rate, above=0, below=1 + 1e-9)
        check_number("sigma", self.sigma, above=0)
        check_choice("topology", self.topology, ("rectangular", "hexagonal"))
        check_choice("order", self.order, ("shuffled", "time"))

    @property
    def settings(self) -> Settings:
        shape = int(self.shape[0]), int(self.shape[1])
        rates = float(self.learning_rate), float(self.sigma)
        return Settings(shape, self.topology, int(self.epochs), *rates, self.order)

    def precision(self, data: xr.Dataset, n_snapshots: int) -> type:
        # Last weights are not averaged, so here float32's rounding would show in float64 data.
        is_double = any(field.dtype == np.float64 for field in data.data_vars.values())
        return np.float64 if self.order == "time" and is_double else np.float32

    def label(self, record: Record, seed: int, progress: bool | None) -> Outcome:
        check_room(record, math.prod(self.shape))
        init = None if self.init is None else self._first_codebook(self.init, record)
        found = fit_som(record.matrix, self.settings, record.chronology, init, seed, progress)
        scalars = {
            "quantization_error": found.quantization_error / record.unit,
            "topographic_error": found.topographic_error,
        }
        note = found.sketch_rank and f"trained in {found.sketch_rank} approximate leading EOFs"
        return Outcome(found.labels, len(found.codebook), None, found.codebook, scalars, note or "")

    def _first_codebook(self, init: xr.DataArray | xr.Dataset, record: Record) -> np.ndarray:
        n_units, values = math.prod(self.shape), []
        for part in record.parts:
            first: Any = init.get(part.name) if isinstance(init, xr.Dataset) else init
            if not isinstance(first, xr.DataArray) or first.sizes.get("regime") != n_units:
                raise ValueError(
                    f"init must be a DataArray with {n_units} fields of {part.name!r} along a "
                    "dimension called 'regime', such as an earlier result's codebook."
                )
            if "field" in first.dims:
                first = first.sel(field=str(part.name))
            elif len(record.parts) > 1 and first is init:
                raise ValueError("With several variables, init needs a 'field' dimension.")
            first = on_grid(first, part.grid, "init", keep=["regime"])
            values.append(first.values.reshape(n_units, -1))
        codebook = record.to_working(values)
        if not np.isfinite(codebook).all():
            raise ValueError("init is NaN or infinite at cells where the data have values.")
        return codebook


@dataclass(frozen=True)
class InfomapMethod:
    name: ClassVar[str] = "infomap"

    thr: float
    similarity: str
    min_size: int
    n_trials: int
    neighbors: int | None
    exclude: Any

    def __post_init__(self) -> None:
        check_number("thr", self.thr)
        check_choice("similarity", self.similarity, ("cosine", "correlation"))
        check_count("min_size", self.min_size)
        check_count("n_trials", self.n_trials)
        if self.neighbors is not None:
            check_count("neighbors", self.neighbors)
        _window_days(self.exclude)

    def precision(self, data: xr.Dataset, n_snapshots: int) -> type:
        graph.check_size(n_snapshots)
        return np.float64

    def label(self, record: Record, seed: int, progress: bool | None) -> Outcome:
        if record.rows.size < 3:
            raise ValueError(f"Infomap needs at least 3 snapshots, not {record.rows.size}.")
        # A sweep starts from its lowest threshold, whose links include all the others'.
        if "graph" not in record.shared:
            record.shared["graph"] = self.build_graph(record, progress)
        outcome = self._search(record.shared["graph"], record.rows.size, seed)
        check_room(record, outcome.n_regimes)
        return outcome

    def build_graph(self, record: Record, progress: bool | None) -> graph.Graph:
        """The links between the record's rows."""
        exclusion = self._exclusion(record)
        terms = similarity_terms(record, self.similarity)
        return graph.similarity_graph(
            record.matrix, terms, self.thr, self.neighbors, exclusion, progress
        )

    def _search(self, found: graph.Graph, n_rows: int, seed: int) -> Outcome:
        """The modules of a graph, once cut to this threshold."""
        threshold = found.threshold(self.thr)
        links = above([found.links], threshold)
        remedy = ""
        if found.mean > 0.99:
            remedy = (
                f" The mean similarity is {found.mean:.6f}: the snapshots mostly share their "
                "mean field. Cluster data.regimes.anomalies() instead."
            )
        if not len(links):
            raise EmptyGraphError(f"thr={self.thr:g} keeps no link. {_working_thr(found)}{remedy}")
        if remedy:
            warn(f"These modules say little.{remedy}")
        labels, codelength = find_modules(links, n_rows, self.min_size, self.n_trials, seed)
        if labels.max() < 0:
            raise EmptyGraphError(
                f"No module has min_size={self.min_size} members; lower it or thr."
            )
        scalars = {"threshold": threshold, "n_links": len(links), "codelength": codelength}
        return Outcome(labels, int(labels.max()) + 1, scalars=scalars)

    def _exclusion(self, record: Record) -> graph.Exclusion:
        """The day and ensemble member of each row, if nearby dates are not to be linked."""
        member, step = np.divmod(record.rows, record.fields.sizes[record.dims[-1]])
        if self.exclude is None:
            return graph.Exclusion(step, member, -1.0)
        days = elapsed_days(dates(record.fields, record.dims[-1], "exclude="))
        return graph.Exclusion(days[step], member, _window_days(self.exclude) + 1e-9)


def _window_days(exclude: Any) -> float:
    if exclude is None:
        return 0.0
    # pandas reads a bare number as nanoseconds.
    is_bare = np.asarray(exclude).dtype.kind in "iufb" or str(exclude).replace(".", "").isdigit()
    days = pd.to_timedelta(exclude, errors="coerce") / np.timedelta64(1, "D")
    if is_bare or not days >= 0:
        raise ValueError(f'exclude must be a length of time, such as "10D", not {exclude!r}.')
    return float(days)


def _working_thr(found: graph.Graph) -> str:
    if found.spread < 1e-14:
        return "All pairs of snapshots are equally similar, so no thr would."
    if found.highest <= graph.LEAST_WEIGHT:
        return "No pair that may be linked has a positive similarity, so no thr would."
    most = math.floor((found.highest - found.mean) / found.spread * 1000) / 1000
    return f"Any thr below {most:g} would; 0 keeps the pairs that are more similar than average."


def similarity_terms(record: Record, similarity: str) -> graph.Cosines:
    """What turns the centred rows' dot products into similarities."""
    means, constants = (
        [],
        np.zeros((len(record.parts), sum(p.columns.source.size for p in record.parts))),
    )
    start = 0
    for index, part in enumerate(record.parts):
        mean, factor = part.columns.mean * part.columns.factor, part.columns.factor
        if similarity == "correlation":
            level = factor / np.linalg.norm(factor)
            constants[index, start : start + level.size] = level
            mean = mean - (mean @ level) * level
        means.append(mean)
        start += mean.size
    mean = np.concatenate(means)
    patterns = np.vstack([mean, constants]) if similarity == "correlation" else mean[None]
    matrix = record.matrix
    norms, dots = matrix.run(ops.squared_norms(matrix), ops.products(record.reduced(patterns)))
    return graph.cosines(norms, dots[:, 0], float(mean @ mean), dots[:, 1:])


Method = KMeansMethod | SomMethod | InfomapMethod
METHODS: dict[str, Any] = {cls.name: cls for cls in (KMeansMethod, SomMethod, InfomapMethod)}


def from_arguments(cls: Any, arguments: Mapping[str, Any]) -> Any:
    """A dataclass from those of a call's arguments that are its fields."""
    return cls(**{field.name: _plain(arguments[field.name]) for field in fields(cls)})


def _plain(value: Any) -> Any:
    """A sweep's ``knee`` or ``best`` as the argument that it stands for."""
    if isinstance(value, xr.DataArray) and value.name in ("knee", "best") and value.ndim == 0:
        choice = value.values.item()
        return tuple(map(int, choice.split("x"))) if isinstance(choice, str) else choice
    return value
