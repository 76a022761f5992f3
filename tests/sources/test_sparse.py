import numpy as np
import pytest
import scipy.sparse
import zarr
from oracles import assert_exact, assert_same

from dkselect import InputError, select_k


def documents(n_rows=1500, n_words=600, k=5):
    rng = np.random.default_rng(0)
    rates = 0.01 + 0.5 * (rng.random((k, n_words)) < 0.05)
    return scipy.sparse.csr_array(rng.poisson(rates[rng.integers(k, size=n_rows)]).astype("f4"))


@pytest.mark.parametrize("scale", ["none", "standard", "unit_norm"])
@pytest.mark.parametrize("convert", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_sparse_rows_score_as_their_dense_form(scale, convert):
    matrix = documents()
    dense = matrix.toarray().astype(float)
    scaled = {
        "none": dense,
        "standard": dense / dense.std(axis=0),
        "unit_norm": dense / np.linalg.norm(dense, axis=1, keepdims=True),
    }
    selection = select_k(convert(matrix), "2..7", scale=scale)
    assert_exact(selection, scaled[scale], lambda k: selection.predict(matrix, k))
    assert selection.recommended == 5
    from_dense = select_k(dense, [5], scale=scale)
    np.testing.assert_array_equal(from_dense.predict(matrix), from_dense.predict(dense))


def test_a_matrix_far_too_large_to_be_dense():
    matrix = documents(20_000)
    matrix.resize(20_000, 1_000_000)
    assert select_k(matrix, [5], memory="4GB").table["smallest_cluster"][5] > 3000


def test_anndata():
    matrix = documents()
    group = zarr.create_group("a.zarr", attributes={"encoding-type": "anndata"})
    csr = group.create_group("X", attributes={"encoding-type": "csr_matrix", "shape": matrix.shape})
    for name in ("data", "indices", "indptr"):
        csr.create_array(name, data=getattr(matrix, name), chunks=(5000,))
    group.create_array("obsm/pca", data=np.ones((1500, 2)))
    genes = group.create_group("var", attributes={"_index": "_index"})
    genes.create_array("_index", shape=600, dtype=str)[:] = np.array(
        [f"g{i}" for i in range(600)], object
    )
    selection = select_k("a.zarr", "2..6")
    assert_same(selection, select_k(matrix, "2..6"))
    assert selection.feature_names[599] == "g599"
    csr["indices"][7] = 600
    with pytest.raises(InputError, match="no valid CSR matrix"):
        select_k("a.zarr/X")


def test_missing_and_infinite_entries():
    matrix = documents()
    matrix.data[matrix.indptr[3]] = np.nan
    assert select_k(matrix, [5]).predict(matrix)[3] == -1
    matrix.data[matrix.indptr[9]] = np.inf
    with pytest.raises(InputError, match=f"row 9, column {matrix.indices[matrix.indptr[9]]}"):
        select_k(matrix)


def test_clusters_with_no_spread():
    matrix = scipy.sparse.csr_array(np.repeat(np.eye(3, 80) * 0.1, 33, axis=0))
    assert select_k(matrix, "2..5").table["calinski_harabasz"][3] == np.inf
