import pytest

from xr_regimes import synthetic


@pytest.fixture(scope="session")
def tracks():
    """Twelve drifters close together for 30 days, with a temperature."""
    start = ([-30.0, -30.2, -30.4] * 4, [44.0] * 6 + [44.2] * 6)
    tracks = synthetic.drifters(n=12, days=30, start=start)
    return tracks.assign(sst=("obs", 60 - tracks.lat.values, {"units": "degC"}))


@pytest.fixture(scope="session")
def obs(tracks):
    return tracks.drifters.observations()


@pytest.fixture(scope="session")
def groups(obs):
    return obs.drifters.cluster(120)
