"""Calls that find regimes."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal

import xarray as xr

from xr_regimes.regimes.accessor.base import Wrapper

Names = str | Iterable[str] | None
Weights = Literal["area"] | xr.DataArray | None
Gaps = Literal["auto", "drop", "fill"]


class FitMethods(Wrapper):
    def kmeans(
        self,
        k: int = 4,
        *,
        n_init: int = 30,
        max_iter: int = 300,
        var: Names = None,
        dim: Names = None,
        weights: Weights = "area",
        gaps: Gaps = "auto",
        n_eofs: int | float | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Group the snapshots into the ``k`` regimes with the least within-regime variance.

        Every label is the snapshot's nearest centroid in the full space.

        Parameters
        ----------
        k
            Number of regimes. :meth:`sweep` helps to choose it.
        n_init
            Number of random starts. If they disagree, the best is improved further by moving one
            regime at a time.
        max_iter
            Most sweeps over the snapshots in one descent. Reaching it gives a warning.
        var
            Variables to cluster. By default, every numeric variable with the sample dimensions and
            at least one more, except bounds, flags and counters. Several variables count equally,
            and the components of a vector share one scale.
        dim
            Dimensions that run over snapshots. By default time, and any ensemble dimension.
        weights
            Weight of each cell in squared distances: its area, None for equal weights, or a
            DataArray on some or all of the space dimensions. Scaled to a mean of 1.
        gaps
            For cells that are missing at some times. ``"drop"`` leaves them out of distances;
            ``"auto"`` does so if they are at most 5% of the area, and otherwise refuses;
            ``"fill"`` reconstructs them from EOFs.
        n_eofs
            Measure distances in this many leading EOFs, or in enough of them for this fraction of
            the variance. Centroids remain full fields.
        seed
            The same seed gives the same labels.
        progress
            Show progress bars always, never, or (None) once a step has run for two seconds.

        Returns
        -------
        xarray.Dataset
            ``labels`` (-1 for an empty snapshot), ``centroids``, ``counts``, ``frequency``,
            ``distance``, ``inertia``, and the metric: ``weights``, ``scale`` and any ``eofs``.
            Regimes are numbered from 0 by falling frequency.

        Examples
        --------
        >>> import xr_regimes
        >>> ds = xr_regimes.synthetic.fields(200, k=3)
        >>> result = ds.regimes.kinetic_energy().regimes.kmeans(k=3)
        >>> result.centroids.dims
        ('regime', 'lat', 'lon')
        >>> result.regimes.jaccard(ds.truth).max("other_regime").values
        array([1., 1., 1.])
        """
        return self._fit("kmeans", locals())

    def som(
        self,
        shape: tuple[int, int] = (2, 2),
        *,
        epochs: int = 50,
        learning_rate: float = 0.1,
        sigma: float = 1.0,
        topology: Literal["rectangular", "hexagonal"] = "rectangular",
        order: Literal["shuffled", "time"] = "shuffled",
        init: xr.DataArray | xr.Dataset | None = None,
        var: Names = None,
        dim: Names = None,
        weights: Weights = "area",
        gaps: Gaps = "auto",
        n_eofs: int | float | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Train a self-organising map, whose neighbouring units are similar regimes.

        This is Kohonen's online rule with a Gaussian neighbourhood. At step ``t`` of
        ``T = epochs * N``, the learning rate and the radius are divided by ``1 + 2t/T``.

        Parameters
        ----------
        shape
            Rows and columns of the map.
        epochs
            Times that each snapshot is shown.
        learning_rate, sigma
            First learning rate, and first neighbourhood radius in grid steps.
        topology
            Arrangement of the units, as in MiniSom.
        order
            ``"shuffled"`` shows the snapshots in a new random order each epoch, and returns the
            mean weights of the last one. ``"time"`` shows them from oldest to newest and returns
            the last weights, as MiniSom does; those lean towards the end of the record.
        init
            First codebook on ``(regime, *space)``, in the data's units; for variables on different
            grids, a Dataset of them. By default, snapshots drawn at random.
        var, dim, weights, gaps, n_eofs, seed, progress
            As for :meth:`kmeans`.

        Returns
        -------
        xarray.Dataset
            As for :meth:`kmeans`, with regimes in grid order and empty units kept. Also
            ``codebook``, the coordinates ``row`` and ``col``, ``quantization_error`` and
            ``topographic_error``.

        Examples
        --------
        >>> import xr_regimes
        >>> result = xr_regimes.synthetic.fields(200).regimes.som((2, 2), var=["uo", "vo"])
        >>> result.row.values, result.col.values
        (array([0, 0, 1, 1]), array([0, 1, 0, 1]))
        """
        return self._fit("som", locals())

    def infomap(
        self,
        thr: float = 1.27,
        *,
        similarity: Literal["cosine", "correlation"] = "cosine",
        min_size: int = 2,
        n_trials: int = 1,
        neighbors: int | None = None,
        exclude: str | timedelta | None = None,
        var: Names = None,
        dim: Names = None,
        weights: Weights = "area",
        gaps: Gaps = "auto",
        n_eofs: int | float | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Link similar snapshots, and take the network's communities as regimes.

        The number of regimes follows from the threshold. Use kinetic energy or anomalies: fields
        with a large mean, such as raw temperature, are all alike by their cosine.

        Parameters
        ----------
        thr
            A pair is linked, with its similarity as the weight, if that is positive and more than
            ``thr`` standard deviations above the mean of all distinct pairs.
        similarity
            The cosine of the uncentred fields, or their correlation across space.
        min_size
            Snapshots in smaller modules get the label -1.
        n_trials
            Number of searches, of which the shortest codelength is kept.
        neighbors
            Keep only the links that are among the ``neighbors`` strongest of either end. This
            bounds the memory for long records.
        exclude
            Do not link dates up to this far apart, such as ``"10D"``, so that a regime must recur.
        var, dim, weights, gaps, n_eofs, seed, progress
            As for :meth:`kmeans`.

        Returns
        -------
        xarray.Dataset
            As for :meth:`kmeans`, and ``threshold``, ``n_links`` and ``codelength``.

        Examples
        --------
        >>> import xr_regimes
        >>> ke = xr_regimes.synthetic.fields(400, k=5).regimes.kinetic_energy()
        >>> ke.regimes.infomap(thr=1.27).sizes["regime"]
        5
        """
        return self._fit("infomap", locals())

    def sweep(
        self,
        *,
        k: Iterable[int] | None = None,
        shape: Iterable[tuple[int, int]] | None = None,
        thr: Iterable[float] | None = None,
        **fit: Any,
    ) -> xr.Dataset:
        """Fit a range of candidates and score each by its mean silhouette.

        The data are prepared once, and all labellings share one pass over the pairs.

        Parameters
        ----------
        k, shape, thr
            Candidates for :meth:`kmeans`, :meth:`som` or :meth:`infomap`. Give exactly one.
        **fit
            Any other keyword of that method.

        Returns
        -------
        xarray.Dataset
            ``silhouette``, ``inertia`` and ``n_regimes`` on ``k``, ``grid`` or ``thr``, in rising
            order; ``best``, the candidate with the highest silhouette; and ``knee``, the last one
            before the silhouette falls sharply. A curve that never falls gives the last candidate
            as its knee, with a warning.

        Examples
        --------
        >>> import xr_regimes
        >>> ds = xr_regimes.synthetic.fields(400, k=5)
        >>> int(ds.regimes.sweep(k=range(2, 9), var=["uo", "vo"]).knee)
        5
        """
        from xr_regimes.regimes.sweep import chosen_candidates, sweep

        name, key, candidates = chosen_candidates(k, shape, thr)
        arguments = inspect.signature(getattr(self, name)).bind(**fit)
        arguments.apply_defaults()
        return sweep(name, self._obj, key, candidates, arguments.arguments)

    def _fit(self, name: str, arguments: dict[str, Any]) -> xr.Dataset:
        from xr_regimes.regimes.fits import fit

        return fit(name, self._obj, arguments)
