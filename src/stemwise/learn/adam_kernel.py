"""The mini-batch training loop, compiled once and cached. Only training imports this module.

Buffers are float32 and hold one row a unit and one column a case, so that every loop runs over contiguous memory.
A layer's values end in a row of ones, which makes the biases one more column of its weights.
"""

from typing import Any

import numpy as np
from numba import njit

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # as in Keras
_NEGLIGIBLE = np.float32(1e-30)
_ZERO, _ONE = np.float32(0), np.float32(1)
_FAST: Any = {"contract", "reassoc", "nsz", "arcp"}  # not "nnan": a run that diverges must show it
_kernel = njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")
_part = njit(inline="always", fastmath=_FAST, error_model="numpy")


@_part
def _scramble(counter: Any) -> Any:
    """A 32-bit hash. Random numbers that depend only on a counter vectorise, and let a run stop and go on."""
    bits = np.uint32(counter)
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x7FEB352D))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.uint32(bits ^ (bits >> np.uint32(16)))


@_part
def _shuffle(order: Any, key: Any) -> None:
    for i in range(len(order)):
        j = (np.int64(_scramble(key + i)) * (i + 1)) >> 32
        order[i] = order[j]
        order[j] = i


@_part
def _load(rows: Any, order: Any, start: int, inputs: Any, targets: Any) -> int:
    """Copy the next batch of rows (inputs, then targets) into the buffers, and say how many there were."""
    count, width = min(inputs.shape[1], len(order) - start), len(inputs) - 1
    for case in range(count):
        row = order[start + case]
        for column in range(width):
            inputs[column, case] = rows[row, column]
        for column in range(len(targets)):
            targets[column, case] = rows[row, width + column]
    return count


@_part
def _forward(weights: Any, values: Any, relu: bool, dropout: float, key: Any) -> None:
    last = len(weights) - 1
    for layer in range(last + 1):
        units = values[layer + 1][:-1]
        np.dot(weights[layer], values[layer], units)
        cells = units.reshape(units.size)
        if relu and layer < last:
            for i in range(len(cells)):
                cells[i] = max(cells[i], _ZERO)
        if dropout > 0 and layer == last - 1:
            threshold, gain = np.uint32(dropout * 2.0**32), np.float32(1 / (1 - dropout))
            for i in range(len(cells)):
                cells[i] *= gain if _scramble(key + i) >= threshold else _ZERO


@_part
def _misses(outputs: Any, targets: Any, count: int, slopes: Any) -> float:
    """The batch's sum of squared errors. `slopes` gets the derivative of their mean, 0 in the unused columns."""
    total, factor = _ZERO, np.float32(2 / (count * len(targets)))
    for unit in range(len(targets)):
        for case in range(targets.shape[1]):
            miss = outputs[unit, case] - targets[unit, case] if case < count else _ZERO
            total += miss * miss
            slopes[unit, case] = factor * miss
    return total


@_part
def _backward(weights: Any, values: Any, slopes: Any, gradients: Any, relu: bool, dropout: float) -> None:
    last = len(weights) - 1
    for layer in range(last, -1, -1):
        above, below = slopes[layer + 1][:-1], values[layer]
        np.dot(above, below.T, gradients[layer])
        if layer > 0:
            back = slopes[layer]
            np.dot(weights[layer].T, above, back)
            dropped = dropout > 0 and layer == last
            if relu or dropped:  # either way, a unit that was switched off holds exactly 0
                gain = np.float32(1 / (1 - dropout)) if dropped else _ONE
                cells, state = back.reshape(back.size), below.reshape(below.size)
                for i in range(len(cells)):
                    cells[i] *= gain if state[i] != 0 else _ZERO


@_part
def _adam_step(vector: Any, mean: Any, square: Any, gradient: Any, rate: float, step: int) -> None:
    size = np.float32(rate * np.sqrt(1 - BETA_2**step) / (1 - BETA_1**step))
    for i in range(len(vector)):
        m = mean[i] + np.float32(1 - BETA_1) * (gradient[i] - mean[i])
        v = square[i] + np.float32(1 - BETA_2) * (gradient[i] * gradient[i] - square[i])
        # The moments of a dead unit would decay into subnormal numbers, which are many times slower.
        mean[i] = m if abs(m) > _NEGLIGIBLE else _ZERO
        square[i] = v if v > _NEGLIGIBLE else _ZERO
        vector[i] -= size * m / (np.sqrt(v) + np.float32(EPSILON))


@_part
def _layer_views(vector: Any, sizes: Any) -> Any:
    views, start = [], 0
    for layer in range(len(sizes) - 1):
        end = start + sizes[layer + 1] * (sizes[layer] + 1)
        views.append(vector[start:end].reshape(sizes[layer + 1], sizes[layer] + 1))
        start = end
    return views


@_kernel
def train(
    state: Any, sizes: Any, relu: bool, training: Any, validation: Any, batch: int, rate: float, dropout: float,
    seed: int, losses: Any, first_epoch: int, patience: int,
) -> int:  # fmt: skip
    """Go on from `first_epoch` until `losses` is full or `patience` epochs bring no gain; return the epochs done.

    The rows of `state` are the weights, Adam's two moments, the best weights so far and the last gradient.
    Each row of `losses` gets an epoch's mean squared error: while training, then on `validation` without dropout.
    """
    vector, mean, square, best, gradient = state[0], state[1], state[2], state[3], state[4]
    weights, gradients = _layer_views(vector, sizes), _layer_views(gradient, sizes)
    values = [np.ones((units + 1, batch), np.float32) for units in sizes]
    slopes = [np.zeros((units + 1, batch), np.float32) for units in sizes]
    inputs, outputs, output_slopes = values[0], values[-1], slopes[-1]
    targets = np.zeros((sizes[-1], batch), np.float32)
    order, in_turn = np.arange(len(training)), np.arange(len(validation))
    step = first_epoch * ((len(training) + batch - 1) // batch)
    watched = losses[:, 1] if len(validation) else losses[:, 0]
    best_epoch = np.argmin(watched[:first_epoch]) if first_epoch else 0
    for epoch in range(first_epoch, len(losses)):
        if epoch - best_epoch > patience:
            return epoch
        _shuffle(order, _scramble(_scramble(epoch) + seed))
        for phase in range(2):
            learning = phase == 0
            rows, turns, total = training if learning else validation, order if learning else in_turn, 0.0
            for start in range(0, len(rows), batch):
                count = _load(rows, turns, start, inputs, targets)
                _forward(weights, values, relu, dropout if learning else 0.0, _scramble(_scramble(step) - seed))
                total += _misses(outputs, targets, count, output_slopes)
                if learning:
                    step += 1
                    _backward(weights, values, slopes, gradients, relu, dropout)
                    _adam_step(vector, mean, square, gradient, rate, step)
            losses[epoch, phase] = total / max(len(rows) * len(targets), 1)
        if not np.isfinite(watched[epoch]):
            return epoch
        if epoch == 0 or watched[epoch] < watched[best_epoch]:
            best_epoch = epoch
            for i in range(len(vector)):
                best[i] = vector[i]
    return len(losses)
