"""Moments and log densities of normal columns, independent or not. NaN is a missing value."""

from collections.abc import Iterable

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.base.runtime.engine import kernel
from minrisk.base.runtime.prefetch import prefetch
from minrisk.data.kernels.codes import in_fours

# The twin broadcasts over the classes only while the result has fewer cells than this.
_MOST_BROADCAST_CELLS = 100_000


def _shifted_sums_numpy(x: Floats, labels: Integers, weights: Floats, n_classes: int) -> Floats:
    """Do what `shifted_sums` does, with NumPy."""
    sums = np.zeros((4, n_classes, x.shape[1]))
    for label in np.unique(labels):
        rows = x[labels == label]
        weight = weights[labels == label]
        is_present = ~np.isnan(rows)
        shift = rows[is_present.argmax(axis=0), np.arange(x.shape[1])]
        delta = np.where(is_present, rows - shift, 0.0)
        sums[:, label] = (
            np.nan_to_num(shift),
            weight @ is_present,
            weight @ delta,
            weight @ delta**2,
        )
    return sums


@kernel(_shifted_sums_numpy)
def shifted_sums(x: Floats, labels: Integers, weights: Floats, n_classes: int) -> Floats:
    """Return [4, classes, d] for x[n, d]: a shift s, and the sums of w, w(x-s) and w(x-s)^2.

    This is the shifted-data algorithm for the variance. The shift is the class's first value, so a
    large mean costs no precision and a constant column has a variance of exactly zero.
    """
    n, d = x.shape
    sums = np.zeros((4, n_classes, d))
    lacking_shifts = np.full(n_classes, d)
    for i in range(n):
        for j in range(0, d, 8):
            prefetch(x, np.uint64(i * d + j + 256))
        label = labels[i]
        weight = weights[i]
        row = x[i]
        shift = sums[0, label]
        count = sums[1, label]
        first_moment = sums[2, label]
        second_moment = sums[3, label]
        if lacking_shifts[label]:
            for j in range(d):
                if count[j] == 0 and row[j] == row[j]:
                    shift[j] = row[j]
                    lacking_shifts[label] -= 1
        for j in range(d):
            is_present = row[j] == row[j]
            delta = row[j] - shift[j] if is_present else 0.0
            count[j] += weight if is_present else 0.0
            first_moment[j] += weight * delta
            second_moment[j] += weight * delta * delta
    return sums


def _column_sums_numpy(column: Floats, order: Integers, runs: Integers, weights: Floats) -> Floats:
    """Do what `column_sums` does, with NumPy."""
    values = column[order] if len(order) else column
    sums = np.zeros((4, len(runs)))
    for label, (start, stop, first_weight) in enumerate(runs):
        class_weights = weights[first_weight : first_weight + stop - start]
        kept = np.flatnonzero(class_weights)
        rows = values[start:stop, None][kept]
        sums[:, label] = _shifted_sums_numpy(
            rows, np.zeros_like(kept), class_weights[kept], 1
        ).ravel()
    return sums


@kernel(_column_sums_numpy)
def column_sums(column: Floats, order: Integers, runs: Integers, weights: Floats) -> Floats:
    """Return one column's `shifted_sums`, [4, classes]. Its cells are taken in `order`, if any.

    runs[c] has where class c starts and stops among them, and where its weights start.
    """
    gathered = np.empty(len(order))
    sums = np.empty((4, len(runs)))
    for i in range(len(order)):
        gathered[i] = column[order[i]]
    for label in range(len(runs)):
        start, stop, first_weight = runs[label]
        values = gathered[start:stop] if len(order) else column[start:stop]
        class_weights = weights[first_weight : first_weight + stop - start]
        shift = count = first_moment = second_moment = 0.0
        for i in range(len(values)):
            if values[i] == values[i] and class_weights[i] > 0:
                shift = values[i]
                break
        for i in range(len(values)):
            is_present = values[i] == values[i]
            delta = values[i] - shift if is_present else 0.0
            count += class_weights[i] if is_present else 0.0
            first_moment += class_weights[i] * delta
            second_moment += class_weights[i] * delta * delta
        sums[0, label] = shift
        sums[1, label] = count
        sums[2, label] = first_moment
        sums[3, label] = second_moment
    return sums


def normal_terms(x: Floats, mean: Floats, scale: Floats, peak: Floats) -> Floats:
    """Return one class's log densities [n, d], which are `peak - ((x - mean) * scale)^2`.

    A missing value gives 0.
    """
    return np.where(np.isnan(x), 0.0, peak - ((x - mean) * scale) ** 2)


def _add_normal_numpy(x: Floats, mean: Floats, scale: Floats, peak: Floats, scores: Floats) -> None:
    """Do what `add_normal` does, with NumPy."""
    for label, score in enumerate(scores):
        score += normal_terms(x, mean[label], scale[label], peak[label]).sum(axis=1)


@kernel(_add_normal_numpy)
def add_normal(x: Floats, mean: Floats, scale: Floats, peak: Floats, scores: Floats) -> None:
    """Add every column's `normal_terms` to scores[classes, n]. Parameters are [classes, d]."""
    n, d = x.shape
    column = np.empty(256)  # transposed, so that rows fill the vector lanes
    for start in range(0, n, 256):
        block = x[start : start + 256]
        size = len(block)
        for j in range(d):
            for i in range(size):
                column[i] = block[i, j]
            for label in range(len(scores)):
                class_mean = mean[label, j]
                class_scale = scale[label, j]
                class_peak = peak[label, j]
                score = scores[label, start : start + size]
                for i in range(size):
                    z = (column[i] - class_mean) * class_scale
                    score[i] += class_peak - z * z if z == z else 0.0


