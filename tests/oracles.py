"""The definitions, written plainly in float64, to test against."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs


def blobs(n_rows=2000, n_features=4, k=4, spread=1.0, seed=0):
    return make_blobs(n_rows, n_features, centers=k, cluster_std=spread, random_state=seed)[0]


def nearest(rows, centers):
    return cdist(np.asarray(rows, float), centers, "sqeuclidean").argmin(axis=1)


def scores(rows, labels):
    rows = np.asarray(rows, float)
    rows = rows - rows[0]
    groups = [rows[labels == label] for label in np.unique(labels)]
    means = np.array([group.mean(axis=0) for group in groups])
    radii = [
        np.linalg.norm(group - mean, axis=1) for group, mean in zip(groups, means, strict=True)
    ]
    inertia = sum((each**2).sum() for each in radii)
    between = sum(len(g) * ((g.mean(axis=0) - rows.mean(axis=0)) ** 2).sum() for g in groups)
    k = len(groups)
    return {
        "inertia": inertia,
        "between_ss": between,
        "calinski_harabasz": between / (k - 1) / (inertia / (len(rows) - k)),
        "davies_bouldin": _worst_ratios(means, np.array([each.mean() for each in radii])),
        "smallest_cluster": min(map(len, groups)),
    }


def _worst_ratios(means, spreads):
    separations = cdist(means, means)
    np.fill_diagonal(separations, np.inf)
    return ((spreads[:, None] + spreads) / separations).max(axis=1).mean()


def davies_bouldin_pairwise(rows, labels):
    groups = [rows[labels == label] for label in np.unique(labels)]
    spreads = [
        sum(cdist(part, g).sum() for part in np.array_split(g, 8)) / len(g) ** 2 for g in groups
    ]
    return _worst_ratios(np.array([group.mean(axis=0) for group in groups]), np.array(spreads))


def assert_exact(selection, rows, labels_for, rtol=1e-9):
    """Each row of the table must describe the labels that `labels_for(k)` gives."""
    for k in selection.table.index:
        for name, value in scores(rows, np.asarray(labels_for(k))).items():
            np.testing.assert_allclose(
                selection.table[name][k], value, rtol, err_msg=f"{name}, {k}"
            )


def assert_same(a, b, rtol=1e-9):
    """The same choices, and the same scores but for rounding."""
    assert a.choices == b.choices
    columns = ["inertia", "between_ss", "davies_bouldin", "calinski_harabasz", "smallest_cluster"]
    np.testing.assert_allclose(a.table[columns], b.table[columns], rtol)
