"""Missing values and scaling."""

import dask.array as da
import numpy as np
import pytest
from oracles import assert_exact, blobs

from dkselect import InputError, select_k


def test_rows_with_missing_values_are_left_out():
    rows = blobs(400_000)
    rows[:300_000], rows[300_007, 2] = np.nan, np.nan
    is_valid = ~np.isnan(rows).any(axis=1)
    selection = select_k(rows, "3..5")
    assert (selection.n_rows, selection.n_dropped) == (99_999, 300_001)
    assert_exact(selection, rows[is_valid], lambda k: selection.predict(rows, k)[is_valid])
    assert (selection.predict(rows)[~is_valid] == -1).all()
    with pytest.raises(InputError, match="row 7, column 2 has a missing value"):
        select_k(rows[300_000:], missing="error")


def test_masked_values_are_missing():
    assert select_k(np.ma.masked_equal(np.arange(60).reshape(30, 2), 7)).n_dropped == 1


def test_features_that_cost_most_rows_are_named():
    rows = blobs()
    rows[:1200, 1] = np.nan
    with pytest.raises(InputError, match=r"column 1 \(1,200\).*missing=drop"):
        select_k(rows)
    assert select_k(rows, missing="drop").n_rows == 800
    rows[:, 1] = np.nan
    with pytest.raises(InputError, match="column 1 is always missing"):
        select_k(rows, missing="drop")
    with pytest.raises(InputError, match="Every row"):
        select_k(rows * np.nan)


def test_standard_scaling():
    varying = blobs(100_000) * [1e-6, 1, 1e3, 1e6] + 7
    rows = np.column_stack([varying, np.full(len(varying), 0.1)])
    selection = select_k(rows, "3..5", scale="standard")
    assert_exact(
        selection, varying / varying.std(axis=0), lambda k: selection.predict(rows, k), 1e-8
    )
    means = [rows[selection.predict(rows, 4) == label].mean(axis=0) for label in range(4)]
    np.testing.assert_allclose(selection.centers(4), means, rtol=0.05)


def test_unit_norm():
    rows = blobs() * np.random.default_rng(0).lognormal(size=(2000, 1))
    rows[0] = 0
    selection = select_k(rows, "3..5", scale="unit_norm")
    directions = rows[1:] / np.linalg.norm(rows[1:], axis=1, keepdims=True)
    assert_exact(selection, directions, lambda k: selection.predict(rows * 3, k)[1:])
    assert (selection.n_dropped, selection.predict(rows)[0]) == (1, -1)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", ">i2", "f2"])
@pytest.mark.parametrize("order", "CF")
def test_small_types_give_the_bits_of_their_floats(dtype, order):
    rows = np.abs(blobs(5000, 70) * 5).astype(dtype, order)
    found, expected = (select_k(x, "2..6", scale="standard") for x in (rows, rows.astype("f4")))
    assert found.table.equals(expected.table)


def test_only_some_chunks_of_integers_may_have_a_mask():
    rows = np.abs(blobs(40_000, 30) * 5).astype("u1")
    mask = np.zeros(rows.shape, bool)
    mask[-7:] = True
    masked = da.from_array(np.ma.array(rows, mask=mask), (10_000, -1))
    mixed = masked.map_blocks(lambda x: x if x.mask.any() else x.data)
    assert select_k(mixed).table.equals(select_k(masked).table)
