import importlib
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.cbook import is_math_text
from matplotlib.colors import to_rgb

from tests.plotting.drawn import arrows, bars, maps, meshes, panels, pixel, shaded, texts, titles
from xr_regimes.plotting.colors import LAND, regime_color


def test_each_panel_holds_its_centroid_on_one_scale_about_zero(fit):
    figure = fit.regimes.plot()
    limit = float(abs(fit.centroids).max())
    for number, ax in enumerate(panels(figure)):
        np.testing.assert_allclose(shaded(ax), fit.centroids[number])
        assert meshes(ax)[-1].get_clim() == pytest.approx((-limit, limit))
        assert ax.get_title() == f"Regime {number} ({float((fit.labels == number).mean()):.0%})"
        assert ax.spines["left"].get_edgecolor()[:3] == regime_color(number)
    (bar,) = bars(figure)
    assert bar.get_ylabel().replace("\n", " ") == "sea water potential temperature anomaly [°C]"


def test_land_is_grey(fit):
    ax = panels(fit.regimes.plot())[0]
    assert fit.centroids[0, -2, 0].isnull()
    np.testing.assert_allclose(pixel(ax, -0.47, fit.lat[-2]), to_rgb(LAND), atol=0.01)


def test_raw_fields_get_a_sequential_scale_or_lose_their_mean(ocean):
    raw = ocean.thetao.regimes.kmeans(k=2)
    limits = meshes(panels(raw.regimes.plot())[0])[-1].get_clim()
    assert limits == pytest.approx((np.nanmin(raw.centroids), np.nanmax(raw.centroids)))
    ax = panels(raw.regimes.plot(anomaly=True))[0]
    np.testing.assert_allclose(shaded(ax), raw.centroids[0] - ocean.thetao.mean("time"), atol=1e-3)


def test_frequencies_are_recounted_after_a_cut_in_time(fit):
    part = fit.isel(time=slice(60))
    assert f"({float((part.labels == 1).mean()):.0%})" in titles(part.regimes.plot())[1]


def test_selected_regimes_keep_their_numbers_and_colours(fit):
    for part in (fit.sel(regime=2), fit.sel(regime=[2]), fit.centroids.sel(regime=2)):
        (ax,) = panels(part.regimes.plot())
        assert ax.get_title().startswith("Regime 2")
        assert ax.spines["left"].get_edgecolor()[:3] == regime_color(2)


def test_a_som_keeps_its_grid_after_renumbering(anomalies, fit):
    som = anomalies.regimes.som((2, 3), epochs=2).regimes.match(fit)
    for figure in (som.regimes.plot(), som.regimes.plot.codebook()):
        specs = [ax.get_subplotspec() for ax in panels(figure)]
        assert [spec.rowspan.start for spec in specs] == som.row.values.tolist()
        assert [spec.colspan.start for spec in specs] == som.col.values.tolist()
    np.testing.assert_allclose(shaded(panels(figure)[4]), som.codebook[4])


def test_a_hexagonal_som_is_staggered_as_in_minisom(anomalies):
    som = anomalies.regimes.som((2, 3), topology="hexagonal", epochs=1)
    along = som.regimes.to_minisom().get_euclidean_coordinates()[0].ravel()
    rows = [ax.get_subplotspec().rowspan.start / 2 for ax in panels(som.regimes.plot())]
    np.testing.assert_allclose(rows, along - along.min())


def test_an_empty_unit_is_not_drawn_as_land(fit):
    emptied = fit.centroids.where(fit.regime != 1)
    ax = panels(emptied.regimes.plot())[1]
    assert not meshes(ax) and ax.texts[0].get_text() == "empty"


def test_of_hundreds_of_modules_the_largest_are_shown():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(200, 8, 8)), rng.integers(2, 6, 200), axis=0)
    data = xr.DataArray(values, {"lat": range(8), "lon": range(8)}, ("time", "lat", "lon"), "x")
    result = data.regimes.infomap(thr=5)
    figure = result.regimes.plot()
    assert [title.split()[-2] for title in titles(figure)] == [str(n) for n in range(10)]
    assert f"largest 10 of {result.sizes['regime']} regimes" in figure.get_suptitle()
    assert result.sizes["regime"] > 150 and len(panels(result.regimes.plot(most=3))) == 3


