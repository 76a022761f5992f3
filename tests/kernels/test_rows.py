from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from oracles import nearest
from scipy.spatial.distance import cdist

from dkselect.block import rows_of
from dkselect.kernels import jit
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.lottery import uniform_at
from dkselect.kernels.patterns import find_patterns
from dkselect.kernels.stack import Stack
from dkselect.kernels.stored import KINDS


def assert_sums(rows, values, weights, sets, scale=1):
    stack = Stack(sets)
    labels = rows.nearest(stack)
    found = (
        *rows.residual_sums(weights, labels, stack),
        *rows.distance_sums(weights, labels, stack),
    )
    for centers, own, *sums in zip(sets, labels, *map(stack.split, found), strict=True):
        np.testing.assert_array_equal(own, nearest(values, centers))
        members = (own == np.arange(len(centers))[:, None]) * weights
        residuals = values - centers[own]
        lengths = np.linalg.norm(residuals, axis=1)
        np.testing.assert_allclose(sums[0], members.sum(axis=1))
        np.testing.assert_allclose(sums[1], members @ residuals, atol=1e-12 * scale)
        np.testing.assert_allclose(sums[2:], [members @ lengths, members @ lengths**2])


@given(
    n_rows=st.integers(1, 300),
    n_features=st.sampled_from([1, 2, 7, 8, 9, 64, 65, 200]),
    ks=st.lists(st.integers(1, 14), min_size=1, max_size=4),
    scale=st.sampled_from([1e-100, 1e-9, 1, 1e100]),
    is_sparse=st.booleans(),
)
def test_labels_and_sums_equal_their_definitions(n_rows, n_features, ks, scale, is_sparse):
    rng = np.random.default_rng([n_rows, n_features])
    values = (
        rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < 0.6) * scale
    )
    sets, weights = [rng.normal(size=(k, n_features)) * scale for k in ks], rng.random(n_rows)
    rows = rows_of(scipy.sparse.csr_array(values) if is_sparse else values)
    assert_sums(rows, values, weights, sets, scale)
    np.testing.assert_allclose(rows.distances(sets[0]), cdist(values, sets[0]))


@pytest.mark.parametrize("n_features", [2, 40, 700])
@pytest.mark.parametrize("far", [1e3, 1e7, 1e45])
def test_labels_are_exact_for_tight_clusters_far_from_the_rest(n_features, far):
    rng = np.random.default_rng(1)
    homes = rng.normal(size=(3, n_features)) * [[0], [far], [1e3]]
    values = homes[rng.integers(3, size=900)] + rng.normal(size=(900, n_features)) * 1e-3
    centers = values[:12]
    np.testing.assert_array_equal(
        rows_of(values).nearest(Stack([centers]))[0], nearest(values, centers)
    )


@pytest.mark.parametrize("k", [2, 33, 256, 257, 5000])
def test_labels_are_exact_where_two_centres_nearly_tie(k):
    rng = np.random.default_rng(k)
    centers = rng.normal(size=(k, 3))
    second = cdist(centers[:200], centers).argsort(axis=1)[:, 1]
    shares = 0.5 + rng.choice([-1, 1], (40, 1, 1)) * np.logspace(-12, -1, 40)[:, None, None]
    values = (shares * centers[:200] + (1 - shares) * centers[second]).reshape(-1, 3)
    labels = rows_of(values).nearest(Stack([centers]))[0]
    np.testing.assert_array_equal(labels, cdist(values, centers).argmin(axis=1))


@pytest.mark.parametrize("far", np.logspace(14, 21, 15))
def test_labels_are_exact_at_the_end_of_float32s_range(far):
    centers = np.r_[np.linspace(0, 1, 62), 0.5, far][:, None]  # The frame sees only the near ones.
    values = far * np.linspace(0.6, 2, 50)[:, None]
    labels = rows_of(values).nearest(Stack([centers]))[0]
    np.testing.assert_array_equal(labels, nearest(values, centers))


@pytest.mark.parametrize("n_sets", [3, 40])  # The labels of forty do not fit into one key.
@pytest.mark.parametrize("n_features", [3, 300])
def test_sets_that_share_centres_and_rows_that_share_labels(n_sets, n_features):
    rng = np.random.default_rng(0)
    homes = rng.normal(size=(30, n_features))
    values = homes[rng.integers(30, size=1001)] + rng.normal(size=(1001, n_features)) * 1e-3
    sets = [rng.permutation(homes)[: rng.integers(9, 30)] for _ in range(n_sets)]
    weights, stack = rng.integers(3, size=1001).astype(float), Stack(sets)
    assert len(set(stack.slots)) < len(stack.centers)
    labels = rows_of(values).nearest(stack)
    patterns = find_patterns(labels, np.diff(stack.bounds), 333)
    assert patterns.labels.shape[1] == np.unique(labels, axis=1).shape[1]
    assert find_patterns(labels, np.diff(stack.bounds), patterns.labels.shape[1] - 1) is None
    assert_sums(rows_of(values), values, weights, sets)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_features", [1, 3, 8, 13])
def test_every_stored_number_is_read_exactly(kind, n_features):
    numbers = np.random.default_rng(0).permutation(2**16).astype("u2").view(kind)
    numbers = numbers[np.isfinite(numbers)]
    values = numbers[: len(numbers) // n_features * n_features].reshape(-1, n_features)
    np.testing.assert_array_equal(rows_of(values).dense(slice(None)), values.astype("f8"))


def test_a_tie_goes_to_the_first_centre():
    labels = rows_of(np.array([[1.0], [3.0]])).nearest(Stack([np.array([[4.0], [2.0], [0.0]])]))
    assert labels.tolist() == [[1, 0]]


def test_random_numbers_belong_to_positions():
    draws = uniform_at(np.arange(100_000), 5)
    np.testing.assert_array_equal(uniform_at(np.array([77, 3]), 5), draws[[77, 3]])
    assert abs(draws.mean() - 0.5) < 0.005
    assert abs(np.corrcoef(draws, uniform_at(np.arange(100_000), 6))[0, 1]) < 0.02


def test_a_kernel_works_where_no_cache_can_be_written():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # With no file, numba finds no place for a cache.
    assert jit.kernel(scope["double"])(4) == 8


def test_the_blas_limit_is_lifted_by_whichever_thread_leaves_last():
    def n_threads():
        found = threadpoolctl.threadpool_info()
        return max(each["num_threads"] for each in found if each["user_api"] == "blas")

    before, first, second = n_threads(), one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert n_threads() == 1
        other.submit(second.__exit__, None, None, None).result()
    assert n_threads() == before
