"""Calls that need a whole result."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import xarray as xr

from xr_regimes.regimes.accessor.base import Wrapper

if TYPE_CHECKING:
    from minisom import MiniSom


class ResultMethods(Wrapper):
    def silhouette(
        self, data: xr.Dataset | xr.DataArray, *, progress: bool | None = None
    ) -> xr.DataArray:
        """How much nearer each snapshot is to its own regime than to the next, from -1 to 1.

        With ``a`` the mean distance to the rest of the own regime, and ``b`` the least mean
        distance to another, the silhouette is ``(b - a) / max(a, b)``. Every pair is measured, in
        the fit's metric.

        Parameters
        ----------
        data
            The fields that were fitted. Only the times shared with the labels are used.
        progress
            As for :meth:`kmeans`.

        Returns
        -------
        xarray.DataArray
            One value per snapshot: NaN at the label -1, and 0 for a regime's only member.

        Examples
        --------
        >>> import xr_regimes
        >>> ke = xr_regimes.synthetic.fields(200).regimes.kinetic_energy()
        >>> bool(ke.regimes.kmeans(k=4).regimes.silhouette(ke).mean() > 0.4)
        True
        """
        from xr_regimes.regimes.quality import silhouette

        return silhouette(self._obj, data, progress)

    def predict(self, data: xr.Dataset | xr.DataArray) -> xr.DataArray:
        """Label new snapshots by the nearest centroid, or a SOM's nearest codebook vector.

        Distances use the fit's metric, over the cells that each snapshot has. Dask-backed data
        give lazy labels.

        Parameters
        ----------
        data
            The fit's variables, prepared in the same way and in the same units. The grid must hold
            the same cells, under any names, order or longitude convention.

        Returns
        -------
        xarray.DataArray
            int32 labels on the data's times; -1 for an empty snapshot.

        Examples
        --------
        >>> import xr_regimes
        >>> ke = xr_regimes.synthetic.fields(300).regimes.kinetic_energy()
        >>> ke[:200].regimes.kmeans(k=4).regimes.predict(ke[200:]).sizes["time"]
        100
        """
        from xr_regimes.regimes.predict import predict

        return predict(self._obj, data)

    def project(self, data: xr.Dataset | xr.DataArray) -> xr.DataArray:
        """How strongly each snapshot shows each regime, in standard deviations.

        A snapshot's departure from the fit's mean is projected on the centroid's departure, in the
        fit's metric. Each index has mean 0 and standard deviation 1 over the fitted snapshots, so
        a single new one can be judged too. Dask-backed data give a lazy index.

        Parameters
        ----------
        data
            As for :meth:`predict`.

        Returns
        -------
        xarray.DataArray
            On ``(time, regime)``; NaN for empty snapshots and empty regimes.

        Examples
        --------
        >>> import xr_regimes
        >>> ke = xr_regimes.synthetic.fields(200).regimes.kinetic_energy()
        >>> ke.regimes.kmeans(k=4).regimes.project(ke).std("time").values.round(4)
        array([1., 1., 1., 1.])
        """
        from xr_regimes.regimes.predict import project

        return project(self._obj, data)

    def match(self, other: xr.Dataset | xr.DataArray) -> Any:
        """Renumber the regimes to agree best with another fit's.

        Regimes are paired one to one for the greatest total Jaccard index or, if the records share
        no time, for the least total squared distance between centroids. Unpaired regimes take the
        numbers that are left. If ``other`` has more regimes, numbers without a partner stay empty.

        Parameters
        ----------
        other
            A result, or labels on shared times.

        Returns
        -------
        xarray.Dataset or xarray.DataArray
            This result, or these labels, renumbered. SOM units keep their ``row`` and ``col``.

        Examples
        --------
        >>> import xr_regimes
        >>> ds = xr_regimes.synthetic.fields(200)
        >>> result = ds.regimes.kmeans(k=4, var=["uo", "vo"]).regimes.match(ds.truth)
        >>> bool((result.labels == ds.truth).all())
        True
        """
        from xr_regimes.regimes.matching import match

        return match(self._obj, other)

    def noise_test(
        self,
        data: xr.Dataset | xr.DataArray,
        *,
        n: int = 200,
        transform: Callable[[Any], xr.Dataset | xr.DataArray] | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Test whether the data cluster better than Gaussian noise with the same spectra.

        The statistic is the share of variance that k-means explains with the fit's number of
        regimes. Surrogates keep the spectra and cross-spectra of the data's leading principal
        components, with random phases. A small p-value shows that the data are not such noise; it
        does not show that they have separate states, or that this is the right number of them.

        Parameters
        ----------
        data
            The fields that were fitted; with ``transform``, the fields that those were made from.
            Clearly skewed fields are refused, as they fail this test with or without regimes.
        n
            Number of surrogates.
        transform
            Applied to the data and to each surrogate, to give the fields that were fitted. For
            kinetic energy, pass u and v with ``lambda uv: uv.regimes.kinetic_energy()``. It may be
            given an evenly thinned record, so it should treat each snapshot alone.
        seed, progress
            As for :meth:`kmeans`.

        Returns
        -------
        xarray.Dataset
            ``statistic``, ``null(surrogate)`` and ``p_value``.

        Examples
        --------
        >>> import xr_regimes
        >>> uv = xr_regimes.synthetic.fields(400)[["uo", "vo"]]
        >>> float(uv.regimes.kmeans(k=4).regimes.noise_test(uv, n=19).p_value)
        0.05
        """
        from xr_regimes.regimes.noise import noise_test

        return noise_test(self._obj, data, n, transform, seed, progress)

    def stability(
        self,
        data: xr.Dataset | xr.DataArray,
        *,
        n: int = 50,
        seed: int = 0,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """How well the regimes survive resampling the record, and restarting the method.

        Parameters
        ----------
        data
            The fields that were fitted.
        n
            Number of resampled records, and of restarts.
        seed, progress
            As for :meth:`kmeans`.

        Returns
        -------
        xarray.Dataset
            ``jaccard(regime)``: the mean Jaccard index of each regime with its closest match when
            the method is run on blocks of time drawn with replacement. ``classifiability``: the
            pattern correlation of the worst-matched centroid, averaged over pairs of single random
            starts. Both are 1 for regimes that never vary.

        Examples
        --------
        >>> import xr_regimes
        >>> ke = xr_regimes.synthetic.fields(400).regimes.kinetic_energy()
        >>> bool(ke.regimes.kmeans(k=4).regimes.stability(ke, n=10).jaccard.min() > 0.9)
        True
        """
        from xr_regimes.regimes.stability import stability

        return stability(self._obj, data, n, seed, progress)

    def to_minisom(self) -> MiniSom:
        """A ``MiniSom`` that holds this SOM's codebook, in the data's units.

        Its features are the cells whose ``weights`` are above 0, in C order, one variable after
        another. Its ``winner`` uses the fit's metric.

        Examples
        --------
        >>> import xr_regimes
        >>> ke = xr_regimes.synthetic.fields(100).regimes.kinetic_energy()
        >>> ke.regimes.som((2, 3)).regimes.to_minisom().distance_map().shape
        (2, 3)
        """
        from xr_regimes.regimes.export import to_minisom

        return to_minisom(self._obj)
