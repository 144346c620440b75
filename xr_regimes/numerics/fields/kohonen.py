"""Kohonen's online rule, step for step as MiniSom defines it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields.matrix import aligned_empty, as_tile
from xr_regimes.numerics.progress import progress_bar
from xr_regimes.numerics.threads import spans

_WORK_PER_CALL = 2**31
_LINE = 16  # float32 values in a cache line
_PANEL = 1024


class Schedule(NamedTuple):
    """What is shown when, and how strongly it is learnt."""

    grid: np.ndarray  # squared distances between units: whole numbers on both topologies
    next_order: Callable[[], np.ndarray]  # the points of one epoch
    n_epochs: int
    learning_rate: float
    sigma: float
    average_last: bool


def train(
    points: np.ndarray,
    codebook: np.ndarray,
    schedule: Schedule,
    epochs: range,
    progress: bool | None,
) -> np.ndarray:
    """The float64 codebook after these epochs; if asked, its mean over the schedule's last."""
    points, grid = as_tile(points), schedule.grid
    (n_points, width), n_units = points.shape, len(grid)
    weights = aligned_empty((n_units, width + -width % _LINE), points.dtype)
    weights[:, :width] = codebook
    is_averaged = schedule.average_last and epochs.stop == schedule.n_epochs
    total = np.zeros((n_units * is_averaged, width))
    scratch = np.zeros(n_units, weights.dtype), np.zeros(grid.max() + 1, weights.dtype)
    rates = schedule.learning_rate, schedule.sigma, float(np.finfo(weights.dtype).eps / 16)
    with progress_bar("SOM steps", len(epochs) * n_points, progress) as bar:
        for epoch in epochs:
            order, summed = schedule.next_order(), total if epoch == epochs[-1] else total[:0]
            for steps in spans(n_points, _WORK_PER_CALL // (weights.size + 64 * n_units)):
                clock = epoch * n_points + steps.start, schedule.n_epochs * n_points
                _steps(points, order[steps], weights, grid, *clock, *rates, summed, *scratch)
                bar.update(steps.stop - steps.start)
    return total / n_points if is_averaged else weights[:, :width].astype(np.float64)


@intrinsic
def _prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Ask the processor for ``array[row, column]``: shuffled rows are never in its cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = signature.args[0]
        view = context.make_array(kind)(context, builder, arguments[0])
        address = cgutils.get_item_pointer(context, builder, kind, view, arguments[1:])
        int32 = ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch",
            fnty=ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32]),
        )
        builder.call(
            function, [builder.bitcast(address, cgutils.voidptr_t), int32(0), int32(2), int32(1)]
        )

    return types.void(array, types.intp, types.intp), generate


@vector_kernel
def _steps(
    points: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    grid: np.ndarray,
    first_step: int,
    n_steps: int,
    learning_rate: float,
    sigma: float,
    faint: float,
    total: np.ndarray,
    squared: np.ndarray,
    pull: np.ndarray,
) -> None:
    """One pass over the weights both learns a point and measures the distances to the next."""
    n_units, width = weights.shape[0], points.shape[1]
    last, winner = order.size - 1, 0
    share = _LINE * -(-min(width, _PANEL) // (n_units * _LINE))
    for step in range(-1, order.size):  # step -1 learns nothing, and finds the first winner
        decay = 1 + 2 * (first_step + step) / n_steps
        ratio = np.exp(-0.5 * (decay / sigma) ** 2)
        strength = learning_rate / decay if step >= 0 else 0.0
        for apart in range(pull.size):
            pull[apart] = strength
            strength = strength * ratio if strength * ratio > faint else 0.0
        now, upcoming = order[max(step, 0)], order[min(step + 1, last)]
        later = order[min(step + 3, last)]
        for start in range(0, width, _PANEL):  # a panel of the points stays in the nearest cache
            stop = min(start + _PANEL, width)
            for unit in range(n_units):
                for j in range(start + unit * share, min(start + (unit + 1) * share, stop), _LINE):
                    _prefetch(points, later, j)  # type: ignore[call-arg]
                rate, summed = pull[grid[winner, unit]], weights.dtype.type(0)
                if rate > 0:
                    for cell in range(np.uint64(start), np.uint64(stop)):
                        weight = weights[unit, cell]
                        weight += rate * (points[now, cell] - weight)
                        weights[unit, cell] = weight
                        gap = points[upcoming, cell] - weight
                        summed += gap * gap
                else:
                    for cell in range(np.uint64(start), np.uint64(stop)):
                        gap = points[upcoming, cell] - weights[unit, cell]
                        summed += gap * gap
                squared[unit] = summed + squared[unit] if start else summed
        winner = 0
        for unit in range(1, n_units):
            winner = unit if squared[unit] < squared[winner] else winner
        if step >= 0:
            for unit in range(total.shape[0]):
                for j in range(width):
                    total[unit, j] += weights[unit, j]
