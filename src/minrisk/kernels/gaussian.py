"""Moments and log densities of independent normal columns. NaN is a missing value."""

from collections.abc import Iterable

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.kernels.fours import in_fours
from minrisk.runtime.engine import kernel
from minrisk.runtime.prefetch import prefetch


def _shifted_sums(x: Floats, labels: Integers, weights: Floats, n_classes: int) -> Floats:
    sums = np.zeros((4, n_classes, x.shape[1]))
    for label in np.unique(labels):
        rows, weight = x[labels == label], weights[labels == label]
        seen = ~np.isnan(rows)
        shift = rows[seen.argmax(axis=0), np.arange(x.shape[1])]
        delta = np.where(seen, rows - shift, 0.0)
        sums[:, label] = np.nan_to_num(shift), weight @ seen, weight @ delta, weight @ delta**2
    return sums


@kernel(_shifted_sums)
def shifted_sums(x: Floats, labels: Integers, weights: Floats, n_classes: int) -> Floats:
    """For x[n, d], return [4, classes, d]: a shift s, and the sums of w, w(x-s) and w(x-s)^2.

    The shift is the class's first value, so a large mean costs no precision and a constant
    column has a variance of exactly zero.
    """
    n, d = x.shape
    sums = np.zeros((4, n_classes, d))
    unset = np.full(n_classes, d)
    for i in range(n):
        for j in range(0, d, 8):
            prefetch(x, np.uint64(i * d + j + 256))
        label, weight, row = labels[i], weights[i], x[i]
        shift, count = sums[0, label], sums[1, label]
        first, second = sums[2, label], sums[3, label]
        if unset[label]:
            for j in range(d):
                if count[j] == 0 and row[j] == row[j]:
                    shift[j] = row[j]
                    unset[label] -= 1
        for j in range(d):
            seen = row[j] == row[j]
            delta = row[j] - shift[j] if seen else 0.0
            count[j] += weight if seen else 0.0
            first[j] += weight * delta
            second[j] += weight * delta * delta
    return sums


def _column_sums(column: Floats, order: Integers, runs: Integers, weights: Floats) -> Floats:
    values, sums = column[order] if len(order) else column, np.zeros((4, len(runs)))
    for label, (start, stop, at) in enumerate(runs):
        kept = np.flatnonzero(own := weights[at : at + stop - start])
        rows = values[start:stop, None][kept]
        sums[:, label] = _shifted_sums(rows, np.zeros_like(kept), own[kept], 1).ravel()
    return sums


@kernel(_column_sums)
def column_sums(column: Floats, order: Integers, runs: Integers, weights: Floats) -> Floats:
    """One column's `shifted_sums`, [4, classes]. Its cells are taken in `order`, if there is one.

    runs[c] has where class c starts and stops among them, and where its weights start.
    """
    gathered, sums = np.empty(len(order)), np.empty((4, len(runs)))
    for i in range(len(order)):
        gathered[i] = column[order[i]]
    for label in range(len(runs)):
        start, stop, at = runs[label]
        values = gathered[start:stop] if len(order) else column[start:stop]
        own = weights[at : at + stop - start]
        shift = count = first = second = 0.0
        for i in range(len(values)):
            if values[i] == values[i] and own[i] > 0:
                shift = values[i]
                break
        for i in range(len(values)):
            seen = values[i] == values[i]
            delta = values[i] - shift if seen else 0.0
            count += own[i] if seen else 0.0
            first += own[i] * delta
            second += own[i] * delta * delta
        sums[0, label], sums[1, label], sums[2, label], sums[3, label] = shift, count, first, second
    return sums


def normal_terms(x: Floats, mean: Floats, scale: Floats, peak: Floats) -> Floats:
    """[n, d] of `peak - ((x - mean) * scale)^2` for one class, and zero where x is missing."""
    return np.where(np.isnan(x), 0.0, peak - ((x - mean) * scale) ** 2)


