"""The benchmark's data."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

FASHION = Path("/usr/share/datasets/fashion-mnist")


def blobs(n_rows: int, n_features: int, k: int, spread: float, part: int = 0) -> np.ndarray:
    """Gaussian clusters with centres between -10 and 10; each `part` has the same centres."""
    centers = np.random.default_rng(k).uniform(-10, 10, (k, n_features)).astype("f4")
    rng = np.random.default_rng([n_features, part])
    rows = rng.standard_normal((n_rows, n_features), "f4")
    rows *= spread
    rows += centers[rng.integers(k, size=n_rows)]
    return rows


def overlapping(n_rows: int = 1_000_000, part: int = 0) -> np.ndarray:
    return blobs(n_rows, 32, 12, 8, part)


def write_overlapping(path: Path, n_millions: int) -> Path:
    import zarr

    shape, chunks = (n_millions * 10**6, 32), (125_000, 32)
    array = zarr.create_array(path, shape=shape, chunks=chunks, dtype="f4")
    for part in range(n_millions):
        array[part * 10**6 : (part + 1) * 10**6] = overlapping(part=part)
    return path


def pixels() -> np.ndarray:
    from sklearn.datasets import load_sample_images

    return np.concatenate(load_sample_images().images).reshape(-1, 3)


def fashion() -> np.ndarray:
    files = (FASHION / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    images = [np.frombuffer(gzip.decompress(file.read_bytes()), "u1", offset=16) for file in files]
    return np.concatenate(images).reshape(-1, 784).astype("f4")


def thumbnails() -> np.ndarray:
    return fashion().reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(-1, 196).astype("u1")


def heavy_tailed() -> np.ndarray:
    return blobs(100_000, 10, 8, 0) + 2 * np.random.default_rng(0).standard_t(2.5, (100_000, 10))


def embeddings() -> np.ndarray:
    """Unit vectors around 25 topics, whose variance falls off along hidden axes."""
    rng = np.random.default_rng(0)
    hidden = blobs(20_000, 200, 25, 9) / np.sqrt(np.arange(1, 201, dtype="f4"))
    rows = hidden @ rng.standard_normal((200, 1536), "f4") + blobs(20_000, 1536, 1, 12)
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype("f2")


def patches() -> np.ndarray:
    """Squares of 4 × 4 pixels from the same photographs."""
    from sklearn.datasets import load_sample_images

    windows = np.lib.stride_tricks.sliding_window_view(load_sample_images().images, (4, 4), (1, 2))
    return windows[:, ::3, ::3].reshape(-1, 48)


def mixture(n_rows: int, n_features: int, k: int, rank: int, apart: float) -> np.ndarray:
    """Clusters of very unequal sizes, each stretched along `rank` axes of its own."""
    rng = np.random.default_rng([n_features, k])
    shares = 1 / np.arange(1, k + 1)
    parts = [
        rng.standard_normal((size, rank)) @ rng.standard_normal((rank, n_features)) / rank**0.5
        + rng.normal(0, 0.5, (size, n_features))
        + rng.normal(0, apart, n_features)
        for size in rng.multinomial(n_rows, shares / shares.sum())
    ]
    return rng.permutation(np.concatenate(parts))


def counts() -> np.ndarray:
    rates = np.logaddexp(0, 3 * mixture(150_000, 24, 7, 3, 1))
    return np.random.default_rng(0).poisson(rates).astype("u1")


def documents() -> Any:
    """100,000 texts of about 50 words from 50,000, by Zipf's law, on 12 topics."""
    import scipy.sparse

    rng = np.random.default_rng(0)
    n_rows, n_words, length = 100_000, 50_000, 56
    shares = 1 / np.arange(10, n_words + 10)
    words = rng.choice(n_words, (n_rows, length), p=shares / shares.sum())
    vocabularies = np.array([rng.permutation(n_words) for _ in range(12)])
    own = vocabularies[rng.integers(12, size=(n_rows, 1)), words]
    words = np.where(rng.random(words.shape) < 0.5, own, words).ravel().astype("i4")
    starts = np.arange(0, len(words) + 1, length, dtype="i4")
    counts = scipy.sparse.csr_array((np.ones(len(words), "f4"), words, starts), (n_rows, n_words))
    counts.sum_duplicates()
    return counts


