"""Every real gridded file through every fit, against plain xarray and scikit-learn."""

import json
from typing import NamedTuple

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

from tests.data import real_path
from tests.regimes.reloading import assert_reloads

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


class Case(NamedTuple):
    variables: str | int  # those that should be clustered, or their number
    error: str = ""  # what k-means says with no options
    remedy: dict = {}  # noqa: RUF012


FILES = {
    "alboran_l3_clouds.nc": Case("SST", 'gaps="fill"', {"gaps": "drop"}),
    "cera20c_ensemble.nc": Case("r"),
    "cesm_hindcast_init_lead.nc": Case("SST", "dim=", {"dim": ["init", "lead"]}),
    "cmems_med_salinity_hourly.nc": Case("so"),
    "cmip3_tos_360day.nc": Case("tos"),
    "cmip6_siconc_curvilinear.nc": Case("siconc"),
    "croco_staggered.nc": Case("u v zeta", "2 distinct snapshots.*Lower k", {"k": 2}),
    "duacs_med_adt_2005T2.nc": Case("adt"),
    "eofs_hgt_djf.nc": Case("z"),
    "era5_stations.nc": Case(24),
    "era5_valid_time_expver.nc": Case("z t u v"),
    "globcurrent_agulhas_2002": Case(2),
    "hadisst_5x5_monthly.nc": Case("sst"),
    "ncep_psi850_samerica_ndjf.nc": Case("streamfunction"),
    "ncep_wind10m_5x5_monthly.nc": Case("u v"),
    "ncep_z500_alps_daily.nc": Case("hgt"),
    "nemo_global_tos": Case("tos", "3 distinct snapshots.*Lower k", {"k": 2}),
    "oisst_zlev_one_day.nc": Case("sst anom err ice", "1 distinct snapshot.*Lower k", {"k": 1}),
    "ostia_natl_daily.zarr": Case("to"),
}


def load(name):
    path = real_path(f"gridded/{name}")
    if path.suffix:
        return xr.load_dataset(path, engine="zarr" if path.suffix == ".zarr" else None)
    parts = [xr.load_dataset(file) for file in sorted(path.glob("*.nc"))[:120]]
    return xr.concat(parts, "time_counter" if "nemo" in name else "time", data_vars="all")


def points_and_centroids(result, ds, names):
    """Snapshots in the fit's metric, after checking the centroids against xarray's means."""
    dims, columns = result.labels.dims, []
    for name in names:
        weights, centroids, scale = (
            array.sel(field=name) if "field" in array.dims else array
            for array in (
                result.get(f"{name}_{kind}", result.get(kind))
                for kind in ("weights", "centroids", "scale")
            )
        )
        field = (
            ds[name]
            .where(ds[name] != -32767)
            .squeeze([d for d in ds[name].dims if d not in (*dims, *weights.dims)])
        )
        values = (
            field.transpose(*dims, *weights.dims)
            .values.reshape(result.labels.size, -1)
            .astype(float)
        )
        for regime in np.flatnonzero(result.counts)[:4]:
            mean = xr.DataArray(values[result.labels.values.ravel() == regime]).mean("dim_0")
            np.testing.assert_allclose(
                centroids[regime].values.ravel(), mean, rtol=1e-9, atol=1e-12
            )
        root = np.sqrt(weights.values.ravel())
        columns.append((values * root / float(scale))[:, root > 0])
    return np.hstack(columns)


def test_the_table_lists_every_file():
    assert {path.name for path in real_path("gridded").iterdir()} <= set(FILES)


@pytest.mark.parametrize("name", FILES)
def test_file(name, tmp_path):
    ds, case = load(name), FILES[name]
    if case.error:
        with pytest.raises(ValueError, match=case.error):
            ds.regimes.kmeans()
    kmeans = ds.regimes.kmeans(**case.remedy)
    names = parameters_of(kmeans)["var"]
    assert case.variables in (len(names), " ".join(names))
    assert_reloads(kmeans, tmp_path)
    points, labels = points_and_centroids(kmeans, ds, names), kmeans.labels.values.ravel()
    is_used = labels >= 0
    assert (is_used == np.isfinite(points).all(axis=1)).all()
    centres = [points[labels == regime].mean(axis=0) for regime in kmeans.regime.values]
    squared = cdist(points[is_used], centres, "sqeuclidean")
    np.testing.assert_array_equal(squared.argmin(axis=1), labels[is_used])
    np.testing.assert_allclose(kmeans.inertia, squared.min(axis=1).sum(), rtol=1e-5, atol=1e-9)
    np.testing.assert_array_equal(kmeans.regimes.predict(ds), kmeans.labels)

    shared = {key: value for key, value in case.remedy.items() if key != "k"}
    som = ds.regimes.som(**shared)
    points_and_centroids(som, ds, names)
    if labels.size > 3:
        np.testing.assert_array_equal(som.regimes.predict(ds), som.labels)
        check_study(kmeans, ds, points, shared)


def check_study(kmeans, ds, points, options):
    """On a part of a long record, which is as telling and much quicker."""
    time = kmeans.labels.dims[0]
    part = {time: slice(None, None, 1 + kmeans.labels.size // 1500)}
    rows = (
        xr.DataArray(np.arange(len(points)).reshape(kmeans.labels.shape), dims=kmeans.labels.dims)
        .isel(part)
        .values.ravel()
    )
    ds, labels = ds.isel(part), kmeans.labels.values.ravel()[rows]
    centred = points[rows][labels >= 0] - np.nanmean(points, axis=0)
    silhouette = kmeans.regimes.silhouette(ds).values.ravel()[labels >= 0]
    np.testing.assert_allclose(
        silhouette, silhouette_samples(centred, labels[labels >= 0]), atol=1e-4
    )
    centroids = np.array([np.mean(points[kmeans.labels.values.ravel() == r], 0) for r in range(4)])
    index = centred @ (centroids - np.nanmean(points, axis=0)).T / kmeans.index_std.values
    np.testing.assert_allclose(
        kmeans.regimes.project(ds).values.reshape(-1, 4)[labels >= 0], index, atol=1e-6
    )
    assert ds.regimes.sweep(k=[2, 3], n_init=2, **options).inertia.diff("k") < 0
    assert 0 < kmeans.regimes.stability(ds, n=2).jaccard.max() <= 1
    assert (kmeans.regimes.match(kmeans).labels == kmeans.labels).all()
    try:
        test = kmeans.regimes.noise_test(ds, n=2)
        assert 0 < test.statistic < 1
    except ValueError as error:
        assert "skewed" in str(error)
    try:
        net = ds.regimes.infomap(**options)
    except ValueError as error:
        net = ds.regimes.infomap(float(str(error).split("below ")[1].split()[0]) - 0.1, **options)
    points = points_and_centroids(net, ds, parameters_of(net)["var"])
    points = points[np.isfinite(points).all(axis=1)]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    similarity = (points @ points.T)[np.triu_indices(len(points), 1)]
    threshold = similarity.mean() + parameters_of(net)["thr"] * similarity.std()
    np.testing.assert_allclose(net.threshold, threshold, rtol=1e-12)
    assert net.n_links == np.count_nonzero(similarity > threshold)


def parameters_of(result):
    return json.loads(result.attrs["parameters"])
