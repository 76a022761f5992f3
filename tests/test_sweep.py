"""The promises about fits and scores."""

import threading

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_exact, assert_same, blobs, nearest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, make_blobs

from dkselect import InputError, select_k
from dkselect.cluster.here import blocks_here
from dkselect.config import Data
from dkselect.fit import refine
from dkselect.sources.opening import open_dataset

# The best of 500 starts in R 4.3.3, for k = 2..10.
IRIS_INERTIA = [152.3479517603579, 78.851441426146, 57.2284732142857, 46.44618205128202]
IRIS_INERTIA += [39.03998724608724, 34.29822966507179, 29.98894395078606, 27.78609241730809]
IRIS_INERTIA += [25.83405481997251]


def test_four_blobs():
    rows = make_blobs(n_samples=500, centers=4, n_features=2, random_state=42)[0]
    selection = select_k(rows, range(2, 11))
    assert selection.choices["davies_bouldin"] == selection.choices["calinski_harabasz"] == 4
    assert (selection.recommended, selection.confidence, selection.warnings) == (4, "clear", [])


@pytest.mark.parametrize(
    ("change", "rtol"),
    [
        (lambda x: x, 1e-9),
        (lambda x: x * 1e-9, 1e-9),
        (lambda x: x + 1e9, 1e-5),
        (lambda x: (x + 1e5).astype("f4"), 1e-9),
        (lambda x: (x * 1e-25).astype("f4"), 1e-9),
        (lambda x: x.astype("f2"), 1e-9),
        (lambda x: np.asfortranarray(x * 50).astype(">i2"), 1e-9),
        (lambda x: x > 0, 1e-9),
    ],
)
def test_scores_are_those_of_the_predicted_labels(change, rtol):
    rows = change(blobs(90_000, 8, 5, spread=2.5))
    selection = select_k(rows, range(2, 8))
    assert_exact(selection, rows, lambda k: selection.predict(rows, k), rtol)
    np.testing.assert_array_equal(selection.predict(rows, 7), nearest(rows, selection.centers(7)))


@pytest.mark.parametrize("shape", [(40, 3000), (9000, 300)])
def test_wide_data(shape):
    rows = blobs(*shape, k=5, spread=4)
    selection = select_k(rows, range(2, 9))
    assert_exact(selection, rows, lambda k: selection.predict(rows, k))
    assert selection.recommended == 5


@pytest.mark.parametrize("seed", range(5))
def test_iris_reaches_the_best_known_fits(seed):
    table = select_k(load_iris().data, range(2, 11), seed=seed).table
    assert (table["inertia"] <= 1.01 * np.array(IRIS_INERTIA)).all()
    np.testing.assert_allclose(table["inertia"][:2], IRIS_INERTIA[:2])
    np.testing.assert_allclose(
        table["davies_bouldin"][:2], [0.4042928371730427, 0.6619715465007473]
    )
    np.testing.assert_allclose(table["calinski_harabasz"][:2], [513.9245459802768, 561.62775662962])


@pytest.mark.parametrize(
    "make",
    [
        lambda: blobs(80_000, 6, 25, spread=2),
        lambda: load_digits().data,
        lambda: np.random.default_rng(0).lognormal(size=(30_000, 3)),
        lambda: blobs(5000, 3, 4, spread=1e-5),
        lambda: np.random.default_rng(1).standard_cauchy((8000, 150)),
        lambda: np.random.default_rng(2).standard_cauchy((8000, 150)),
        lambda: np.random.default_rng(0).random((20_000, 6)),
    ],
)
def test_inertia_is_below_scikit_learns_and_falls_with_k(make):
    rows, ks = make(), range(2, 16)
    inertia = select_k(rows, ks).table["inertia"]
    ratios = inertia / [KMeans(k, random_state=42).fit(rows).inertia_ for k in ks]
    assert ratios.max() <= 1.01
    assert ratios.mean() < 1
    assert inertia.is_monotonic_decreasing


@pytest.mark.parametrize(("n_rows", "n_features"), [(2_000_000, 2), (150_000, 100)])
def test_a_dozen_distant_rows_get_their_own_cluster(n_rows, n_features):
    rows = blobs(n_rows, n_features, 3, seed=3).astype("f4")
    rows[5000:5012, 0] += 3000
    selection = select_k(rows, [3, 4, 5])
    assert selection.table["smallest_cluster"][4] == 12
    assert any("tiny" in warning for warning in selection.warnings)