def test_a_vector_pair_becomes_arrows_with_a_key(ocean):
    result = ocean[["uo", "vo"]].regimes.kmeans(k=2)
    figure = result.regimes.plot()
    u, v = result.centroids[1].values
    np.testing.assert_allclose(shaded(panels(figure)[1]), np.hypot(u, v), rtol=1e-6)
    first, second = (arrows(ax)[0] for ax in panels(figure))
    np.testing.assert_allclose(second.U, u[np.isfinite(u)], atol=0.01)
    np.testing.assert_allclose(second.V, v[np.isfinite(u)], atol=0.01)
    assert first.scale == second.scale
    assert {"0.1 m s⁻¹", "0.2 m s⁻¹"} & set(texts(figure))


def test_arrows_go_over_the_one_scalar_and_var_selects(ocean):
    result = ocean.regimes.kmeans(k=2)
    first, _ = panels(result.regimes.plot())
    np.testing.assert_allclose(shaded(first), result.centroids.sel(field="thetao")[0])
    assert arrows(first)
    for figure in (result.regimes.plot(var="vo"), result.sel(field="vo").regimes.plot()):
        np.testing.assert_allclose(shaded(figure.axes[0]), result.centroids.sel(field="vo")[0])
    with pytest.raises(ValueError, match="var must be among"):
        result.regimes.plot(var="salinity")


def test_components_on_a_turned_grid_are_arrows_only_if_they_point_east():
    j, i = np.mgrid[:4, :5]
    coords = {"lon": (("j", "i"), i - j), "lat": (("j", "i"), i + j)}
    values = np.random.default_rng(0).normal(size=(2, 9, 4, 5))
    for names, count in ((("u", "v"), 0), (("eastward_wind", "northward_wind"), 1)):
        data = xr.Dataset(
            {n: (("time", "j", "i"), x) for n, x in zip(names, values, strict=True)}, coords
        )
        assert len(arrows(data.regimes.kmeans(k=2).regimes.plot().axes[0])) == count


def test_variables_on_different_grids_have_scales_of_their_own(ocean):
    other = ocean.uo[:, :5, :7].rename(lat="y", lon="x")
    result = xr.Dataset({"t": ocean.thetao, "w": other}).regimes.kmeans(k=2)
    figure = result.regimes.plot(anomaly=True)
    assert [shaded(ax).shape for ax in panels(figure)] == [(15, 16)] * 2 + [(5, 7)] * 2
    assert [bar.get_ylabel().split("[")[1] for bar in bars(figure)] == ["°C]", "m s⁻¹]"]


def test_too_many_variables_are_cut_with_a_warning(anomalies):
    many = xr.Dataset(dict.fromkeys("abcde", anomalies[:20, :3, :3])).regimes.kmeans(k=1)
    with pytest.warns(UserWarning, match="4 of the 5 variables"):
        assert len(bars(many.regimes.plot())) == 4


def test_levels_show_the_first_and_name_it(anomalies):
    depth = xr.DataArray([5.0, 50.0], dims="depth", attrs={"units": "m"})
    result = (anomalies * depth).assign_coords(depth=depth).rename("t").regimes.kmeans(k=2)
    figure = result.regimes.plot()
    np.testing.assert_allclose(shaded(figure.axes[0]), result.centroids.sel(depth=5)[0])
    assert bars(figure)[0].get_ylabel().endswith("depth = 5 m")
    section = result.isel(lat=3).transpose(..., "depth", "lon").regimes.plot().axes[0]
    assert shaded(section).shape == (2, 16) and section.yaxis_inverted()


def test_stations_are_dots():
    stations = maps(
        np.array([1.0, 2, 3]), lon=(("site",), [170, -170, 175]), lat=(("site",), [0, 5, 9])
    )
    (dots,) = stations.regimes.plot().axes[1].collections
    assert dots.get_offsets().tolist() == [[170, 0], [190, 5], [175, 9]]
    assert dots.get_array().tolist() == [2, 4, 6]


def test_profiles_are_lines_and_single_numbers_bars(anomalies, fit):
    profile = fit.isel(lat=4)
    lines = [line for line in profile.regimes.plot().axes[0].lines if line.get_ydata().size]
    np.testing.assert_allclose([line.get_ydata() for line in lines], profile.centroids)
    composite = fit.regimes.composite(anomalies[:, 4, 8])
    heights = [bar.get_height() for bar in composite.regimes.plot().axes[0].patches]
    np.testing.assert_allclose(heights, composite.composite)


