import dask.array as da
import numpy as np
import oracles
import pandas as pd
import pytest
import scipy.sparse
import sklearn.metrics
from sklearn.datasets import load_iris, load_wine, make_blobs

from dkselect import InputError, metrics

FUNCTIONS = [getattr(metrics, name) for name in metrics.__all__]


@pytest.mark.parametrize(
    ("load", "expected"),  # from R 4.3.3
    [
        (load_iris, (487.3308763748998, 0.7513707094756734, 0.5034774406932967)),
        (load_wine, (206.6781164482879, 1.515486252164212, 0.2000829788282303)),
    ],
)
def test_reference_values(load, expected):
    functions = (
        metrics.calinski_harabasz_score,
        metrics.davies_bouldin_score,
        metrics.silhouette_score,
    )
    assert [each(*load(return_X_y=True)) for each in functions] == pytest.approx(expected, 1e-12)


def test_exact_fractions():
    rows, labels = [[0], [2], [10], [12], [14]], list("aabbb")
    assert metrics.davies_bouldin_score(rows, labels) == pytest.approx((1 + 4 / 3) / 11)
    assert metrics.davies_bouldin_pairwise_score(rows, labels) == pytest.approx((1 + 16 / 9) / 11)
    assert metrics.calinski_harabasz_score(rows, labels) == pytest.approx(145.2 / (10 / 3))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_form_of_the_data_and_the_labels_does_not_matter(function):
    rows, labels = make_blobs(700, 500, centers=4, cluster_std=9, random_state=0)
    names = [1, "1", (2, 3), None]
    weights = np.random.default_rng(0).integers(0, 4, len(rows))
    expected = pytest.approx(function(rows, labels), 1e-9)
    assert function(rows * 1e-9, [names[label] for label in labels]) == expected
    assert function(da.from_array(rows, 97), da.from_array(labels.astype(str), 200)) == expected
    assert function(pd.DataFrame(rows), pd.Series(labels, dtype="category")) == expected
    assert function(scipy.sparse.csr_array(rows), labels + 2**60) == expected
    assert function(rows + 1e9, labels) == pytest.approx(function(rows, labels), 1e-5)
    repeated = np.repeat(rows, weights, axis=0), np.repeat(labels, weights)
    assert function(rows, labels, sample_weight=weights) == pytest.approx(function(*repeated), 1e-9)


def test_degenerate_clusters():
    assert metrics.calinski_harabasz_score([[0.1]] * 3 + [[0.7]] * 7, [0] * 3 + [1] * 7) == np.inf
    assert metrics.davies_bouldin_score([[-1], [1], [-2], [2]], [0, 0, 1, 1]) == np.inf
    rows, labels = [[0], [1], [5], [9]], [0, 0, 1, 2]
    expected = sklearn.metrics.silhouette_score(rows, labels)
    assert metrics.silhouette_score(rows, labels) == pytest.approx(expected)


@pytest.mark.parametrize("labels", [[0] * 4, [0, 1, 2, 3], [0, 1]])
def test_bad_labels(labels):
    with pytest.raises(InputError, match="labels"):
        metrics.davies_bouldin_score(np.eye(4), labels)


def test_estimates_on_large_data_see_a_tiny_cluster():
    rng = np.random.default_rng(0)
    labels = np.r_[rng.integers(3, size=29_988), [3] * 12]
    rows = np.array([[0, 0], [7, 0], [0, 9], [3, 3]])[labels] + rng.standard_t(4, (30_000, 2))
    exact = sklearn.metrics.silhouette_score(rows, labels)
    assert metrics.silhouette_score(rows, labels) == pytest.approx(exact, abs=0.005)
    exact = oracles.davies_bouldin_pairwise(rows, labels)
    assert metrics.davies_bouldin_pairwise_score(rows, labels) == pytest.approx(exact, 0.005)


def test_many_overlapping_clusters_do_not_bias_the_estimate():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(22_000, 16)), rng.integers(300, size=22_000)
    exact = sklearn.metrics.silhouette_score(rows, labels)
    assert metrics.silhouette_score(rows, labels) == pytest.approx(exact, abs=0.002)


def test_even_fractional_weights_leave_the_silhouette_as_it_is():
    rows, labels = make_blobs(300, random_state=0)
    weighted = metrics.silhouette_score(rows, labels, sample_weight=np.full(300, 0.02))
    assert weighted == pytest.approx(metrics.silhouette_score(rows, labels))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i8"])
def test_labels_may_reach_the_end_of_their_type(dtype):
    rows, labels = make_blobs(300, centers=3, random_state=0)
    names = np.array([0, 5, np.iinfo(dtype).max], dtype)
    expected = sklearn.metrics.davies_bouldin_score(rows, labels)
    assert metrics.davies_bouldin_score(rows, names[labels]) == pytest.approx(expected)


@pytest.mark.parametrize("weight", [1, 1e-12])
def test_calinski_harabasz_reads_once_and_keeps_its_digits_after_a_far_first_row(weight):
    rows, labels = make_blobs(200_000, centers=3, random_state=0)
    rows[0], weights, reads = 1e7, np.r_[weight, np.ones(199_999)], []
    means = np.array([np.average(rows[labels == c], 0, weights[labels == c]) for c in range(3)])
    within = weights @ ((rows - means[labels]) ** 2).sum(axis=1)
    between = weights @ ((means[labels] - np.average(rows, 0, weights)) ** 2).sum(axis=1)
    lazy = da.from_array(rows).map_blocks(lambda x: reads.append(x) or x, meta=rows[:0])
    found = metrics.calinski_harabasz_score(lazy, labels, sample_weight=weights)
    assert found == pytest.approx(between / 2 / within * (weights.sum() - 3), 1e-9)
    assert len(reads) == 1


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("function", FUNCTIONS[:2])
def test_whole_blocks_may_be_missing_or_weightless(function, form):
    rows, labels = make_blobs(40_000, 30, random_state=0)
    expected = function(rows[30_000:], labels[30_000:])
    rows[:20_000], weights = np.nan, np.arange(40_000) >= 30_000
    assert function(form(rows), labels, sample_weight=weights) == pytest.approx(expected, 1e-9)