def test_a_distant_row_of_little_weight_gets_its_own_cluster():
    rows, weights = blobs(200_000, 2, 3), np.full(200_000, 1e6)
    rows[77], weights[77] = 1e9, 1
    assert select_k(rows, [4], sample_weight=weights).table["smallest_cluster"][4] == 1


@pytest.mark.parametrize("giant", [1e7, 1e12, 9.97e36])
@pytest.mark.parametrize("seed", range(3))
def test_a_giant_in_wide_data_costs_the_other_rows_nothing(giant, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(8, 100))[rng.integers(8, size=9000)] * 3 + rng.normal(size=(9000, 100))
    rows[5] = giant
    assert select_k(rows, "2..11").table["inertia"][9] < 1.01 * rows.size


def test_nearly_all_rows_may_be_missing():
    rows = np.full((400_000, 3), np.nan)
    rows[::100] = blobs(4000, 3, 5, spread=0.2)
    assert_same(select_k(rows, [4, 5]), select_k(rows[::100], [4, 5]))


def test_fifty_clusters():
    assert set(select_k(blobs(20_000, 10, 50, spread=0.5), "2..60").choices.values()) == {50}


def test_k_up_to_a_thousand():
    rows = blobs(3000, 2)
    selection = select_k(rows, [*range(2, 110), 999, 1000])
    assert selection.table["inertia"].is_monotonic_decreasing
    assert len(set(selection.predict(rows, 1000))) == 1000


def test_any_number_of_threads_and_streaming_give_the_same_bits():
    rows, tables = blobs(600_000, 40, 6, spread=5).astype("f4"), []
    for threads, memory in ((1, None), (3, None), (1, "600MB")):
        with dask.config.set(num_workers=threads):
            tables.append(
                select_k(da.from_array(rows, 5000, name=False), "2..8", memory=memory).table
            )
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0], check_exact=True)


@given(st.lists(st.integers(0, 70_000), max_size=5), st.integers(1, 4))
def test_chunking_changes_nothing_but_rounding(cuts, width):
    rows = blobs(70_000, 4, 3, spread=3)
    lengths = tuple(np.diff([0, *sorted(cuts), len(rows)]).tolist())
    chunked = da.from_array(rows, (lengths, width), name=False)
    assert_same(select_k(chunked, [2, 5]), select_k(rows, [2, 5]))


def test_unknown_and_empty_chunks():
    rows = blobs()
    rows[:500, 0] = -99
    lazy = da.from_array(rows, (250, 4))
    kept = lazy[lazy[:, 0] > -99]
    selection = select_k(kept)
    assert_same(selection, select_k(rows[500:]))
    assert np.isnan(kept.shape[0])
    assert isinstance(selection.predict(kept), da.Array)
    np.testing.assert_array_equal(selection.predict(kept), selection.predict(rows[500:]))


@pytest.mark.parametrize("n_features", [2, 100])
def test_clusters_with_no_spread_win_and_larger_k_have_no_score(n_features):
    rows = np.repeat(
        np.random.default_rng(0).normal(size=(4, n_features)), [7, 300, 51, 90], axis=0
    )
    selection = select_k(rows, range(2, 8), criteria="all")
    assert selection.table["calinski_harabasz"][4] == np.inf
    assert selection.table.loc[5:, ["inertia", "davies_bouldin"]].isna().all(axis=None)
    assert set(selection.choices.values()) == {4}
    assert "k = 5, 6, 7" in selection.warnings[-1]
    with pytest.raises(InputError, match="no centres for k = 6"):
        selection.centers(6)


def test_a_few_very_wide_rows_keep_their_scaling_gaps_and_duplicates():
    rows = np.repeat(blobs(5, 400), 3, axis=0) * np.arange(1, 401)
    rows[0, 0] = np.nan
    selection = select_k(rows, "2..7", scale="standard")
    assert (selection.n_dropped, selection.table["calinski_harabasz"][5]) == (1, np.inf)
    np.testing.assert_allclose(selection.centers(5)[selection.predict(rows, 5)[1:]], rows[1:])


def test_constant_data_is_refused():
    with pytest.raises(InputError, match="fewer than 2 distinct rows"):
        select_k(np.full((50, 3), 0.1))


