import numpy as np
import pytest
import xarray as xr

from tests.drifters import reference
from tests.drifters.samples import zonal_flow
from xr_regimes import synthetic


def test_a_cloud_spreads_and_drifts_as_theory_says():
    flow = zonal_flow(0.1)
    tracks = synthetic.drifters(flow, n=4000, days=10.25, rms=0.15, time_scale="2D", start=(0, 0))
    end = tracks.isel(obs=slice(40, None, 41))
    x, y = (np.radians(end[name].values) * reference.RADIUS for name in ("lon", "lat"))
    t, memory = 10 * reference.DAY, 2 * reference.DAY
    taylor = 2 * 0.15**2 * memory * (t - memory * (1 - np.exp(-t / memory)))
    assert tracks.attrs["diffusivity"] == pytest.approx(0.15**2 * memory)
    assert (x.var() + y.var()) / 2 == pytest.approx(taylor, rel=0.04)
    assert x.mean() == pytest.approx(0.1 * t, rel=0.06)
    assert tracks.v.std() == pytest.approx(0.15, rel=0.02)


def test_without_eddies_a_drifter_keeps_to_its_streamline():
    circuit = synthetic.drifters(n=1, days=100, rms=0, start=(-30, 36.1))
    metres, _ = reference.distance_and_bearing(-30, 45, circuit.lon.values, circuit.lat.values)
    assert np.ptp(metres) < 5000 and np.ptp(circuit.lat.values) > 10


def test_tracks_end_at_land_and_at_the_edge():
    flow = zonal_flow(1.0, lon=(0, 4))
    coast = flow.where((flow.lat < 0) | (flow.lon < 2))
    tracks = synthetic.drifters(coast, n=2, days=30, rms=0, start=(0.5, [-5, 5]))
    ends = tracks.reset_coords().lon.groupby(tracks.id).max()
    np.testing.assert_allclose(ends, [3.9, 1.85], atol=0.11)
    spread = synthetic.drifters(coast, n=3000, days=0.25)
    assert spread.sizes["obs"] == 3000
    assert (spread.lat < 0).mean() == pytest.approx(2 / 3, abs=0.04)


def test_the_default_record_is_uneven_and_follows_the_seed():
    tracks = synthetic.drifters(n=100, days=20, seed=3)
    counts = tracks.drifters.bin(2, 1).counts
    assert counts.max() > 10 * counts.median()
    xr.testing.assert_identical(tracks, synthetic.drifters(n=100, days=20, seed=3))
    assert not tracks.equals(synthetic.drifters(n=100, days=20))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"rms": -1}, "rms must be"),
        ({"time_scale": 1}, "time_scale must be"),
        ({"start": ([0, 1], [0, 1])}, "n=200 values"),
        ({"start": (100, 0), "days": 1}, "outside the grid"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        synthetic.drifters(**options)
