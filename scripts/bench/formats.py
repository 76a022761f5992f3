"""Other formats and options against the same numbers in a plain Zarr array; and sparse rows."""

from pathlib import Path
from typing import Any

import numpy as np

from bench.timing import header, in_fresh_process, once, peak_mb, row, seconds
from bench.workloads import documents, overlapping, write_overlapping

KS = range(2, 21)


def _sweep(path: Path, options: dict[str, Any]) -> tuple[float, float]:
    from dkselect import select_k

    return seconds(lambda: select_k(path, KS, **options)), peak_mb()


def _write(folder: Path) -> None:
    import pandas as pd
    import xarray as xr

    rows = np.concatenate([overlapping(part=part) for part in range(2)])
    write_overlapping(folder / "plain.zarr", 2)
    cube = xr.Dataset({"values": (("band", "y", "x"), rows.T.reshape(32, 1000, 2000))})
    cube.to_zarr(
        folder / "cube.zarr", encoding={"values": {"chunks": (32, 256, 256)}}, consolidated=False
    )
    pd.DataFrame(rows).add_prefix("f").to_parquet(folder / "table.parquet")
    np.save(folder / "weights.npy", np.random.default_rng(0).uniform(0.5, 3, len(rows)))


def _labels(folder: Path) -> None:
    import dkselect
    from dkselect.cluster.here import blocks_here
    from dkselect.config import Data
    from dkselect.outputs.labels import replace_labels
    from dkselect.prediction import Labelling
    from dkselect.sources.opening import open_dataset
    from dkselect.statistics.clusters import for_each_k, sum_residuals
    from dkselect.storage import Location

    path, target = folder / "plain.zarr", Location(str(folder / "labels.zarr"))
    model = dkselect.select_k(path, KS).model
    blocks = blocks_here(open_dataset(path, Data(), target), Data(), KS, caches=False)
    one_pass = seconds(lambda: for_each_k(blocks, sum_residuals, {k: model.centers[k] for k in KS}))
    writing = seconds(lambda: replace_labels(Labelling.of(model, 12, blocks), target))
    print(f"\nWriting labels takes {writing:.2f} s, and a streamed pass {one_pass:.2f} s.")


def _sparse(is_ours: bool) -> tuple[float, float, np.ndarray]:
    matrix = documents()
    if is_ours:
        from dkselect import select_k

        select_k(matrix[:500], [2])
        elapsed, inertia = once(lambda: select_k(matrix, KS).table["inertia"].to_numpy())
    else:
        from sklearn.cluster import KMeans

        # In float32 its own inertia is too rough to compare.
        elapsed, models = once(lambda: [KMeans(k, random_state=42).fit(matrix) for k in KS])
        exact = matrix.astype("f8")
        groups = [[exact[m.labels_ == c] for c in np.unique(m.labels_)] for m in models]
        between = [sum((x.sum(axis=0) ** 2).sum() / x.shape[0] for x in each) for each in groups]
        inertia = (exact.data**2).sum() - np.array(between)
    return elapsed, peak_mb(), inertia


def run(folder: Path) -> None:
    in_fresh_process(_write, folder)
    in_fresh_process(_sweep, folder / "plain.zarr", {})  # Any compiling happens here.
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        "plain Zarr": ("plain.zarr", {}),
        "a cube, bands first": ("cube.zarr", {"features": "band"}),
        "Parquet": ("table.parquet", {}),
        "`scale: standard`": ("plain.zarr", {"scale": "standard"}),
        "`scale: unit_norm`": ("plain.zarr", {"scale": "unit_norm"}),
        "weights": ("plain.zarr", {"weights": folder / "weights.npy"}),
    }
    header("2,000,000 × 32, k = 2..20", "s", "peak MB", "time over plain", "memory over plain")
    plain = None
    for name, (file, options) in cases.items():
        elapsed, peak = in_fresh_process(_sweep, folder / file, options)
        plain = plain or (elapsed, peak)
        row(name, elapsed, peak, elapsed / plain[0], peak / plain[1])
    in_fresh_process(_labels, folder)

    (ours, peak, inertia), (theirs, _, other) = (
        in_fresh_process(_sparse, x) for x in (True, False)
    )
    ratios = inertia / other
    print(
        f"\nSparse, 100,000 × 50,000 with 0.1% filled: {ours:.1f} s in {peak:,.0f} MB, against "
        f"{theirs:.1f} s for scikit-learn's fits alone ({theirs / ours:.1f}×). "
        f"Inertia ratio: mean {ratios.mean():.4f}, worst {ratios.max():.4f}."
    )
