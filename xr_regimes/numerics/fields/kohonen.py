"""Kohonen's online rule, step for step as MiniSom defines it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields.matrix import as_tile
from xr_regimes.numerics.progress import progress_bar
from xr_regimes.numerics.threads import spans, stop_if_abandoned

_WORK_PER_CALL = 2**31
_LINE = 16  # float32 values in a cache line
_BLOCK = 256


def train(
    points: np.ndarray,
    codebook: np.ndarray,
    grid: np.ndarray,
    next_epoch: Callable[[], np.ndarray],
    *,
    epochs: int,
    learning_rate: float,
    sigma: float,
    average: bool,
    progress: bool | None,
) -> np.ndarray:
    """The float64 codebook after training: its last state, or its mean over the last epoch.

    ``grid`` holds the squared distances between units, which are whole numbers on both topologies.
    ``next_epoch`` gives the order in which to show the points.
    """
    points = as_tile(points)
    weights = np.array(codebook, points.dtype, order="C")
    total = np.zeros(weights.shape)
    scratch = np.zeros(len(weights), weights.dtype), np.zeros(grid.max() + 1, weights.dtype)
    faint = np.finfo(weights.dtype).eps / 16
    n_points = len(points)
    with progress_bar("SOM steps", epochs * n_points, progress) as bar:
        for epoch in range(epochs):
            order = next_epoch()
            summed = total if average and epoch == epochs - 1 else total[:0]
            for steps in spans(n_points, _WORK_PER_CALL // (weights.size + 64 * len(weights))):
                stop_if_abandoned()
                schedule = (epoch * n_points + steps.start, epochs * n_points, learning_rate, sigma)
                _steps(points, order[steps], weights, grid, *schedule, faint, summed, *scratch)
                bar.update(steps.stop - steps.start)
    return total / n_points if average else weights.astype(np.float64)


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
    n_units, width = weights.shape
    last, winner = order.size - 1, 0
    share = -(-min(width, 16384) // (n_units * _LINE)) * _LINE
    for step in range(-1, order.size):  # step -1 learns nothing, and finds the first winner
        decay = 1 + 2 * (first_step + step) / n_steps
        ratio = np.exp(-0.5 * (decay / sigma) ** 2)
        strength = learning_rate / decay if step >= 0 else 0.0
        for apart in range(pull.size):
            pull[apart] = strength
            strength = strength * ratio if strength * ratio > faint else 0.0
        now, upcoming, later = (
            order[max(step, 0)],
            order[min(step + 1, last)],
            order[min(step + 3, last)],
        )
        for unit in range(n_units):
            for j in range(unit * share, min((unit + 1) * share, width), _LINE):
                _prefetch(points, later, j)
            rate, summed = pull[grid[winner, unit]], weights.dtype.type(0)
            if rate > 0:
                for j in range(width):
                    weight = weights[unit, j] + rate * (points[now, j] - weights[unit, j])
                    weights[unit, j] = weight
                    summed += (points[upcoming, j] - weight) * (points[upcoming, j] - weight)
            else:
                for j in range(width):
                    gap = points[upcoming, j] - weights[unit, j]
                    summed += gap * gap
            squared[unit] = summed
        winner = 0
        for unit in range(1, n_units):
            winner = unit if squared[unit] < squared[winner] else winner
        if step >= 0:
            for unit in range(total.shape[0]):
                for j in range(width):
                    total[unit, j] += weights[unit, j]
