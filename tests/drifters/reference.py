"""Slow and obvious versions of the drifter calculations, on pandas tables."""

import numpy as np
import pandas as pd

RADIUS = 6_371_008.8
DAY = 86400


def distance_and_bearing(lon0, lat0, lon1, lat1):
    """Metres by the haversine formula, and the initial bearing clockwise from north."""
    lon0, lat0, lon1, lat1 = map(np.radians, (lon0, lat0, lon1, lat1))
    east, north = lon1 - lon0, lat1 - lat0
    haversine = np.sin(north / 2) ** 2 + np.cos(lat0) * np.cos(lat1) * np.sin(east / 2) ** 2
    bearing = np.arctan2(
        np.sin(east) * np.cos(lat1),
        np.cos(lat0) * np.sin(lat1) - np.sin(lat0) * np.cos(lat1) * np.cos(east),
    )
    return 2 * RADIUS * np.arcsin(np.sqrt(haversine)), bearing


def table_of(dataset):
    """The variables on ``obs``, with times in seconds and velocity as the complex ``w``."""
    table = dataset.drop_dims("cluster", errors="ignore").to_dataframe()
    seconds = (table.time - table.time.min()).dt.total_seconds()
    return table.assign(seconds=seconds, w=table.u + 1j * table.v)


def unbroken_tracks(table, max_gap):
    starts = (table.id != table.id.shift()) | (table.seconds.diff() > max_gap)
    return [track for _, track in table.groupby(starts.cumsum())]


def differenced(track, window):
    """u + iv along one unbroken track."""
    t, lon, lat = track.seconds.values, track.lon.values, track.lat.values
    result = np.full(len(t), np.nan, complex)
    for i in range(len(t) if t[-1] - t[0] >= max(window, 1e-9) else 0):
        first, last = max(i - 1, 0), min(i + 1, len(t) - 1)
        while first > 0 and (t[i] - t[first] < window / 2 or t[-1] - t[first] < window):
            first -= 1
        while last < len(t) - 1 and (t[last] - t[i] < window / 2 or t[last] - t[0] < window):
            last += 1
        metres, bearing = distance_and_bearing(
            lon[i], lat[i], lon[[first, last]], lat[[first, last]]
        )
        before, after = metres * 1j * np.exp(-1j * bearing)
        result[i] = (after - before) / (t[last] - t[first])
    return result


def independent_counts(table, step, max_gap):
    """For a regular record whose rows are all members."""
    table = table.assign(residual=table.w - table.groupby("labels").w.transform("mean"))
    pieces = [track.residual.values for track in unbroken_tracks(table, max_gap)]
    rho = [1.0]
    while rho[-1] > 0:
        a = np.concatenate([piece[: -len(rho)] for piece in pieces])
        b = np.concatenate([piece[len(rho) :] for piece in pieces])
        rho.append(max(0, np.vdot(a, b).real / np.linalg.norm(a) / np.linalg.norm(b)))
    sums = pd.Series(0.0, sorted(set(table.labels)))
    for (label, _), rows in table.groupby(["labels", "id"]):
        lags = np.abs(np.subtract.outer(rows.seconds.values, rows.seconds.values))
        sums[label] += np.interp(lags, step * np.arange(len(rho)), rho).sum()
    return table.groupby("labels").size() ** 2 / sums


def diffusivity_tensor(table, lags, max_gap):
    """(group, lag, 2, 2) and the number of pairs (group, lag); ``lags`` in seconds, from 0."""
    table = table.dropna(subset="u").copy()
    members = table[table.labels >= 0]
    lagged = []
    for row in table.itertuples():
        home = row.labels
        if home < 0:
            metres, _ = distance_and_bearing(
                row.lon, row.lat, members.lon.values, members.lat.values
            )
            home = members.labels.values[metres.argmin()]
        here = members.labels.values == home
        others = here & (members.id.values != row.id)
        lagged.append(row.w - members.w.values[others if others.any() else here].mean())
    table["lagged"] = lagged
    means = members.groupby("labels").w.mean()
    sums, pairs = np.zeros((len(means), len(lags), 2, 2)), np.zeros((len(means), len(lags)))
    for track in unbroken_tracks(table, max_gap):
        t, w = track.seconds.values, track.lagged.values
        path = np.append(0, np.cumsum(np.diff(t) * (w[1:] + w[:-1]) / 2))
        for row in track[track.labels >= 0].itertuples():
            own = row.w - means[row.labels]
            for way in (-1, 1):
                times = row.seconds + way * lags
                times = times[(times >= t[0]) & (times <= t[-1])]
                moves = way * np.diff(np.interp(times, t, path))
                products = np.einsum("i,jl->lij", [own.real, own.imag], [moves.real, moves.imag])
                sums[row.labels, 1 : len(times)] += (products + products.transpose(0, 2, 1)) / 2
                pairs[row.labels, : len(times)] += 1
    return np.cumsum(sums / np.where(pairs, pairs, np.nan)[..., None, None], axis=1), pairs


def inverse_distance(flow, name, lon, lat, reach=2.5):
    """One variable of a per-group result at one place."""
    metres, _ = distance_and_bearing(lon, lat, flow.lon.values, flow.lat.values)
    if not (metres <= 1000 * reach * flow.radius.values).any():
        return np.nan
    chords = 2 * np.sin(metres / RADIUS / 2)
    nearest = np.argsort(chords)[:7]
    edge = 1 / chords[nearest[6]] if len(nearest) == 7 else 0
    weights, values = (1 / chords[nearest[:6]] - edge) ** 2, flow[name].values[nearest[:6]]
    known = np.isfinite(values)
    if weights[known].sum() < weights.sum() / 2:
        return np.nan
    return np.average(values[known], weights=weights[known])
