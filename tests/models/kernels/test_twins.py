"""Each compiled kernel against its NumPy twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

from minrisk.base.arrays import offsets_of, write_softmax
from minrisk.data.kernels import codes, hashes
from minrisk.models.kernels import column_groups, mixture_components, normals, shapley_paths
from minrisk.models.kernels.sparse_rows import add_product, products, sum_by_class
from minrisk.models.transforms.bins import padded_edges
from tests.support import assert_twins_agree

shapes = st.tuples(
    st.integers(0, 2**32), st.integers(0, 1100), st.integers(1, 7), st.integers(1, 4)
)


def make(seed, n, d, classes):
    random = np.random.default_rng(seed)
    x = np.where(random.random((n, d)) < 0.2, np.nan, random.normal(size=(n, d)))
    labels = random.integers(classes, size=n, dtype=np.int32)
    return random, np.asarray(x, order="CF"[seed % 2]), labels, random.random(n) + 0.1


@given(shapes)
def test_gaussian(shape):
    random, x, labels, weights = make(*shape)
    assert_twins_agree(normals.shifted_sums, x, labels, weights, shape[3])
    parameters = random.normal(size=(3, shape[3], shape[2]))
    whole = np.nan_to_num(x)
    assert_twins_agree(normals.square_sums, whole, *parameters[:2])
    four, sums = tuple(random.normal(size=(4, len(x)))), np.ones((shape[3], len(x)))
    assert_twins_agree(normals.add_four_squares, four, *random.normal(size=(2, shape[3], 4)), sums)
    assert_twins_agree(
        normals.centred_products, whole, parameters[0, 0], parameters[1], parameters[2, :, 0]
    )
    runs = np.array([[0, len(x), 0], [len(x) // 2, len(x), 0]])
    for order in np.empty(0, int), np.argsort(labels):
        assert_twins_agree(normals.column_sums, x[:, 0].copy(), order, runs, weights * (labels > 0))
    assert_twins_agree(normals.add_normal, x, *parameters, np.ones((shape[3], len(x))))


@given(shapes)
def test_blocks(shape):
    random, x, labels, weights = make(*shape)
    means, starts = random.normal(size=shape[:1:-1]), offsets_of(np.bincount(labels))
    assert_twins_agree(normals.centre_by_class, x, labels, weights, means, starts)
    whitened = random.normal(size=shape[:0:-1])
    assert_twins_agree(normals.square_distances, whitened, means, np.ones((shape[3], len(x))))


@given(shapes)
def test_codes(shape):
    random, x, labels, weights = make(*shape)
    edges = [tuple(np.unique(random.normal(size=k).round(1))) for k in range(0, 3 * shape[2], 3)]
    assert_twins_agree(codes.bin_codes, x.round(1), padded_edges(edges))
    binned, offsets = (
        codes.bin_codes(x, padded_edges(edges)),
        offsets_of([len(e) + 2 for e in edges]),
    )
    assert_twins_agree(codes.count_codes, binned, offsets, labels, weights, shape[3])
    table = random.normal(size=(shape[3], offsets[-1]))
    assert_twins_agree(codes.add_lookups, binned, offsets, table, np.ones((shape[3], len(x))))
    assert_twins_agree(codes.translate_codes, binned, offsets, random.permutation(offsets[-1]))
    counts = np.ones((shape[3], offsets[-1], offsets[-1]))
    assert_twins_agree(codes.count_pairs, binned, offsets, labels, weights, counts)
    tallies = np.ones((shape[3], shape[2], 30))
    assert_twins_agree(
        codes.count_integers, np.abs(3 * x).round().copy("C"), labels, weights, tallies
    )
    four = tuple(np.abs(3 * x[:, j % shape[2]]).round() for j in range(4))
    assert_twins_agree(codes.count_four, four, labels, weights, np.ones((shape[3], 4, 30)))
    assert_twins_agree(codes.integer_codes, np.abs(3 * x).round(), 99, np.empty_like(binned))


@pytest.mark.parametrize("odd", [-1.0, 0.5, 99.0, np.inf, 2.0**32])
def test_only_small_whole_numbers_are_their_own_codes(odd):
    for run in codes.integer_codes.twin, codes.integer_codes.compiled:
        assert run(np.array([[1.0], [odd]]), 99, np.empty((1, 2), np.int32)) == -1


@given(shapes)
def test_groups(shape):
    random, _, labels, weights = make(*shape)
    n, d, classes = shape[1:]
    bins = random.integers(4, size=(d, n), dtype=np.int32)
    assert_twins_agree(column_groups.split_cells, labels, bins[0], 4, 4 * classes)
    assert_twins_agree(column_groups.thin, weights**4, 50, 0.3)
    counts, parent = 9 * random.random((classes, 4)), random.random((classes, n), np.float32)
    assert_twins_agree(column_groups.leave_one_out, counts, bins[0], labels, weights, parent, 8.0)
    views, parts = random.permutation(d), random.random((3, n))
    assert_twins_agree(
        column_groups.residual_gains, np.sort(labels), bins.T, views, np.full(d, 4), parts
    )
    links = np.array([[j - 1 - j // 3, j, j, 3, j] for j in range(d)])
    tables = random.integers(3, size=(2, 30), dtype=np.int32)
    assert_twins_agree(column_groups.follow_groups, bins, links, *tables)


@given(shapes)
def test_mixtures(shape):
    random, x, labels, weights = make(*shape)
    n, d, classes = shape[1:]
    assert_twins_agree(
        mixture_components.gather_parts, x, labels, weights, offsets_of(np.bincount(labels))
    )
    parts = 99 * random.random((d, n)), 10, 1 + random.random(d), 5 * d
    owners = random.integers(classes, size=d)
    assert_twins_agree(mixture_components.add_student_odds, *parts, owners, np.ones((classes, n)))


@given(shapes)
def test_sparse(shape):
    random, x, labels, weights = make(*shape)
    rows = sparse.csr_array(np.nan_to_num(x))
    parts = rows.data, rows.indices, rows.indptr
    table = random.normal(size=(shape[3], shape[2]))
    assert_twins_agree(sum_by_class, *parts, labels, weights, table)
    assert_twins_agree(add_product, *parts, table, np.ones((shape[3], len(x))))


@given(shapes)
def test_scans(shape):
    _, x, _, _ = make(*shape)
    assert_twins_agree(hashes.hash_rows, x.view(np.uint64), hashes.salt_of(np.arange(shape[2])))


def test_softmax_is_precise_far_into_the_tail():
    scores = np.stack([np.zeros(999), np.linspace(-800, 800, 999), np.full(999, -np.inf)])
    out, expected = np.empty((999, 3)), special.softmax(scores, axis=0).T
    write_softmax(scores, out)
    np.testing.assert_allclose(out, expected, rtol=1e-12, atol=1e-300)


@given(shapes)
def test_sparse_products(shape):
    random, x, _, _ = make(*shape)
    rows, table = sparse.csr_array(np.nan_to_num(x + 2)), random.normal(size=shape[2:])
    assert_twins_agree(products, rows.data, rows.indices, rows.indptr, table, np.ones(shape[3]))


@given(shapes)
def test_leaving_groups_out(shape):
    random, _, labels, weights = make(*shape)
    n, classes = len(labels), shape[3]
    cells = random.integers(5, size=n).astype(np.int32)
    counts = np.bincount(labels * 5 + cells, weights, 5 * classes).reshape(classes, 5) * 1.0
    starts = np.unique(np.r_[0, random.integers(n + 1, size=n // 4), n])
    parent = np.full((classes, n - n // 9), 1 / classes, np.float32)
    assert_twins_agree(
        column_groups.leave_group_out, counts, cells, labels, weights, starts, parent, 8.0
    )


@given(shapes)
def test_triangles(shape):
    random, x, _, _ = make(*shape)
    z, parts = np.nan_to_num(x.T).copy(), shape[3]
    centres = random.random((parts, len(z)))
    white = np.tril(random.normal(size=(parts, len(z), len(z))))
    tiles = mixture_components.tiled(white, centres)
    assert_twins_agree(mixture_components.part_distances, z, *tiles)
    squares = ((white @ z - centres[:, :, None]) ** 2).sum(axis=1)
    np.testing.assert_allclose(mixture_components.part_distances(z, *tiles), squares)
    ends, precision = np.unique([1, len(z)]), white @ white.swapaxes(1, 2)
    assert_twins_agree(
        shapley_paths.walk_distances, z, precision, centres, centres[:, 0].copy(), ends
    )
