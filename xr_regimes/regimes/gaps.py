"""Missing data: land, empty snapshots, and cells that come and go."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.gapfill import fill_gaps
from xr_regimes.numerics.fields.matrix import Matrix

GAP_POLICIES = ("auto", "drop", "fill")

_MOST_DROPPED = 0.05


class Observed(NamedTuple):
    """A variable's raw values, and their survey over the snapshots that are used."""

    raw: Matrix
    survey: ops.Survey
    n_snapshots: int

    @property
    def is_gappy(self) -> np.ndarray:
        return (self.survey.n_valid > 0) & (self.survey.n_valid < self.n_snapshots)


def observe(
    matrices: Mapping[Hashable, Matrix], gaps: str
) -> tuple[dict[Hashable, Observed], np.ndarray]:
    """Each variable surveyed, and filled if asked; and which snapshots have every variable."""
    surveys = {name: _checked(name, ops.survey(raw)) for name, raw in matrices.items()}
    present = {
        name: np.ones(raw.shape[0], bool)
        if surveys[name].n_valid.max() == raw.shape[0]
        else raw.run(ops.rows_with_data())[0]
        for name, raw in matrices.items()
    }
    has_data = np.logical_and.reduce(list(present.values()))
    count = int(has_data.sum())
    if count == 0:
        raise ValueError(f"No snapshot has all of {list(matrices)}. Choose fewer with var=.")
    observed = {}
    for name, raw in matrices.items():
        survey = surveys[name] if present[name].sum() == count else ops.survey(raw, has_data)
        observed[name] = Observed(raw, survey, count)
        if gaps == "fill" and observed[name].is_gappy.any():
            filled = fill_gaps(raw, survey, has_data)
            observed[name] = Observed(filled, ops.survey(filled, has_data), count)
    return observed, has_data


def _checked(name: Hashable, survey: ops.Survey) -> ops.Survey:
    if not survey.n_valid.any():
        raise ValueError(f"{name!r} is missing everywhere. Check the selection, or pass var=.")
    if not np.isfinite(survey.variance).all():
        raise ValueError(
            f"{name!r} holds infinite values, or values too large to square. Mask them first, as "
            "in data.where(np.isfinite(data))."
        )
    return survey


def usable_cells(name: Hashable, observed: Observed, weights: np.ndarray, gaps: str) -> np.ndarray:
    """The weights, with 0 for every cell that some snapshot lacks."""
    is_sea = observed.survey.n_valid > 0
    if np.isnan(weights[is_sea]).any():
        raise ValueError(
            f"weights is NaN at cells where {name!r} has data. To leave those cells out, pass "
            "weights.fillna(0)."
        )
    weights = np.where(is_sea, weights, 0)
    if not weights.any():
        raise ValueError(f"weights is 0 wherever {name!r} has data; some cell must count.")
    share = weights[observed.is_gappy].sum() / weights.sum()
    weights[observed.is_gappy] = 0
    if gaps == "drop" and not weights.any():
        raise ValueError(f'No cell of {name!r} has data at all times. Use gaps="fill".')
    if gaps == "auto" and share > _MOST_DROPPED:
        raise ValueError(
            f"{share:.1%} of the area of {name!r} is missing at some times and not at others. "
            'Pass gaps="drop" to leave those cells out (sea ice), or gaps="fill" to reconstruct '
            "them (clouds)."
        )
    return weights