def noise(distribution: str, *shape: int, dtype: str = "f4") -> np.ndarray:
    return getattr(np.random.default_rng(0), distribution)(size=shape).astype(dtype)


@dataclass(frozen=True)
class Workload:
    make: Callable[[], np.ndarray]
    ks: range
    is_quick: bool = False
    peers: tuple[str, ...] = ("scikit-learn", "intelex", "faiss", "superkmeans")


TEN, TWENTY = range(2, 11), range(2, 21)
TUNED = {
    "tiny": Workload(lambda: blobs(500, 2, 4, 1).astype("f8"), TEN, is_quick=True),
    "blobs": Workload(overlapping, TWENTY),
    "pixels": Workload(pixels, TWENTY, is_quick=True),
    "fashion": Workload(fashion, TWENTY),
    "wide": Workload(lambda: blobs(20_000, 200, 10, 6).astype("f8"), TWENTY, is_quick=True),
    "heavy-tailed": Workload(heavy_tailed, TWENTY, is_quick=True),
    "uniform": Workload(lambda: noise("uniform", 62_500, 16), TWENTY),
    "many-k": Workload(lambda: blobs(50_000, 20, 60, 3), range(2, 101)),
    "long": Workload(lambda: blobs(30_000_000, 2, 6, 1), TEN, peers=("faiss",)),
    "square": Workload(lambda: blobs(1000, 1000, 7, 10), TWENTY, is_quick=True),
    "short": Workload(  # SuperKMeans would take most of a minute for each k.
        lambda: blobs(100, 10_000, 5, 10), TWENTY, is_quick=True, peers=Workload.peers[:3]
    ),
    "embeddings": Workload(embeddings, TWENTY),
    "high-k": Workload(lambda: blobs(150_000, 8, 100, 1.2), range(80, 121)),
    "gaussian": Workload(lambda: noise("normal", 40_000, 64), TEN),
    "bytes": Workload(lambda: (blobs(100_000, 128, 30, 14) + 128).astype("u1"), TEN),
    "skewed": Workload(
        lambda: noise("exponential", 250_000, 4, dtype="f8"),
        TEN,
        peers=(*Workload.peers, "dask-ml"),
    ),
    "survey": Workload(lambda: mixture(5000, 20, 4, 3, 1), TEN),
    "places": Workload(lambda: mixture(1_000_000, 2, 40, 1, 9), TEN),
    "solid": Workload(lambda: noise("uniform", 400_000, 3), TEN),
    "incomes": Workload(lambda: noise("lognormal", 120_000, 12, dtype="f8"), TWENTY),
    "codebook": Workload(lambda: mixture(40_000, 32, 90, 6, 1).astype("f4"), range(80, 121)),
    "patches": Workload(patches, TWENTY),
    "spectra": Workload(lambda: mixture(80_000, 100, 9, 4, 0.6).astype("f4"), TWENTY),
    "sentences": Workload(lambda: mixture(30_000, 384, 15, 30, 0.3).astype("f2"), TEN),
}
HELD_OUT = {  # first run after the tuning
    "cohort": Workload(lambda: mixture(2000, 8, 5, 2, 1.5), TEN),
    "tracks": Workload(lambda: mixture(2_000_000, 3, 25, 1, 6).astype("f4"), TEN),
    "sensors": Workload(lambda: mixture(300_000, 6, 12, 2, 2), TWENTY),
    "counts": Workload(counts, TWENTY),
    "laplace": Workload(lambda: noise("laplace", 80_000, 20), TEN),
    "returns": Workload(lambda: np.sinh(mixture(50_000, 40, 6, 4, 0.4)), TEN),
    "catalogue": Workload(lambda: mixture(64_000, 16, 50, 4, 2).astype("f4"), range(2, 101)),
    "regions": Workload(lambda: mixture(100_000, 10, 100, 3, 2), range(80, 121)),
    "thumbnails": Workload(thumbnails, TEN),
    "genes": Workload(lambda: mixture(3000, 1200, 8, 10, 0.3).astype("f4"), TWENTY),
    "features": Workload(lambda: blobs(50_000, 256, 14, 20).astype("f2"), TEN),
    "latent": Workload(lambda: mixture(200_000, 64, 20, 8, 0.8).astype("f4"), TWENTY),
}
WORKLOADS = TUNED | HELD_OUT