def _square_sums_numpy(x: Floats, mean: Floats, scale: Floats) -> Floats:
    """Do what `square_sums` does, with NumPy."""
    with np.errstate(all="ignore"):
        if x.size * len(mean) < _MOST_BROADCAST_CELLS:
            return np.asarray(np.square((x - mean[:, None]) * scale[:, None]).sum(axis=2))
        return np.stack([np.square((x - m) * s).sum(axis=1) for m, s in zip(mean, scale)])


@kernel(_square_sums_numpy)
def square_sums(x: Floats, mean: Floats, scale: Floats) -> Floats:
    """Return each row's sum of ((x - mean) * scale)^2 as [classes, n], for a row-major x[n, d]."""
    sums = np.empty((len(mean), len(x)))
    for i in range(len(x)):
        row = x[i]
        for one in range(0, len(mean), 2):  # two classes share each load
            other = min(one + 1, len(mean) - 1)
            one_sum = other_sum = 0.0
            for j in range(len(row)):
                a = (row[j] - mean[one, j]) * scale[one, j]
                b = (row[j] - mean[other, j]) * scale[other, j]
                one_sum += a * a
                other_sum += b * b
            sums[one, i] = one_sum
            sums[other, i] = other_sum
    return sums


def _add_four_squares_numpy(
    four: tuple[Floats, ...], mean: Floats, scale: Floats, sums: Floats
) -> None:
    """Do what `add_four_squares` does, with NumPy."""
    sums += _square_sums_numpy(np.column_stack(four), mean, scale)


@kernel(_add_four_squares_numpy)
def add_four_squares(four: tuple[Floats, ...], mean: Floats, scale: Floats, sums: Floats) -> None:
    """Add four columns' `square_sums` to sums[classes, n]. Parameters are [classes, 4]."""
    for start in range(0, sums.shape[1], 512):
        rows = slice(start, start + 512)
        a = four[0][rows]
        b = four[1][rows]
        c = four[2][rows]
        d = four[3][rows]
        for label in range(len(sums)):
            mean_a, mean_b, mean_c, mean_d = mean[label]
            scale_a, scale_b, scale_c, scale_d = scale[label]
            class_sums = sums[label, rows]
            for i in range(len(class_sums)):
                class_sums[i] += (
                    ((a[i] - mean_a) * scale_a) ** 2
                    + ((b[i] - mean_b) * scale_b) ** 2
                    + ((c[i] - mean_c) * scale_c) ** 2
                    + ((d[i] - mean_d) * scale_d) ** 2
                )


def square_sums_by_column(columns: Iterable[Floats], mean: Floats, scale: Floats) -> Floats:
    """Return the `square_sums` of separate contiguous columns, without copying them."""
    fours = in_fours(columns)
    padded = np.zeros((2, len(mean), 4 * len(fours)))
    padded[:, :, : mean.shape[1]] = mean, scale
    means, scales = padded.reshape(2, len(mean), -1, 4).swapaxes(1, 2).copy()
    sums = np.zeros((len(mean), len(fours[0][0])))
    for four, four_means, four_scales in zip(fours, means, scales):
        add_four_squares(four, four_means, four_scales, sums)
    return sums


def _centre_by_class_numpy(
    x: Floats, labels: Integers, weights: Floats, mean: Floats, starts: Integers
) -> Floats:
    """Do what `centre_by_class` does, with NumPy."""
    order = np.argsort(labels, kind="stable")
    return np.asarray((x[order] - mean[labels[order]]) * np.sqrt(weights[order, None]))


@kernel(_centre_by_class_numpy)
def centre_by_class(
    x: Floats, labels: Integers, weights: Floats, mean: Floats, starts: Integers
) -> Floats:
    """Return sqrt(w) (x - its class's mean) as [n, d], with class c's rows from `starts[c]` on."""
    out = np.empty(x.shape)
    next_row = starts.copy()
    for i in range(len(x)):
        row = x[i]
        centre = mean[labels[i]]
        target = out[next_row[labels[i]]]
        next_row[labels[i]] += 1
        root_weight = np.sqrt(weights[i])
        for j in range(len(row)):
            target[j] = (row[j] - centre[j]) * root_weight
    return out


def _square_distances_numpy(whitened: Floats, centres: Floats, out: Floats) -> None:
    """Do what `square_distances` does, with NumPy."""
    out[:] = ((whitened - centres[:, :, None]) ** 2).sum(axis=1)


@kernel(_square_distances_numpy)
def square_distances(whitened: Floats, centres: Floats, out: Floats) -> None:
    """Write to out[k, i] the squared distance of whitened[k, :, i] from centres[k]."""
    n_classes, d, n = whitened.shape
    total = np.empty(n)
    for label in range(n_classes):
        total[:] = 0.0
        for j in range(d):
            values = whitened[label, j]
            centre = centres[label, j]
            for i in range(n):
                total[i] += (values[i] - centre) ** 2
        for i in range(n):
            out[label, i] = total[i]


def _centred_products_numpy(
    x: Floats, centre: Floats, coefficients: Floats, constants: Floats
) -> Floats:
    """Do what `centred_products` does, with NumPy."""
    return np.asarray(coefficients @ (x - centre).T + constants[:, None])


@kernel(_centred_products_numpy)
def centred_products(x: Floats, centre: Floats, coefficients: Floats, constants: Floats) -> Floats:
    """Return coefficients[k, d] times each row less the centre, plus constants[k], as [k, n]."""
    out = np.empty((len(coefficients), len(x)))
    for i in range(len(x)):
        row = x[i]
        for label in range(len(coefficients)):
            total = constants[label]
            class_coefficients = coefficients[label]
            for j in range(len(row)):
                total += (row[j] - centre[j]) * class_coefficients[j]
            out[label, i] = total
    return out
