import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tests.regimes.lazy import metered
from tests.regimes.reloading import assert_reloads
from xr_regimes.numerics import fills


def currents(u="uo", v="vo", units=("m s-1", "m/s"), shape=(5, 3, 4)):
    values = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    values[:, :, 0, 0] = np.nan
    dims = ("time", "y", "x")
    return xr.Dataset(
        {u: (dims, values[0], {"units": units[0]}), v: (dims, values[1], {"units": units[1]})}
    )


def expected(dataset):
    u, v = (component.astype(float) for component in dataset.data_vars.values())
    return (u * u + v * v) / 2


@given(st.permutations(["time", "y", "x"]), st.permutations(["time", "y", "x"]), st.booleans())
def test_any_layout(u_dims, v_dims, is_reversed):
    dataset = currents().isel(y=slice(None, None, -1 if is_reversed else 1))
    dataset = xr.Dataset({"uo": dataset.uo.transpose(*u_dims), "vo": dataset.vo.transpose(*v_dims)})
    ke = dataset.regimes.kinetic_energy()
    assert ke.dtype == np.float32
    xr.testing.assert_allclose(ke, expected(dataset))


def test_many_blocks_with_a_fill_in_the_last():
    dataset = currents(shape=(250, 100, 100))
    dataset.vo[-1, -1, -1] = 1e20
    with pytest.warns(UserWarning, match=r"'vo' holds 1e\+20"):
        ke = dataset.regimes.kinetic_energy()
    xr.testing.assert_allclose(ke, expected(dataset.where(dataset < 1e19)))


def test_the_smallest_known_fill_is_screened():
    dataset = currents()
    dataset.uo[1, 1, 1], dataset.vo[1, 1, 1] = min(fills._KNOWN, key=abs), 0
    with pytest.warns(UserWarning, match="undeclared fill"):
        assert dataset.regimes.kinetic_energy()[1, 1, 1].isnull()


@pytest.mark.parametrize(
    "names",
    [
        ("UGOS", "VGOS"),
        ("zonal_current", "meridional_current"),
        ("u850", "v850"),
        ("10m_u_component_of_wind", "10m_v_component_of_wind"),
    ],
)
def test_usual_names_are_found(names):
    dataset = currents(*names)
    xr.testing.assert_allclose(dataset.regimes.kinetic_energy(), expected(dataset))


def test_two_velocities_are_told_apart():
    slow, fast = currents("a_low", "b_low"), 2 * currents("a_top", "b_top")
    both = xr.merge([slow, fast])
    for name, component in both.items():
        component.attrs["standard_name"] = "eastward_wind" if name[0] == "a" else "northward_wind"
    with pytest.raises(ValueError, match="several velocities"):
        both.regimes.kinetic_energy()
    xr.testing.assert_allclose(both.regimes.kinetic_energy(v="b_top"), expected(fast))


@pytest.mark.parametrize(
    ("units", "squared"),
    [
        ("meter second-1", "m2 s-2"),
        ("m s**-1", "m2 s-2"),
        ("cm/s", "cm2 s-2"),
        ("knots", "(knots)^2"),
        ("", None),
    ],
)
def test_units_are_squared(units, squared):
    assert currents(units=(units, units)).regimes.kinetic_energy().attrs.get("units") == squared


def test_packed_integers_are_unpacked_and_do_not_overflow(tmp_path):
    plain = xr.Dataset({name: ("x", np.array([300, -400, 7], np.int16)) for name in "uv"})
    np.testing.assert_array_equal(plain.regimes.kinetic_energy(), [90_000, 160_000, 49])
    for component in plain.values():
        component.attrs.update(scale_factor=0.01, _FillValue=7)
    ke = plain.regimes.kinetic_energy()
    np.testing.assert_allclose(ke, [9, 16, np.nan])
    assert_reloads(ke, tmp_path)


def test_cell_areas_come_along():
    dataset = currents().assign(areacello=(("y", "x"), np.arange(12.0).reshape(3, 4)))
    np.testing.assert_array_equal(dataset.regimes.kinetic_energy().areacello, dataset.areacello)


def test_lazy_input_stays_lazy_and_is_screened():
    dataset = currents()
    dataset.uo[2] = -999
    u, meter = metered(dataset.uo, {"time": 2})
    ke = dataset.assign(uo=u, vo=dataset.vo.chunk(x=3)).regimes.kinetic_energy()
    assert meter.passes == 0
    with pytest.warns(UserWarning, match="undeclared fill"):
        xr.testing.assert_allclose(ke.compute(), expected(dataset.where(dataset > -999)))
    assert meter.passes == pytest.approx(1)


@pytest.mark.parametrize("selection", [{"time": slice(0)}, {"time": 0, "y": 1, "x": 1}])
def test_empty_and_scalar_input(selection):
    dataset = currents().isel(selection)
    xr.testing.assert_allclose(dataset.regimes.kinetic_energy(), expected(dataset))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ds: ds.uo.regimes.kinetic_energy(), "call it on the Dataset"),
        (lambda ds: ds[["uo"]].regimes.kinetic_energy(), "no velocity"),
        (lambda ds: ds.regimes.kinetic_energy("uo", "w"), "v must be the name"),
        (lambda ds: ds.regimes.kinetic_energy(ds.uo, ds.vo), "not a DataArray"),
        (lambda ds: ds.regimes.kinetic_energy("uo", "uo"), "two variables"),
        (lambda ds: ds.astype(str).regimes.kinetic_energy(), "real ones"),
        (lambda ds: ds.assign(vo=ds.vo.rename(y="y_v")).regimes.kinetic_energy(), "staggered"),
        (lambda ds: currents(units=("m/s", "cm/s")).regimes.kinetic_energy(), "Convert one"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(currents())