def test_composites_are_stippled_exactly_where_significant(anomalies, fit):
    composite = fit.regimes.composite(anomalies, lag=2)
    figure = composite.regimes.plot()
    assert 0 < composite.significant.mean() < 0.9
    for ax, significant in zip(panels(figure), composite.significant, strict=True):
        rows, columns = np.nonzero(significant.values)
        expected = np.column_stack([fit.lon[columns], fit.lat[rows]])
        np.testing.assert_allclose(ax.lines[0].get_xydata(), expected)
    assert figure.get_suptitle().startswith("2 steps later. Marks: significant")


def test_keywords_follow_xarray(fit):
    figure = fit.regimes.plot(
        vmax=0.2, cmap="PuOr", col_wrap=1, cbar_kwargs={"label": "T"}, alpha=0.5
    )
    mesh = meshes(figure.axes[0])[-1]
    assert (mesh.get_clim(), mesh.cmap.name, mesh.get_alpha()) == ((-0.2, 0.2), "PuOr", 0.5)
    assert figure.axes[2].get_subplotspec().rowspan.start == 2
    assert bars(figure)[0].get_ylabel() == "T"
    figure = fit.regimes.plot(levels=[-1, 0, 2], add_colorbar=False, figsize=(5, 2))
    assert meshes(figure.axes[0])[-1].norm.boundaries.tolist() == [-1, 0, 2]
    assert not bars(figure) and figure.get_size_inches().tolist() == [5, 2]


def test_limits_that_are_not_about_zero_get_no_diverging_colours(fit):
    assert meshes(fit.regimes.plot(vmin=-1).axes[0])[-1].cmap.name == "balance"
    assert meshes(fit.regimes.plot(vmin=0).axes[0])[-1].cmap.name == "thermal"


def test_given_axes_are_used_or_refused(fit):
    figure, axes = plt.subplots(2, 2)
    assert fit.regimes.plot(ax=axes) is figure and len(plt.get_fignums()) == 1
    assert [bool(meshes(ax)) for ax in axes.flat] == [True, True, True, False]
    with pytest.raises(ValueError, match="3 panel"):
        fit.regimes.plot(ax=axes[0, 0])
    with pytest.raises(ValueError, match="axes made for them"):
        fit.regimes.plot(ax=axes, coastlines=True)


def test_users_text_is_never_a_formula(anomalies):
    members = xr.DataArray([1, 2], {"member": [r"$\a$", "$_^$"]})
    data = (anomalies[:30] * members).rename(r"$\b$").drop_attrs().assign_attrs(units=r"$ per $\c")
    result = data.regimes.kmeans(k=2)
    found = texts(result.regimes.plot()) + texts(result.regimes.plot.timeline())
    assert {r"\$\b\$ [\$ per \$\c]", r"\$\a\$"} <= set(found)
    assert not any(is_math_text(text) for text in found if "mathdefault" not in text)


def test_a_reloaded_result_draws_the_same_pixels_and_is_not_modified(ocean, tmp_path):
    result = ocean.regimes.som((1, 2), topology="hexagonal", epochs=1)
    result.to_netcdf(tmp_path / "som.nc")
    before, images = result.copy(deep=True), []
    with xr.open_dataset(tmp_path / "som.nc", chunks={}) as saved:
        for figure in (result.regimes.plot(anomaly=True), saved.regimes.plot(anomaly=True)):
            figure.canvas.draw()
            images.append(np.asarray(figure.canvas.buffer_rgba()))
    np.testing.assert_array_equal(*images)
    xr.testing.assert_identical(result, before)


def test_what_is_no_result_is_refused(ocean, fit):
    for data in (ocean, ocean.uo):
        with pytest.raises(ValueError, match="Fit first"):
            data.regimes.plot()
    with pytest.raises(ValueError, match="has no codebook"):
        fit.regimes.plot.codebook()
    with pytest.raises(ValueError, match=r"call plot\.centroids"):
        fit.regimes.plot.sweep()
    with pytest.raises(ValueError, match="sel or isel"):
        fit.where(fit.labels > 0).regimes.plot()


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"needs matplotlib.*\[plot\]"):
        importlib.reload(sys.modules["xr_regimes.plotting"])


def test_names_title_the_maps_as_plain_text(fit):
    names = ["NAO+", "$a$", *[""] * (fit.sizes["regime"] - 2)]
    named = fit.assign_coords(regime_name=("regime", names))
    shown = [ax.get_title().split(" (")[0] for ax in panels(named.regimes.plot())]
    assert shown[:3] == ["NAO+", r"\$a\$", "Regime 2"]
    assert panels(named.sel(regime=0).regimes.plot())[0].get_title().startswith("NAO+")
    with pytest.raises(ValueError, match="regime_name="):
        fit.assign_coords(regime=names).regimes.plot()