def _add_normal(x: Floats, mean: Floats, scale: Floats, peak: Floats, scores: Floats) -> None:
    for label, score in enumerate(scores):
        score += normal_terms(x, mean[label], scale[label], peak[label]).sum(axis=1)


@kernel(_add_normal)
def add_normal(x: Floats, mean: Floats, scale: Floats, peak: Floats, scores: Floats) -> None:
    """Add every column's `normal_terms` to scores[classes, n]. Parameters are [classes, d]."""
    n, d = x.shape
    column = np.empty(256)  # turned on its side, so that rows fill the vector lanes
    for start in range(0, n, 256):
        block = x[start : start + 256]
        size = len(block)
        for j in range(d):
            for i in range(size):
                column[i] = block[i, j]
            for label in range(len(scores)):
                centre, stretch, top = mean[label, j], scale[label, j], peak[label, j]
                score = scores[label, start : start + size]
                for i in range(size):
                    z = (column[i] - centre) * stretch
                    score[i] += top - z * z if z == z else 0.0


def _square_sums(x: Floats, mean: Floats, scale: Floats) -> Floats:
    with np.errstate(all="ignore"):
        if x.size * len(mean) < 100_000:
            return np.asarray(np.square((x - mean[:, None]) * scale[:, None]).sum(axis=2))
        return np.stack([np.square((x - m) * s).sum(axis=1) for m, s in zip(mean, scale)])


@kernel(_square_sums)
def square_sums(x: Floats, mean: Floats, scale: Floats) -> Floats:
    """[classes, n]: each row's sum of ((x - mean) * scale)^2, in one pass over a row-major x."""
    sums = np.empty((len(mean), len(x)))
    for i in range(len(x)):
        row = x[i]
        for one in range(0, len(mean), 2):  # two classes share each load
            two = min(one + 1, len(mean) - 1)
            first = second = 0.0
            for j in range(len(row)):
                a = (row[j] - mean[one, j]) * scale[one, j]
                b = (row[j] - mean[two, j]) * scale[two, j]
                first += a * a
                second += b * b
            sums[one, i], sums[two, i] = first, second
    return sums


def _add_four_squares(four: tuple[Floats, ...], mean: Floats, scale: Floats, sums: Floats) -> None:
    sums += _square_sums(np.column_stack(four), mean, scale)


@kernel(_add_four_squares)
def add_four_squares(four: tuple[Floats, ...], mean: Floats, scale: Floats, sums: Floats) -> None:
    """Add four columns' `square_sums` to sums[classes, n]. Parameters are [classes, 4]."""
    for start in range(0, sums.shape[1], 512):
        rows = slice(start, start + 512)
        a, b, c, d = four[0][rows], four[1][rows], four[2][rows], four[3][rows]
        for label in range(len(sums)):
            mean_a, mean_b, mean_c, mean_d = mean[label]
            scale_a, scale_b, scale_c, scale_d = scale[label]
            own = sums[label, rows]
            for i in range(len(own)):
                own[i] += (
                    ((a[i] - mean_a) * scale_a) ** 2
                    + ((b[i] - mean_b) * scale_b) ** 2
                    + ((c[i] - mean_c) * scale_c) ** 2
                    + ((d[i] - mean_d) * scale_d) ** 2
                )


def square_sums_by_column(columns: Iterable[Floats], mean: Floats, scale: Floats) -> Floats:
    """`square_sums` of contiguous columns, where they lie."""
    fours = in_fours(columns)
    padded = np.zeros((2, len(mean), 4 * len(fours)))
    padded[:, :, : mean.shape[1]] = mean, scale
    means, scales = padded.reshape(2, len(mean), -1, 4).swapaxes(1, 2).copy()
    sums = np.zeros((len(mean), len(fours[0][0])))
    for group in zip(fours, means, scales):
        add_four_squares(*group, sums)
    return sums
