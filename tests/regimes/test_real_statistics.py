"""Every real gridded file through the calls that prepare fields and the calls on labels."""

import itertools
import math
from typing import NamedTuple

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.data import real_path

pytestmark = pytest.mark.filterwarnings("ignore:.*(less than a year|undeclared fill|Ambiguous ref)")


class File(NamedTuple):
    variable: str
    time: str = "time"
    is_monthly: bool = False
    time_units: str = ""  # for a file whose time is not decoded
    velocity: tuple = ()


GLOBCURRENT = tuple(f"{way}ward_eulerian_current_velocity" for way in ("east", "north"))
FILES = {
    "globcurrent_agulhas_2002": File(
        GLOBCURRENT[0], time_units="days since 1900-1-1", velocity=GLOBCURRENT
    ),
    "ostia_natl_daily.zarr": File("to"),
    "hadisst_5x5_monthly.nc": File("sst", is_monthly=True),
    "ncep_wind10m_5x5_monthly.nc": File("u", is_monthly=True, velocity=("u", "v")),
    "duacs_med_adt_2005T2.nc": File("adt"),
    "ncep_psi850_samerica_ndjf.nc": File("streamfunction"),
    "eofs_hgt_djf.nc": File("z", is_monthly=True),
    "nemo_global_tos": File("tos", "time_counter", is_monthly=True),
    "cmems_med_salinity_hourly.nc": File("so"),
    "era5_valid_time_expver.nc": File("t", "valid_time", velocity=("u", "v")),
    "oisst_zlev_one_day.nc": File("sst"),
    "cmip3_tos_360day.nc": File("tos", is_monthly=True),
    "cmip6_siconc_curvilinear.nc": File("siconc", is_monthly=True),
    "era5_stations.nc": File("tas", velocity=("uas", "vas")),
    "cesm_hindcast_init_lead.nc": File("SST", "init", is_monthly=True),
    "cera20c_ensemble.nc": File("r"),
    "ncep_z500_alps_daily.nc": File("hgt", time_units="hours since 0001-01-01"),
    "croco_staggered.nc": File("zeta", time_units="seconds since 2000-01-01"),
    "alboran_l3_clouds.nc": File("SST"),
}
TOO_SHORT = {"nemo_global_tos", "croco_staggered.nc", "oisst_zlev_one_day.nc"}


def opened(name):
    path = real_path(f"gridded/{name}")
    if path.suffix:
        return xr.load_dataset(path)
    days = [xr.load_dataset(file) for file in sorted(path.glob("*.nc"))[:120]]
    return xr.concat(
        days, FILES[name].time, data_vars="minimal", coords="different", compat="equals"
    )


@pytest.fixture(scope="module", params=FILES)
def real(request):
    """The file's name and entry, its Dataset with dates as our errors advise, and those dates."""
    name, file = request.param, FILES[request.param]
    dataset = opened(name)
    if file.time_units:
        with pytest.raises(ValueError, match="decode_cf"):
            dataset.regimes.anomalies()
        dataset[file.time].attrs["units"] = file.time_units
        dataset = xr.decode_cf(dataset)
    if file.time == "init":
        with pytest.raises(ValueError, match="coordinate of dates"):
            dataset.regimes.anomalies()
        dataset["init"] = xr.date_range("1954", periods=dataset.init.size, freq="YS")
    return name, file, dataset, dataset.get("time_centered", dataset[file.time])


def as_matrix(field, file):
    """float64 snapshots, one member after another, by cells; fills as NaN."""
    samples = [dim for dim in ("number", file.time) if dim in field.dims]
    values = field.transpose(*samples, ...).values.astype(float)
    values = values.reshape(math.prod(values.shape[: len(samples)]), -1)
    return np.where((values < -32000) & (file.variable == "hgt"), np.nan, values)


