import numpy as np
import oracles
import pytest
import scipy.sparse
import sklearn.metrics
from families import FAMILIES
from oracles import blobs
from sklearn.datasets import load_iris

from dkselect import InputError, select_k
from dkselect.config import CRITERION_NAMES
from dkselect.criteria import CRITERIA
from dkselect.statistics import pairwise

PAIRWISE = ["silhouette", "davies_bouldin_pairwise"]


def fifteen():
    centers = np.array([(x, y) for x in range(5) for y in range(3)]) * 12.0
    return np.repeat(centers, 150, axis=0) + np.random.default_rng(0).normal(size=(2250, 2))


def test_every_name_of_the_configuration_is_a_criterion():
    assert tuple(CRITERIA) == CRITERION_NAMES


def test_pairwise_criteria_are_exact_on_small_data():
    rows = blobs(900, spread=3)
    selection = select_k(rows, "2..7", criteria=PAIRWISE)
    for k, found in selection.table.iterrows():
        labels = selection.predict(rows, k)
        expected = sklearn.metrics.silhouette_score(rows, labels)
        assert found["silhouette"] == pytest.approx(expected, 1e-9)
        expected = oracles.davies_bouldin_pairwise(rows, labels)
        assert found["davies_bouldin_pairwise"] == pytest.approx(expected, 1e-9)
        assert found["silhouette_se"] == found["davies_bouldin_pairwise_se"] == 0


def test_standard_errors_match_the_actual_errors(monkeypatch):
    rows = blobs(12_000, spread=3)
    exact = select_k(rows, "2..12", criteria=PAIRWISE).table
    monkeypatch.setattr(pairwise, "EXACT_ROWS", 0)
    monkeypatch.setattr(pairwise, "_SAMPLE_ROWS", 2000)
    estimated = select_k(rows, "2..12", criteria=PAIRWISE).table
    for name in PAIRWISE:
        ratios = (estimated[name] - exact[name]) / estimated[f"{name}_se"]
        assert 0.2 < np.sqrt((ratios**2).mean()) < 2.5


def test_gap_agrees_with_r_on_iris():
    expected = [0.5958, 0.8746, 1.0023, 1.0426, 1.067, 1.0627, 1.0849, 1.0667, 1.0576]
    table = select_k(load_iris().data, "2..10", criteria="gap").table
    np.testing.assert_allclose(table["gap"], expected, atol=0.04)
    np.testing.assert_allclose(table["gap_se"], 0.045, atol=0.02)


@pytest.mark.parametrize("n_features", [1, 2, 10])
def test_gap_finds_one_cluster_in_noise(n_features):
    rows = np.random.default_rng(n_features).random((1000, n_features))
    selection = select_k(rows, "2..10", criteria="gap")
    assert selection.choices == {"gap": 1}
    np.testing.assert_allclose(selection.centers("gap"), [rows.mean(axis=0)])
    assert not selection.predict(rows, 1).any()


def test_gap_finds_fifteen_clusters():
    assert select_k(fifteen(), "2..20", criteria="gap").choices == {"gap": 15}


def test_gap_refuses_sparse_input():
    with pytest.raises(InputError, match="sparse"):
        select_k(scipy.sparse.eye_array(50), criteria="all")


@pytest.mark.parametrize("k", ["2..17", "2..25", "2..60", "10..30", "3..30..3"])
def test_the_elbow_does_not_drift_with_the_range(k):
    assert select_k(fifteen(), k).choices["elbow"] == 15


def test_the_elbow_needs_even_steps_and_the_recommendation_does_not():
    selection = select_k(fifteen(), [2, 3, 10, 15, 16, 30])
    assert (selection.choices["elbow"], selection.recommended) == (None, 15)


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"no_clusters"}))
def test_the_recommendation_is_mostly_right(family):
    cases = [FAMILIES[family](np.random.default_rng([1, i])) for i in range(4)]
    assert sum(select_k(rows, "2..24").recommended == k for rows, k in cases) >= 3


def test_data_without_clusters_is_never_clear():
    for i in range(20):
        rows, _ = FAMILIES["no_clusters"](np.random.default_rng([1, i]))
        assert select_k(rows).confidence != "clear"


def test_stray_rows_are_not_a_cluster():
    selection = select_k(np.r_[blobs(3000, k=3), np.full((3, 4), 400) + np.eye(3, 4)])
    assert (selection.choices["davies_bouldin"] != 3, selection.recommended) == (True, 3)
    assert "3 stray row" in selection.reason


@pytest.mark.parametrize("rows", [fifteen(), blobs(3000, 20, 15)])
def test_a_short_range_is_said_to_be_short(rows):
    selection = select_k(rows, "2..8")
    assert selection.confidence != "clear"
    assert "too short" in selection.reason


def test_gap_sees_a_small_distant_cluster():
    rows = np.r_[np.zeros((30_000, 2)), np.full((30_000, 2), 20), np.full((12, 2), 5000)]
    rows += np.random.default_rng(0).normal(size=rows.shape)
    assert select_k(rows, "2..5", criteria="gap").choices == {"gap": 3}
