"""Calendars, matrices and diagnostics."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_rgb

from tests.plotting.drawn import legend, pixel, texts
from xr_regimes.plotting.colors import NO_REGIME, POOLED, regime_color
from xr_regimes.plotting.text import units_text


def series(values, time=None):
    return xr.DataArray(values, None if time is None else {"time": time}, "time", "labels")


def assert_shows(ax, x, y, color):
    np.testing.assert_allclose(pixel(ax, x, y), to_rgb(color), atol=0.01)


@pytest.mark.parametrize(
    ("calendar", "step"),
    [("standard", "D"), ("noleap", "D"), ("360_day", "12h"), ("standard", "MS"), ("360_day", "ME")],
)
def test_the_calendar_puts_each_date_in_its_place(calendar, step):
    time = xr.date_range("2003-01-01", "2005-12-30", freq=step, calendar=calendar)
    labels = series(np.where((time.year == 2004) & (time.month == 3), 1, 0), time)
    labels[(time.year == 2005) & (time.month == 7)] = -1
    (ax,) = labels[::-1].regimes.plot().axes
    for x, year, number in [(2.05, 2004, 1), (2.95, 2004, 1), (3.05, 2004, 0), (2.5, 2003, 0)]:
        assert_shows(ax, x, year, regime_color(number))
    assert_shows(ax, 6.5, 2005, NO_REGIME)
    assert legend(ax) == ["0", "1", "none"] and ax.get_ylim() == (2005.5, 2002.5)


def test_a_winter_is_one_row_and_a_gap_stays_open():
    time = xr.date_range("2000-11-01", "2003-02-28")
    time = time[np.isin(time.month, [11, 12, 1, 2]) & ~((time.year == 2001) & (time.month == 12))]
    labels = series((time.month == 1).astype(int), time)
    figure = labels.regimes.plot()
    (ax,) = figure.axes
    months = ["Nov", "Dec", "Jan", "Feb"]
    assert [text.get_text() for text in ax.get_xticklabels(minor=True)] == months
    assert "2000/01" in texts(figure)
    assert_shows(ax, 2.5, 2000, regime_color(1))
    assert_shows(ax, 1.5, 2001, "w")
    assert [
        t.get_text() for t in labels.regimes.plot.occurrence().axes[0].get_xticklabels()
    ] == months


@pytest.mark.parametrize(
    ("time", "x"),
    [
        (None, 2),
        ([100.0, 110, 120, 130], 120),
        (xr.date_range("1970-01-01", periods=4), 2),
        (xr.date_range("0001-01-01", periods=4, calendar="noleap"), 2),
        (xr.date_range("0101-01-01", periods=4, freq="2YS", calendar="360_day"), 105),
    ],
)
def test_short_and_undated_records_are_a_strip(time, x):
    assert_shows(series([0, 0, 1, 0], time).regimes.plot().axes[0], x, 0, regime_color(1))


def test_members_are_rows():
    labels = xr.DataArray([[0, 1], [0, 2], [0, 1]], {"time": [0, 1, 2], "member": ["a", "b"]})
    (ax,) = labels.regimes.plot().axes
    assert [text.get_text() for text in ax.get_yticklabels()] == ["a", "b"]
    assert_shows(ax, 1, 1, regime_color(2))


def test_small_modules_are_pooled():
    labels = series(np.repeat(np.arange(300), np.where(np.arange(300) < 10, 50, 2)))
    (ax,) = labels.regimes.plot().axes
    assert legend(ax) == [*map(str, range(10)), "290 others"]
    assert_shows(ax, 800, 0, POOLED)
    (ax, _) = labels.regimes.jaccard(labels % 3).regimes.plot().axes
    assert ax.images[0].get_array().shape == (10, 3) and ax.get_ylabel() == "Regime (10 of 300)"


def test_labels_without_any_regime():
    assert legend(series([-1, -1]).regimes.plot().axes[0]) == ["none"]


@pytest.mark.parametrize("by", ["month", "season", "year"])
def test_occurrence_is_stacked_in_the_regimes_colours(fit, by):
    frequency = fit.regimes.occurrence(by)
    for figure in (frequency.regimes.plot(), fit.regimes.plot.occurrence(by)):
        for number, bars in enumerate(figure.axes[0].containers):
            np.testing.assert_allclose(bars.datavalues, frequency.sel(regime=number))
            assert bars[0].get_facecolor()[:3] == regime_color(number)
        np.testing.assert_allclose([bar.get_y() + bar.get_height() for bar in bars], 1)


def test_indices_break_at_gaps(fit, anomalies):
    index = fit.regimes.project(anomalies.regimes.season("JJA").chunk())
    figure = index.regimes.plot()
    for number, ax in enumerate(figure.axes):
        y = ax.lines[1].get_ydata()
        np.testing.assert_allclose(np.delete(y, 92), index[:, number])
        assert np.isnan(y[92]) and ax.lines[1].get_color() == regime_color(number)


def test_jaccard_cells_carry_their_numbers():
    jaccard = series([0, 0, 1, 1]).regimes.jaccard(series([1, 2, 0, 0]))
    for matrix in (jaccard, jaccard.T):
        ax = matrix.regimes.plot().axes[0]
        written = {text.get_position(): (text.get_text(), text.get_color()) for text in ax.texts}
        assert written[0, 1] == ("1.00", "w") and written[2, 0] == ("0.50", "k")
        assert ax.images[0].get_clim() == (0, 1) and len(written) == 6


def test_selecting_one_regime_keeps_the_kind_of_figure(fit):
    row = fit.regimes.transitions().sel(regime=1)
    np.testing.assert_allclose(row.regimes.plot().axes[0].images[0].get_array(), [row.probability])
    assert legend(fit.sel(regime=1).labels.regimes.plot().axes[0]) == ["0", "1", "2"]


def test_stars_mark_small_p_values(fit, ocean):
    agreement = fit.regimes.agreement(ocean.truth, n=99)
    cycle = series(np.tile([0, 0, 1, 2], 40)).regimes.transitions()
    for result, name in ((agreement, "jaccard"), (cycle, "probability")):
        ax = result.regimes.plot().axes[0]
        np.testing.assert_allclose(ax.images[0].get_array(), result[name])
        starred = [text.get_text().endswith("*") for text in ax.texts]
        assert starred == (result.p_value <= 0.05).values.ravel().tolist() and sum(starred) == 3
    assert f"ARI {agreement.ari:.2f}" in agreement.regimes.plot().axes[0].get_title()


def test_censored_spells_count_as_at_least_so_long():
    # Regime 0 lasts 1, 2 and 3 steps, and at least 2 at the start.
    labels = series([0, 0, 1, 0, 1, 0, 0, 1, 0, 0, 0, 1])
    for figure in (labels.regimes.spells().regimes.plot(), labels.regimes.plot.spells()):
        np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), [1, 3 / 4, 3 / 4 * 2 / 3])


@pytest.mark.parametrize(
    "candidates", [{"k": range(2, 6)}, {"shape": [(1, 2), (1, 3), (2, 3)], "epochs": 1}]
)
def test_the_sweep_rings_its_knee(anomalies, candidates):
    sweep = anomalies.regimes.sweep(**candidates)
    (ax,) = sweep.regimes.plot().axes
    curve, knee, _ = ax.lines
    np.testing.assert_allclose(curve.get_ydata(), sweep.silhouette)
    assert knee.get_ydata()[0] == sweep.silhouette.loc[sweep.knee.item()]
    assert legend(ax)[0] == f"knee: {sweep.knee.item()}"
    (bare,) = sweep.silhouette.regimes.plot().axes[0].lines
    np.testing.assert_allclose(bare.get_ydata(), sweep.silhouette)


def test_a_rising_curve_shows_no_knee(anomalies):
    with pytest.warns(UserWarning, match="no knee"):
        sweep = anomalies.regimes.sweep(k=[2, 3])
    assert legend(sweep.regimes.plot().axes[0]) == ["highest: 3"]


def test_silhouettes_are_sorted_within_regimes(fit, anomalies):
    values = fit.regimes.silhouette(anomalies)
    assert len(values.regimes.plot().axes[0].collections) == 1
    (ax,) = values.regimes.plot(labels=fit).axes
    for number, blade in enumerate(ax.collections):
        x, y = blade.get_paths()[0].vertices.T
        assert np.ptp(x) == fit.counts[number]
        assert y[x == x.min()].max() == values[fit.labels == number].max()
    assert ax.lines[1].get_ydata()[0] == pytest.approx(values.mean())


def test_the_noise_test_shows_data_and_null(fit, anomalies):
    test = fit.regimes.noise_test(anomalies, n=19)
    figure, ax = plt.subplots()
    assert test.regimes.plot(ax=ax) is figure
    assert sum(bar.get_height() for bar in ax.patches) == 19
    assert ax.lines[0].get_xdata()[0] == test.statistic < ax.get_xlim()[1]
    assert legend(ax)[1] == "data (p = 0.05)"


def test_stability_bars(fit, anomalies):
    stability = fit.regimes.stability(anomalies, n=2)
    (ax,) = stability.regimes.plot().axes
    np.testing.assert_allclose(ax.containers[0].datavalues, stability.jaccard)


def test_no_two_regimes_share_a_colour():
    assert len({regime_color(number) for number in range(1000)}) == 1000


@pytest.mark.parametrize(
    ("units", "shown"),
    [
        ("m2 s-2", "m² s⁻²"),
        ("m**2 s**-1", "m² s⁻¹"),
        ("degC", "°C"),
        ("1", ""),
        ("1e-3", "1e-3"),
        ("m/s", "m/s"),
    ],
)
def test_units_as_in_print(units, shown):
    assert units_text(xr.DataArray(0, attrs={"units": units})) == shown
