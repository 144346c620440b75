import matplotlib.pyplot as plt
import pytest

from xr_regimes import synthetic


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def ocean():
    return synthetic.fields(730, k=3).isel(lat=slice(None, None, 4), lon=slice(None, None, 4))


@pytest.fixture(scope="session")
def anomalies(ocean):
    return ocean.thetao.regimes.anomalies()


@pytest.fixture(scope="session")
def fit(anomalies):
    return anomalies.regimes.kmeans(k=3)
