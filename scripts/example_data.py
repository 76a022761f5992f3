"""Write the data that the files in configs/ read:  python scripts/example_data.py [DIR]"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import zarr


def features(rng: np.random.Generator) -> np.ndarray:
    """Six clusters."""
    centers = rng.normal(scale=4, size=(6, 8))
    return (centers[rng.integers(6, size=50_000)] + rng.normal(size=(50_000, 8))).astype("f4")


def embeddings(rng: np.random.Generator) -> np.ndarray:
    """Twelve directions, with lengths that mean nothing."""
    directions = rng.normal(size=(12, 96))[rng.integers(12, size=12_000)]
    rows = directions + rng.normal(scale=0.6, size=directions.shape)
    return (rows * rng.lognormal(sigma=0.9, size=(len(rows), 1))).astype("f4")


def scene(rng: np.random.Generator) -> xr.Dataset:
    """Five kinds of land in four bands, packed as 16-bit integers, with a sea of nodata."""
    spectra = np.array(
        [[4, 7, 4, 45], [9, 12, 14, 26], [20, 24, 30, 34], [6, 5, 3, 2], [40, 42, 45, 50]]
    )
    kinds = np.kron(rng.integers(5, size=(12, 15)), np.ones((20, 20), int))
    values = (spectra[kinds] + rng.normal(size=(*kinds.shape, 4))) / 100
    values[:, :70] = np.nan
    coordinates = {
        "band": ["blue", "green", "red", "nir"],
        "y": 5_200_000 - 10.0 * np.arange(240),
        "x": 400_000 + 10.0 * np.arange(300),
        "spatial_ref": ((), 0, {"crs_wkt": "EPSG:32632"}),
    }
    cube = (("band", "y", "x"), values.transpose(2, 0, 1), {"grid_mapping": "spatial_ref"})
    dataset = xr.Dataset({"reflectance": cube}, coordinates)
    dataset["reflectance"].encoding = {
        "dtype": "int16",
        "scale_factor": 1e-4,
        "_FillValue": -9999,
        "chunks": (4, 120, 100),
    }
    return dataset


def customers(rng: np.random.Generator) -> pd.DataFrame:
    """Four segments in mixed units, with an id and a text column."""
    means = np.array([[24, 28_000, 0.8], [38, 92_000, 0.7], [45, 41_000, 0.2], [67, 78_000, 0.3]])
    values = means[rng.integers(4, size=4000)] + rng.normal(size=(4000, 3)) * [3, 6000, 0.05]
    table = pd.DataFrame(values, columns=["age", "income", "online_share"])
    table = table.round({"age": 1, "income": 0, "online_share": 3})
    table.insert(0, "customer_id", 100_001 + np.arange(len(table)))
    return table.assign(region=rng.choice(["north", "south"], len(table)))


def write_examples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for make in (features, embeddings):
        zarr.create_array(folder / f"{make.__name__}.zarr", data=make(rng), overwrite=True)
    scene(rng).to_zarr(folder / "scene.zarr", mode="w", zarr_format=2)
    customers(rng).to_csv(folder / "customers.csv", index=False)


if __name__ == "__main__":
    write_examples(
        Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "configs/data"
    )
