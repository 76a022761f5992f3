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
from dkselect.kernels.stack import Stack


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
    rows, stack = rows_of(scipy.sparse.csr_array(values) if is_sparse else values), Stack(sets)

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