def test_a_fit_that_ends_worse_than_a_smaller_one_or_loses_a_cluster_is_repaired():
    rows = np.concatenate([np.arange(10.0) + offset for offset in (0, 1000, 2000)])[:, None]
    starts = {3: [5, 1005, 2005], 4: [1, 4, 8, 1500], 5: [5, 1005, 2005, 9000, 9001]}
    fits = {k: refine.Fit(np.array(start, float)[:, None], 1.0) for k, start in starts.items()}
    blocks = blocks_here(open_dataset(rows, Data(), None), Data(), list(fits))
    _, clusters = refine.converge(blocks, fits, lambda fits: None)
    assert [each.inertia for each in clusters.values()] == [247.5, 185, 122.5]


def test_an_overestimated_inertia_does_not_stop_a_fit_early():
    rows = np.arange(100.0)[:, None]
    blocks = blocks_here(open_dataset(rows, Data(), None), Data(), [2])
    _, clusters = refine.converge(blocks, {2: refine.Fit(rows[:2], 1e20)}, lambda fits: None)
    assert clusters[2].mass.min() >= 48


def test_warnings(monkeypatch):
    assert "top of the range" in " ".join(select_k(blobs(k=9, n_features=9), "2..5").warnings)
    monkeypatch.setattr(refine, "_TOLERANCE", -1)
    monkeypatch.setattr(refine, "MOST_PASSES", 2)
    selection = select_k(load_iris().data, "2..5")
    assert not selection.table["converged"].any()
    assert "disagree" in selection.warnings[0]
    assert "did not converge for k = 2, 3, 4, 5" in selection.warnings[1]


def test_weights_are_frequencies():
    rows = blobs(600)
    weights = np.random.default_rng(0).integers(0, 4, len(rows))
    selection = select_k(rows, "2..6", sample_weight=weights)
    repeated = np.repeat(rows, weights, axis=0)
    assert_exact(selection, repeated, lambda k: selection.predict(repeated, k))


def test_weights_steer_the_sample():
    rows, weights = blobs(200_000, 2, 3), np.ones(200_000)
    rows[:2], weights[:2] = [[40, 40], [-40, 40]], 50_000
    centers = select_k(rows, [5], sample_weight=weights).centers(5)
    assert {(40, 40), (-40, 40)} < set(map(tuple, centers.round(6)))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[np.ones(7), -1, np.ones(92)], "row 7 has the weight -1"),
        (np.full(100, 0.05), "weights add up to 5"),
        (np.zeros(100), "all 0"),
        (np.ones(99), r"shape \(99,\)"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        select_k(blobs(100), "2..6", sample_weight=weights)


def test_input_and_global_settings_stay_as_they_were():
    rows = blobs(3000, 200)
    before = rows.copy(), dict(dask.config.config), threadpoolctl.threadpool_info()
    select_k(rows, scale="standard")
    np.testing.assert_array_equal(rows, before[0])
    assert (dask.config.config, threadpoolctl.threadpool_info()) == before[1:]


def test_dask_ml_fits_are_scored_by_our_code():
    rows = blobs(600, k=3) * 1e-6 + 5
    selection = select_k(rows, [2, 3, 4], method="dask_ml")
    assert_exact(selection, rows, lambda k: selection.predict(rows, k), 1e-7)
    assert selection.choices["calinski_harabasz"] == 3
    with pytest.raises(InputError, match="cannot take weights"):
        select_k(rows, method="dask_ml", sample_weight=np.ones(600))


def test_on_small_data_order_and_repeats_change_no_fit():
    rng = np.random.default_rng(0)
    rows, weights = rng.random((300, 5)), rng.integers(0, 4, 300)
    repeated = rng.permutation(np.repeat(rows, weights, axis=0))
    assert_same(select_k(rows, sample_weight=weights), select_k(repeated))


def test_nearby_k_share_centres_that_stay_near_their_means():
    rows = blobs(100_000, 5, 12, spread=1.5)
    selection = select_k(rows, "2..16")
    centers = np.concatenate([selection.centers(k) for k in range(2, 17)])
    assert len(np.unique(centers, axis=0)) < 0.7 * len(centers)
    for k, inertia in selection.table["inertia"].items():
        squares = ((rows - selection.centers(k)[selection.predict(rows, k)]) ** 2).sum()
        assert inertia <= squares <= 1.0011 * inertia


def test_runs_share_their_threads_but_may_nest():
    rows = blobs(40_000, 10)
    selection = select_k(rows)
    before = threading.active_count()
    select_k(rows)
    assert threading.active_count() <= before

    def with_labels(part):
        return np.column_stack([part, selection.predict(part)])

    lazy = da.from_array(rows, (5000, -1)).map_blocks(with_labels, chunks=(5000, 11), meta=rows[:0])
    assert select_k(lazy).choices == select_k(with_labels(rows)).choices
