"""Every real file through every call, against calculations that share no code with the package."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.data import real_path
from tests.drifters import reference
from tests.drifters.samples import nordic_seas, read_gdp, zonal_flow

YEARS = [1988, 1991, *range(1994, 2009)]
SHORT = "longest unbroken track"
LONE = "more than one drifter"


class Case(NamedTuple):
    read: Callable  # as a user would, with no options
    rows: Callable  # from that: a table of id, time, lon and lat, and u and v if they are usable
    refusal: str = ""
    remedy: Callable | None = None
    warning: str = ""
    no_diffusivity: str = ""


def csv(**options):
    return lambda path: pd.read_csv(path, **options).to_xarray()


def renamed(**names):
    return lambda ds: (
        ds.to_dataframe().reset_index().rename(columns={v: k for k, v in names.items()})
    )


def gdp_rows(ds):
    table = renamed(u="EWCT", v="NSCT")(ds)
    table.loc[table.u > 999, ["u", "v"]] = np.nan
    return table


def eastwards(path):
    return read_gdp(path).eval("lon = -lon").to_xarray()


def read_aoml(path):
    """The table has no header, and dates in three columns; drogue dates are in a second file."""
    names = ["id", "month", "day", "year", "lat", "lon", "temp", "ve", "vn"]
    table = pd.read_csv(path, sep=r"\s+", header=None).iloc[:, :9].set_axis(names, axis=1)
    months = pd.to_datetime(table[["year", "month"]].assign(day=1))
    return table.assign(time=months + pd.to_timedelta(table.day - 1, "D")).to_xarray()


def aoml_rows(ds):
    table = ds.to_dataframe()
    return table.assign(
        u=table.ve.where(table.ve < 999) / 100, v=table.vn.where(table.ve < 999) / 100
    )


def copernicus_rows(ds):
    columns = {"time": ds.TIME, "lon": ds.LONGITUDE, "lat": ds.LATITUDE}
    columns |= {"u": ds.EWCT[:, 2], "v": ds.NSCT[:, 2]}
    return pd.DataFrame({name: array.values for name, array in columns.items()}).assign(
        id="2300691"
    )


def on_obs(ids):
    return lambda ds: ds[["time", "lon", "lat"]].to_dataframe().assign(id=ids(ds))


def gdp_case():
    return Case(lambda path: read_gdp(path).to_xarray(), gdp_rows, "positive west", eastwards)


RAW_COLUMNS = ["id", "exp", "wmo", "time", "lat", "lon", "obstime", "sst", "drogue"]
ERDDAP_NAMES = {
    "id": "trajectory_id",
    "time": "time (UTC)",
    "lon": "longitude (degrees_east)",
    "lat": "latitude (degrees_north)",
}
CASES = {
    **{f"gdp_arctic_6h/{year}_k_arc.csv": gdp_case() for year in YEARS},
    "gdp_basins/2008_K_pac.ZIP.zip": gdp_case(),
    "gdp_basins/2008_PS_arc.ZIP.zip": Case(csv(skiprows=12, names=RAW_COLUMNS), renamed()),
    "gdp_aoml_ascii/buoydata_1_5000_test.dat": Case(read_aoml, aoml_rows),
    "trajan/barents.nc": Case(xr.load_dataset, renamed(id="drifter_names")),
    "trajan/openoil.nc": Case(xr.load_dataset, renamed(id="trajectory"), no_diffusivity=SHORT),
    "trajan/parcels.zarr": Case(xr.open_zarr, renamed(id="trajectory")),
    "parcels/toy_data_01.nc": Case(xr.load_dataset, renamed(id="trajectory"), warning="neither"),
    "cf_dsg/ir-multiple.nc": Case(
        xr.load_dataset,
        on_obs(lambda ds: ds.trajectory_name.values[ds.trajectory_index].astype(str)),
        warning="speeds of up to|at another place",
        no_diffusivity=SHORT,
    ),
    "cf_dsg/cr-oot-A.nc": Case(
        xr.load_dataset,
        on_obs(lambda ds: np.repeat(ds.trajectory.values, ds.rowSize)),
        no_diffusivity=SHORT,
    ),
    "per_drifter/GL_TS_DC_2300691.nc": Case(xr.load_dataset, copernicus_rows, no_diffusivity=LONE),
    "erddap/2022_Argos_Drifters_NRT_a61d_2e9c_40b6.csv": Case(
        csv(), renamed(**ERDDAP_NAMES), no_diffusivity=LONE
    ),
    "erddap/nefsc_drifters.csv": Case(
        csv(),
        renamed(lon="longitude", lat="latitude"),
        r"skiprows=\[1\]",
        csv(skiprows=[1]),
        no_diffusivity=SHORT,
    ),
}
CASES["gdp_arctic_6h/1988_k_arc.csv"] = gdp_case()._replace(no_diffusivity=LONE)
DIRECTORY = "gdp_aoml_ascii/dirfl_1_5000_test.dat"


def check_tracks(obs, rows):
    rows = rows.dropna(subset=["time", "lon", "lat"])
    rows = rows.assign(time=pd.to_datetime(rows.time, utc=True).dt.tz_localize(None))
    rows = rows.sort_values(["id", "time", "lon", "lat"]).drop_duplicates(["id", "time"])
    table = reference.table_of(obs)
    np.testing.assert_array_equal(table.id, rows.id)
    np.testing.assert_array_equal(table.time, rows.time)
    np.testing.assert_allclose(table.lon, (rows.lon.astype(float) + 180) % 360 - 180, atol=1e-9)
    np.testing.assert_allclose(table.lat, rows.lat)
    if "u" in rows:
        np.testing.assert_allclose(table[["u", "v"]], rows[["u", "v"]])
    elif table.u.std() < 5:  # the two ways to difference part company over hundreds of km
        for track in reference.unbroken_tracks(table, obs.max_gap_seconds)[:3]:
            expected = reference.differenced(track, obs.window_seconds)
            np.testing.assert_allclose(track.w, expected, atol=1e-4)


def check_mean_flow(groups):
    flow, table = groups.drifters.mean_flow(), reference.table_of(groups).query("labels >= 0")
    expected = table.groupby("labels")[["u", "v"]].mean()
    plain = np.abs(flow.lat.values) < 80
    np.testing.assert_allclose(flow.u[plain], expected.u[plain], atol=1e-12)
    np.testing.assert_allclose(flow.v[plain], expected.v[plain], atol=1e-12)
    assert ((flow.n_independent >= 1 - 1e-9) & (flow.n_independent <= flow.counts + 1e-9)).all()
    still = zonal_flow(0, lon=(-180, 171), lat=(-90, 90))
    np.testing.assert_allclose(
        flow.drifters.ztest(still).z_u * flow.u_error, flow.u.where(flow.u_error > 0)
    )
    grid = flow.drifters.to_grid(0.5 if flow.radius.max() > 20 else 0.01)
    cell = grid.sel(lon=flow.lon[0], lat=flow.lat[0], method="nearest")
    expected = reference.inverse_distance(flow, "u", float(cell.lon), float(cell.lat))
    np.testing.assert_allclose(cell.u, expected, atol=1e-6)


def check_diffusivity(groups, refusal):
    options = {}
    if refusal:
        with pytest.raises(ValueError, match=refusal):
            groups.drifters.diffusivity()
    if refusal == SHORT:
        options = {"max_lag": "1D", "plateau": ("6h", "1D")}
    if refusal == LONE:
        groups = groups.drifters.cluster(int(groups.counts.sum()))
    assert groups.drifters.diffusivity(**options).kappa.notnull().any()
    # The reference is slow, so it gets two groups of the first rows of a few drifters.
    table = reference.table_of(groups)
    chosen = table.id.isin(table.id[table.lat < 80].value_counts().index[:3]) & (table.lat < 80)
    chosen &= chosen.groupby(table.id).cumsum() <= 80
    few = groups.isel(obs=chosen.values).drifters.observations()
    few = few.assign(labels=("obs", np.arange(few.sizes["obs"]) % (1 if refusal == LONE else 2)))
    result = few.drifters.diffusivity(max_lag="1D", plateau=("0h", "7h"))
    lags = np.round(result.lag.values * reference.DAY, 3)
    tensor, _ = reference.diffusivity_tensor(reference.table_of(few), lags, few.max_gap_seconds)
    np.testing.assert_allclose(result.kxx, tensor[..., 0, 0], rtol=1e-4, atol=0.05)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", CASES)
def test_real_file(name):
    case, path = CASES[name], real_path(f"drifters/{name}")
    dataset = case.read(path)
    if case.refusal:
        with pytest.raises(ValueError, match=case.refusal):
            dataset.drifters.observations()
        dataset = case.remedy(path)
    with pytest.warns(match=case.warning) if case.warning else contextlib.nullcontext():
        obs = dataset.drifters.observations()
    check_tracks(obs, case.rows(dataset))
    groups = obs.drifters.cluster(min(500, obs.sizes["obs"] // 4), progress=False)
    assert np.ptp(groups.counts.values) <= 1 and groups.counts.sum() == obs.u.count()
    check_mean_flow(groups)
    check_mean_flow(obs.drifters.bin(2, 1))
    check_diffusivity(groups, case.no_diffusivity)


def test_the_table_holds_every_file():
    root = real_path("drifters")
    assert {path.relative_to(root).as_posix() for path in root.glob("*/*")} == {*CASES, DIRECTORY}


def test_the_directory_of_drifters_has_no_tracks_but_gives_the_drogues():
    directory = pd.read_csv(real_path(f"drifters/{DIRECTORY}"), sep=r"\s+", header=None)
    with pytest.raises(ValueError, match="Found no lon"):
        directory.to_xarray().drifters.observations()
    lost = dict(zip(directory[0], directory[12] + " " + directory[13], strict=True))
    table = read_aoml(real_path("drifters/gdp_aoml_ascii/buoydata_1_5000_test.dat")).to_dataframe()
    table["drogue_lost_date"] = table.id.map(lost)
    obs = table.to_xarray().drifters.observations(drogued=True)
    assert obs.sizes["obs"] == (table.time < pd.to_datetime(table.drogue_lost_date)).sum() < 4182


@pytest.fixture(scope="module")
def nordic():
    return nordic_seas(real_path("drifters/gdp_arctic_6h")).drifters.observations(drogued=True)


def test_differences_agree_with_the_drifter_programs_own_velocities(nordic):
    ours = nordic.drop_vars(["u", "v"]).drifters.observations()
    assert xr.corr(ours.u, nordic.u) > 0.99 and xr.corr(ours.v, nordic.v) > 0.99


def test_the_nordic_seas_have_their_known_eddy_speed_and_diffusivity(nordic):
    bins = nordic.drifters.bin(2, 1)
    flow, kappa = bins.drifters.mean_flow(), bins.drifters.diffusivity().kappa
    assert np.sqrt(flow.eke.weighted(flow.counts).mean()) == pytest.approx(0.14, abs=0.005)
    assert kappa.weighted(kappa.counts).mean() == pytest.approx(2150, rel=0.15)
    # The usual recipe gives about zero, not NaN, in the bins that hold a single drifter.
    assert kappa.fillna(0).median() == pytest.approx(1600, rel=0.2)
