"""Reading back what a figure holds."""

import numpy as np
import xarray as xr
from matplotlib.collections import QuadMesh
from matplotlib.quiver import Quiver
from matplotlib.text import Text


def panels(figure):
    return [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]


def bars(figure):
    return [ax for ax in figure.axes if ax.get_label() == "<colorbar>"]


def titles(figure):
    return [ax.get_title() for ax in panels(figure)]


def meshes(ax):
    """Any land, and then the field."""
    return [artist for artist in ax.collections if isinstance(artist, QuadMesh)]


def shaded(ax):
    return np.ma.filled(meshes(ax)[-1].get_array(), np.nan)


def arrows(ax):
    return [artist for artist in ax.collections if isinstance(artist, Quiver)]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def texts(figure):
    """Every text, once the figure has been rendered."""
    figure.canvas.draw()
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def pixel(ax, x, y):
    """The colour rendered at a point in the axes' coordinates."""
    canvas = ax.figure.canvas
    canvas.draw()
    column, row = ax.transData.transform((x, y))
    return np.asarray(canvas.buffer_rgba())[::-1][int(row), int(column), :3] / 255


def maps(values, **coords):
    """Two regimes' centroids, the second twice the first."""
    dims = ("regime", *(name for name, c in coords.items() if not isinstance(c, tuple)))
    dims = dims if len(dims) > 1 else ("regime", *next(iter(coords.values()))[0])
    return xr.DataArray([values, 2 * values], {"regime": [0, 1], **coords}, dims, "centroids")
