import numpy as np
import pytest
from oracles import blobs, nearest

from dkselect.kernels.breathing import breathe
from dkselect.kernels.floats import are_finite
from dkselect.kernels.lloyd import assign, lloyd
from dkselect.kernels.points import Points
from dkselect.kernels.seeding import seed


def assert_describes(solution, rows, weights):
    labels, centers = solution.labels[: len(rows)], solution.centers[:, : rows.shape[1]]
    np.testing.assert_allclose(solution.mass, np.bincount(labels, weights))
    means = [np.average(rows[labels == c], 0, weights[labels == c]) for c in range(len(centers))]
    np.testing.assert_allclose(centers, means, atol=1e-8)
    squares = ((rows - centers[labels]) ** 2).sum(axis=1)
    assert solution.inertia == pytest.approx(weights @ squares, 1e-7)


@pytest.mark.parametrize("shape", [(37, 1), (700, 3), (3001, 11), (2000, 70)])
def test_running_sums_stay_those_of_the_labels(shape):
    rng = np.random.default_rng(0)
    rows, weights = blobs(*shape, k=6, spread=3), rng.lognormal(size=shape[0])
    points = Points.of(rows, weights)
    start = seed(points, 9, rng)
    found = breathe(points, start, 0.0, 1e-4, 10, rng)
    settled = lloyd(points, found, 0.0)
    for each in (start, found, settled):
        assert_describes(each, rows, weights)
    assert settled.inertia <= found.inertia < start.inertia
    centers = settled.centers[:, : shape[1]]
    np.testing.assert_array_equal(settled.labels[: len(rows)], nearest(rows, centers))


def test_shortlists_keep_a_lone_row_with_its_centre():
    rng = np.random.default_rng(0)
    rows, lone = rng.random((20_000, 2)), np.arange(0, 20_000, 1000)
    rows = rows[np.argsort(rows[:, 0])]
    rows[lone] = rng.normal(size=(len(lone), 2)) * 1000
    points = Points.of(rows, np.ones(len(rows)))
    start = assign(points, points.tile[[*lone, 1, 2, 3, 4]], 0, len(rows))
    found = lloyd(points, start, 1e-6)
    assert_describes(found, rows, points.weights)
    assert found.mass[: len(lone)].tolist() == [1] * len(lone)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_one_bad_value_is_seen_anywhere(dtype, bad):
    values = np.full(101, np.finfo(dtype).max, dtype)
    assert are_finite(values)
    assert not any(are_finite(np.where(np.arange(101) == i, bad, values)) for i in range(101))
