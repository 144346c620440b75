"""Lazy input, and results that are saved and reopened."""

import dask
import dask.array
import numpy as np
import pytest
import xarray as xr

from tests.drifters.test_layouts import clouddrift, padded
from xr_regimes import synthetic

FORMATS = ["netcdf", "zarr2", "zarr3"]


def reopened(dataset, form, folder, **options):
    path = folder / f"{len(list(folder.iterdir()))}.{form}"
    if form == "netcdf":
        dataset.to_netcdf(path)
        return xr.open_dataset(path, engine="netcdf4", **options)
    dataset.to_zarr(path, zarr_format=int(form[-1]), consolidated=False)
    return xr.open_dataset(path, engine="zarr", consolidated=False, **options)


def metered(dataset, reads):
    """The dataset on dask, counting in ``reads`` the values that are read of each variable."""

    def lazy(name, variable):
        def read(block):
            reads[name] = reads.get(name, 0) + block.size
            return block

        blocks = dask.array.from_array(variable.values, chunks=50)
        return variable.dims, blocks.map_blocks(read, meta=blocks._meta), variable.attrs

    return xr.Dataset({name: lazy(name, variable) for name, variable in dataset.variables.items()})


@pytest.mark.parametrize("layout", [clouddrift, padded])
def test_only_the_variables_needed_are_read_and_each_once(obs, groups, layout):
    reads, source = {}, layout(obs)
    source["salinity"] = source.sst + 20
    with dask.config.set(scheduler="synchronous"):
        lazy = metered(source, reads).drifters.cluster(120)
        lazy.drifters.diffusivity()
        lazy.drifters.mean_flow().drifters.to_grid(1)
        needed = {"rowsize", "id", "time", "lon", "lat", "u", "v", "ve", "vn"} & set(source)
        assert reads == {name: source[name].size for name in needed}
        flow = lazy.drifters.mean_flow(extra="sst")
    assert reads == {name: source[name].size for name in {*needed, "sst"}}
    xr.testing.assert_equal(flow, groups.drifters.mean_flow(extra="sst"))


@pytest.mark.parametrize("form", FORMATS)
def test_unneeded_variables_of_a_store_stay_lazy(obs, form, tmp_path):
    source = clouddrift(obs).assign(note=("obs", np.array(["a", "b"] * 720, object)))
    with reopened(source, form, tmp_path, chunks={}) as lazy:
        result = lazy.drifters.observations()
        assert result.sst.chunks and result.note.chunks and not result.u.chunks
        xr.testing.assert_identical(result.compute(), source.drifters.observations())


@pytest.mark.filterwarnings("error::UserWarning", "error::FutureWarning")
@pytest.mark.parametrize("form", FORMATS)
def test_every_result_reloads_identical_and_still_chains(tracks, form, tmp_path):
    names = np.array([f"bøye {i}" for i in tracks.id.values])
    steps = {
        "obs": ("tracks", lambda d: d.observations()),
        "bins": ("obs", lambda d: d.bin(1, 1)),
        "groups": ("obs", lambda d: d.cluster(40, every="1D", extra={"sst": 10})),
        "flow": ("groups", lambda d: d.mean_flow(extra="sst")),
        "kappa": ("groups", lambda d: d.diffusivity()),
        "test": ("flow", lambda d: d.ztest(synthetic.currents())),
        "grid": ("kappa", lambda d: d.to_grid(0.5)),
    }
    results = {"tracks": tracks.assign_coords(id=("obs", names))}
    saved = dict(results)
    for name, (source, call) in steps.items():
        results[name] = call(results[source].drifters)
        saved[name] = reopened(call(saved[source].drifters), form, tmp_path, chunks={})
        xr.testing.assert_identical(saved[name].compute(), results[name])
    assert saved["groups"].labels.dtype == np.int32
    assert saved["kappa"].lag.dtype == float
    for dataset in saved.values():
        dataset.close()


def test_input_on_a_distributed_cluster(obs, groups):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        flow = clouddrift(obs).chunk(obs=400).drifters.cluster(120).drifters.mean_flow(extra="sst")
    xr.testing.assert_equal(flow, groups.drifters.mean_flow(extra="sst"))
