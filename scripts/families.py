"""Generated data whose number of clusters is known. Each family maps a generator to (rows, k)."""

from collections.abc import Callable

import numpy as np

Rng = np.random.Generator
Case = tuple[np.ndarray, int]

N_ROWS = 6000


def _centers(rng: Rng, k: int, n_features: int, gap: float) -> np.ndarray:
    """Centres at least `gap` apart: packed about as closely as that allows, or scattered."""
    centers, reach = [np.zeros(n_features)], gap / np.sqrt(n_features) / 2
    reach *= rng.choice([1, 2 * k ** (1 / n_features)])
    while len(centers) < k:
        candidate = rng.normal(size=n_features) * reach
        if np.linalg.norm(centers - candidate, axis=1).min() >= gap:
            centers.append(candidate)
        else:
            reach *= 1.01
    return np.array(centers)


def _labels(rng: Rng, k: int, evenness: float, least: float = 0.01) -> np.ndarray:
    shares = least + rng.dirichlet(np.full(k, evenness)) * (1 - k * least)
    return rng.choice(k, N_ROWS, p=shares)


def _mixture(rng: Rng, n_features: int, k: int, gap: float, evenness: float) -> Case:
    labels, spreads = _labels(rng, k, evenness), rng.uniform(0.7, 1.2, k)
    noise = rng.normal(size=(N_ROWS, n_features)) * spreads[labels, None]
    return _centers(rng, k, n_features, gap)[labels] + noise, k


def _size(rng: Rng, most_features: int = 32, most_k: int = 12) -> tuple[int, int]:
    n_features = round(2 ** rng.uniform(1, np.log2(most_features)))
    return n_features, int(rng.integers(2, most_k + 1))


def mixtures(rng: Rng) -> Case:
    """2 to 128 features, 2 to 20 clusters with shares down to 1%, at least 4.5 to 8 apart."""
    return _mixture(rng, *_size(rng, 128, 20), rng.uniform(4.5, 8), rng.choice([0.7, 1, 3]))


def separated(rng: Rng) -> Case:
    return _mixture(rng, *_size(rng, 64, 20), rng.uniform(8, 14), 10)


def touching(rng: Rng) -> Case:
    return _mixture(rng, *_size(rng, 8, 20), rng.uniform(3.3, 4.2), 30)


def unequal(rng: Rng) -> Case:
    return _mixture(rng, *_size(rng), rng.uniform(7, 10), 0.3)


def elongated(rng: Rng) -> Case:
    """Each cluster is stretched two to four times, in a direction of its own."""
    n_features, k = _size(rng)
    labels, axes = _labels(rng, k, 10), rng.normal(size=(k, n_features))
    axes *= rng.uniform(1.7, 3.9, (k, 1)) / np.linalg.norm(axes, axis=1, keepdims=True)
    noise = rng.normal(size=(N_ROWS, n_features)) + rng.normal(size=(N_ROWS, 1)) * axes[labels]
    return _centers(rng, k, n_features, rng.uniform(12, 16))[labels] + noise, k


def heavy_tailed(rng: Rng) -> Case:
    n_features, k = _size(rng)
    noise = rng.standard_t(rng.uniform(3, 5), (N_ROWS, n_features))
    return _centers(rng, k, n_features, rng.uniform(8, 12))[_labels(rng, k, 10)] + noise, k


def skewed(rng: Rng) -> Case:
    n_features, k = _size(rng)
    noise = rng.gamma(2, 0.7, (N_ROWS, n_features))
    return _centers(rng, k, n_features, rng.uniform(6, 10))[_labels(rng, k, 10)] + noise, k


def flat(rng: Rng) -> Case:
    """Boxes of even density."""
    n_features, k = _size(rng, 4)
    labels, sides = _labels(rng, k, 5), rng.uniform(1, 2, (k, n_features))
    noise = rng.uniform(-1, 1, (N_ROWS, n_features)) * sides[labels]
    return _centers(rng, k, n_features, rng.uniform(5.5, 7))[labels] + noise, k


def nested(rng: Rng) -> Case:
    """Groups of clusters. The answer is the number of clusters, not of groups."""
    (n_features, _), n_groups, each = _size(rng), int(rng.integers(2, 5)), int(rng.integers(2, 5))
    groups = _centers(rng, n_groups, n_features, 40)
    centers = np.concatenate([group + _centers(rng, each, n_features, 7) for group in groups])
    noise = rng.normal(size=(N_ROWS, n_features))
    return centers[_labels(rng, len(centers), 10)] + noise, len(centers)


def outliers(rng: Rng) -> Case:
    """Up to eight stray rows, far from everything."""
    rows, k = _mixture(rng, *_size(rng), rng.uniform(7, 10), 10)
    strays = rng.normal(size=(rng.integers(1, 9), rows.shape[1]))
    strays *= rng.uniform(60, 300) / np.linalg.norm(strays, axis=1, keepdims=True)
    return np.concatenate([rows, strays]), k


def few_rows(rng: Rng) -> Case:
    n_features, k = _size(rng, 16, 6)
    rows, _ = _mixture(rng, n_features, k, rng.uniform(5, 8), 10)
    return rows[: k * rng.integers(25, 80)], k


def no_clusters(rng: Rng) -> Case:
    """Uniform noise or one Gaussian, round or stretched."""
    shape = (round(10 ** rng.uniform(2.3, 3.8)), round(2 ** rng.uniform(0, 7)))
    rows = rng.uniform(size=shape) if rng.random() < 0.5 else rng.normal(size=shape)
    return rows * (rng.uniform(0.2, 1, shape[1]) if rng.random() < 0.5 else 1), 1


FAMILIES: dict[str, Callable[[Rng], Case]] = {
    family.__name__: family
    for family in (
        *(mixtures, separated, touching, unequal, elongated, heavy_tailed),
        *(skewed, flat, nested, outliers, few_rows, no_clusters),
    )
}
