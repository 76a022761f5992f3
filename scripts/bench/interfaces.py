"""The other ways in: whole processes, `metrics` and `predict`; and how busy a pass keeps a core."""

import os
from pathlib import Path

import numpy as np

from bench.timing import header, in_fresh_process, process_seconds, row, seconds
from bench.workloads import blobs, overlapping, write_overlapping

_SCRIPT = """
import sys, zarr
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score
rows = zarr.open_array(sys.argv[1], mode="r")[:]
for k in range(2, int(sys.argv[2]) + 1):
    labels = KMeans(k, random_state=42).fit(rows).labels_
    print(k, davies_bouldin_score(rows, labels), calinski_harabasz_score(rows, labels))
"""


def _compare(what: str, ours: float, theirs: float) -> None:
    row(what, ours, theirs, theirs / ours)


def functions() -> None:
    import sklearn.metrics
    from sklearn.cluster import KMeans

    import dkselect

    rows = overlapping()
    selection = dkselect.select_k(rows, [12])
    labels, model = selection.predict(rows), KMeans(12, random_state=42).fit(rows[:50_000])
    both = [
        seconds(
            lambda m=m: (
                m.davies_bouldin_score(rows, labels),
                m.calinski_harabasz_score(rows, labels),
            )
        )
        for m in (dkselect.metrics, sklearn.metrics)
    ]
    _compare("both indices of one labelling, 1,000,000 × 32", *both)
    each = [seconds(lambda m=m: m.predict(rows)) for m in (selection, model)]
    _compare("`predict`, 1,000,000 × 32, k = 12", *each)


def passes() -> None:
    from dkselect.cluster.here import blocks_here
    from dkselect.config import Data
    from dkselect.sources.opening import open_dataset
    from dkselect.statistics.clusters import for_each_k, sum_residuals
    from dkselect.storage import Location

    rng, ks = np.random.default_rng(0), range(2, 21)
    square = rng.random((3000, 3000), "f4")
    best = 2 * 3000**3 / seconds(lambda: square @ square) / 1e9
    header("a refinement pass, k = 2..20", "GFLOP/s", f"share of a matrix product's {best:.0f}")
    for shape in ((1_000_000, 32), (250_000, 128), (70_000, 784)):
        rows = blobs(*shape, 12, 8)
        blocks = blocks_here(open_dataset(rows, Data(), Location("")), Data(), ks)

        def one_pass(rows: np.ndarray = rows, blocks=blocks) -> None:
            centers = {k: rows[rng.integers(len(rows), size=k)] * 0.8 for k in ks}
            for_each_k(blocks, sum_residuals, centers)

        rate = 2 * rows.size * sum(ks) / seconds(one_pass) / 1e9
        row(f"{shape[0]:,} × {shape[1]}", rate, f"{rate / best:.0%}")


def run(folder: Path) -> None:
    import zarr

    small, large = folder / "small.zarr", write_overlapping(folder / "large.zarr", 8)
    zarr.create_array(small, data=blobs(500, 2, 4, 1))
    command = "-m", "dkselect", "run", "--out", folder / "out", "--overwrite"
    uncached = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    cold = process_seconds(*command, small, env=uncached, enough=0)
    process_seconds(*command, small)

    header("task", "dkselect, s", "scikit-learn, s", "times as fast")
    importing = process_seconds("-c", "import sklearn.cluster")
    for arguments in (("-c", "import dkselect"), ("-m", "dkselect", "--help")):
        name = " ".join(arguments[1:])
        _compare(
            f"`{name}` against `import sklearn.cluster`", process_seconds(*arguments), importing
        )
    in_fresh_process(functions)
    for what, path, top in (("500 rows, k = 2..10", small, 10), ("1 GB, k = 2..20", large, 20)):
        ours = process_seconds(*command, path, "--k", f"2..{top}")
        _compare(
            f"`dkselect run`, whole process, {what}",
            ours,
            process_seconds("-c", _SCRIPT, path, top),
        )
    print(f"\nThe first run, which compiles, takes {cold:.1f} s in all.\n")
    in_fresh_process(passes)