def test_anomalies_equal_least_squares(real):
    name, file, dataset, time = real
    harmonics = 0 if name in TOO_SHORT else 3
    if name in TOO_SHORT:
        with pytest.raises(ValueError, match="harmonics=0"):
            dataset.regimes.anomalies()
    reference = dataset if time.size == 1 else None
    ours = dataset.regimes.anomalies(harmonics=harmonics, reference=reference)
    assert set(ours.variables) == set(dataset.variables)
    values, ours = as_matrix(dataset[file.variable], file), as_matrix(ours[file.variable], file)
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(values))
    days = np.array([pd.Timedelta(t - time.values[0]) / pd.Timedelta("1D") for t in time.values])
    years = time.dt.month.values / 12 if file.is_monthly else days / 365.2425
    angles = (
        2 * np.pi * np.outer(np.tile(years, len(values) // time.size), np.arange(harmonics + 1))
    )
    design = np.hstack([np.cos(angles), np.sin(angles[:, 1:])])
    cells = np.flatnonzero(np.isfinite(values).any(axis=0))
    for cell in cells[:: max(1, cells.size // 25)]:
        valid = np.isfinite(values[:, cell])
        series, anomaly = values[valid, cell], ours[valid, cell]
        if days[-1] > 80 or not harmonics:
            expected = series - design[valid] @ np.linalg.lstsq(design[valid], series, 1e-10)[0]
            np.testing.assert_allclose(anomaly, expected, atol=1e-4 * series.std() + 1e-7)
        else:  # over a few days, the harmonics amount to a polynomial of low degree
            removed = np.polynomial.Polynomial.fit(
                np.resize(days, valid.size)[valid], series - anomaly, min(5, valid.sum() - 1)
            )
            smooth = removed(np.resize(days, valid.size)[valid])
            np.testing.assert_allclose(series - anomaly, smooth, atol=1e-3 * series.std() + 1e-5)
            assert anomaly.std() <= series.std() + 1e-6
            assert abs(anomaly.mean()) <= 1e-5 * series.std() + 1e-7


def test_kinetic_energy(real):
    name, file, dataset, _ = real
    if file.velocity:
        u, v = (dataset[component].astype(float) for component in file.velocity)
        np.testing.assert_allclose(dataset.regimes.kinetic_energy(), (u * u + v * v) / 2, rtol=1e-6)
    else:
        with pytest.raises(ValueError, match="staggered" if "croco" in name else "no velocity"):
            dataset.regimes.kinetic_energy()


def test_season_and_laziness(real):
    name, file, dataset, time = real
    month = time.dt.month.values
    initials = ("JFMAMJJASOND" * 2)[month[0] - 1 : month[0] + 2]
    expected = dataset.isel({file.time: (month - month[0]) % 12 < 3})
    lazy = dataset.chunk().assign_coords({time.name: time.variable})

    def refuse(*_, **__):
        raise AssertionError("something was computed")

    with dask.config.set(scheduler=refuse):
        ours = lazy.regimes.season(initials)
        assert name in TOO_SHORT or lazy.regimes.anomalies()[file.variable].chunks
        assert not file.velocity or lazy.regimes.kinetic_energy().chunks
    xr.testing.assert_identical(ours[file.variable], expected[file.variable])


def test_calls_on_labels(real):
    _, file, dataset, time = real
    field, values = dataset[file.variable], as_matrix(dataset[file.variable], file)
    level = np.nansum(values, axis=1)
    series = np.where(
        np.isnan(values).all(axis=1),
        -1,
        np.digitize(level, np.quantile(level, [0.4, 0.8]), right=True),
    )
    like = field.isel({dim: 0 for dim in field.dims if dim not in ("number", file.time)}, drop=True)
    like = like.transpose(..., file.time)
    labels = like.copy(data=series.reshape(like.shape)).drop_attrs(deep=False)

    means = pd.DataFrame(values).groupby(series).mean().loc[0:]
    ours = labels.regimes.composite(field).composite.sel(regime=means.index.to_numpy())
    np.testing.assert_allclose(ours.values.reshape(means.shape), means, rtol=1e-10, atol=1e-12)

    steps = np.diff(time.values).astype("timedelta64[s]").astype(float)
    breaks = np.r_[True, steps > 1.5 * steps.min(initial=np.inf)]
    stretch = np.cumsum(np.resize(breaks, series.size))
    runs = itertools.groupby(zip(series, stretch, strict=True))
    assert labels.regimes.spells().length.values.tolist() == [
        len(list(run)) for (label, _), run in runs if label >= 0
    ]

    months = pd.crosstab(
        np.resize(time.dt.month, series.size)[series >= 0], series[series >= 0], normalize="index"
    )
    np.testing.assert_allclose(labels.regimes.occurrence()[:, months.columns.to_numpy()], months)

    if series.size > 1:
        follows = (np.diff(stretch) == 0) & (series[:-1] >= 0) & (series[1:] >= 0)
        counts = np.zeros((series.max() + 1,) * 2)
        np.add.at(counts, (series[:-1][follows], series[1:][follows]), 1)
        np.testing.assert_array_equal(labels.regimes.transitions().counts, counts)
        with_itself = labels.regimes.agreement(labels, n=19)
        np.testing.assert_array_equal(
            with_itself.jaccard, np.diag(np.bincount(series[series >= 0]) > 0)
        )
