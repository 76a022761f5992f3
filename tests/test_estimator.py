import numpy as np
import pytest
from oracles import blobs
from scipy.spatial.distance import cdist
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dkselect import KMeansSelector


@parametrize_with_checks([KMeansSelector()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline():
    rows = blobs(k=5, n_features=6)
    pipeline = make_pipeline(StandardScaler(), KMeansSelector("2..8", choose="silhouette")).fit(
        rows
    )
    model, scaled = pipeline[-1], pipeline[0].transform(rows)
    assert model.n_clusters_ == model.selection_.choices["silhouette"] == 5
    np.testing.assert_array_equal(pipeline.predict(rows), model.labels_)
    distances = cdist(scaled, model.cluster_centers_)
    np.testing.assert_allclose(pipeline.transform(rows), distances)
    assert model.inertia_ == pytest.approx((distances.min(axis=1) ** 2).sum())


def test_k_that_tiny_data_cannot_hold_is_skipped():
    assert list(KMeansSelector().fit(blobs(5)).selection_.table.index) == [2, 3, 4]
