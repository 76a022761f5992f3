"""The stages of a run, in order: survey, sample, search, refine, score, choose."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dkselect.block import Block
from dkselect.blocks import Blocks
from dkselect.cautions import cautions
from dkselect.checkpoint import Checkpoint
from dkselect.config import DEFAULT_CRITERIA, Config, Data
from dkselect.criteria import CRITERIA
from dkselect.criteria.base import Curve, Evidence
from dkselect.errors import InputError
from dkselect.evidence.preview import preview
from dkselect.evidence.references import measure_references
from dkselect.evidence.separation import MOST_K, look
from dkselect.fit.cells import FEW_ROWS
from dkselect.fit.coreset import Sketch, draw_coreset
from dkselect.fit.dask_ml import check_dask_ml, fit_with_dask_ml
from dkselect.fit.lift import lift
from dkselect.fit.refine import Fits, converge, measure
from dkselect.fit.row_span import RowSpan, is_worth_rotating
from dkselect.fit.search import EXACT_POINTS, effort_for, search
from dkselect.fit.sharing import share_centers
from dkselect.fit.space import Space
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.stack import Stack
from dkselect.plan import Plan, batches
from dkselect.recommendation import Advice, recommend
from dkselect.result import Model, Preview, Result
from dkselect.runtime import Held
from dkselect.sources.base import Dataset
from dkselect.sources.cube import in_memory
from dkselect.statistics.clusters import Clusters
from dkselect.statistics.pairwise import Pairwise, measure_pairs
from dkselect.statistics.profile import Profile
from dkselect.statistics.sample import Lottery, Sample, draw_evenly
from dkselect.statistics.survey import Survey, survey
from dkselect.table import tabulate

log = logging.getLogger(__name__)

# Each stage has random numbers of its own, so that adding a criterion changes no fit.
_SURVEY, _SKETCH, _CORESET, _SPACE, _SEARCH, _PAIRS, _GAP = range(7)


def check_job(dataset: Dataset, config: Config) -> None:
    """Refuse what is known to be impossible before any row is read."""
    if config.fit.method == "dask_ml":
        check_dask_ml(dataset)
    if "gap" in config.criteria and dataset.features.is_sparse:
        raise InputError(
            "The gap statistic draws dense reference data, and so cannot take sparse input. "
            "List the other criteria instead."
        )
    if not dataset.weights:
        _check_k(config, dataset.layout.n_rows, f"the data has {dataset.layout.n_rows:,} rows")


def _check_k(config: Config, n_rows: float, fact: str) -> None:
    if n_rows <= max(config.k):
        most = int(np.ceil(n_rows)) - 1
        remedy = f"End the range at {most} or below" if most > 1 else "Give more rows"
        raise InputError(f"k goes up to {max(config.k)}, but {fact}, and k must be less. {remedy}.")


@dataclass(frozen=True)
class _Findings:
    """All that does not change when the rows are rotated, but for the `centers`."""

    centers: dict[int, np.ndarray]
    fits: Fits
    clusters: dict[int, Clusters]
    curves: dict[str, Curve]
    advice: Advice
    preview: Preview


class Sweep:
    """One run over the blocks."""

    def __init__(
        self, blocks: Blocks, config: Config, checkpoint: Checkpoint | None = None
    ) -> None:
        self.blocks, self.config, self.checkpoint = blocks, config, checkpoint
        self.runtime = blocks.runtime
        self.timings: dict[str, float] = {}

    def run(self) -> Result:
        with self._stage("survey"):
            profile, pilot, warnings = self._survey()
        with one_blas_thread():  # Once for all, rather than anew in each task of this process.
            found = self._examine_rotated(profile, pilot) or self._examine(profile, pilot)
        config, dataset, advice = self.config, self.blocks.dataset, found.advice
        table = tabulate(config.k, found.fits, found.clusters, found.curves)
        choices = {name: curve.pick for name, curve in found.curves.items()}
        model = Model(
            {1: profile.mean[None]} | found.centers,
            {1: np.array([profile.weight])} | {k: x.mass for k, x in found.clusters.items()},
            self.blocks.scaling,
            profile.deviations,
            dataset.layout.feature_names,
            dataset.reading,
        )
        return Result(
            table,
            choices,
            advice.k,
            advice.confidence,
            advice.reason,
            warnings + cautions(table, choices, advice.k, profile.weight, config.fit.method),
            profile.n_rows,
            profile.gaps.n_dropped,
            model,
            found.preview,
            config.public(),
            list(dataset.left_out),
            self.timings,
        )

    def _examine(self, profile: Profile, pilot: Sample) -> _Findings:
        with self._stage("sample"):
            coreset, space = self._sample(profile, pilot)
        fits, clusters = self._fit(profile, coreset, space)
        if not fits:
            raise InputError(
                f"No k has a score: the data has fewer than "
                f"{min(self.config.k)} distinct rows. Start the range lower, or check the data."
            )
        with self._stage("criteria"):
            evidence = self._evidence(profile, coreset, fits, clusters)
            names = dict.fromkeys((*self.config.criteria, *DEFAULT_CRITERIA))
            curves: dict[str, Curve] = {name: CRITERIA[name].curve(evidence) for name in names}
            advice = self._advise(coreset, space, fits, clusters, curves)
            curves = {name: curves[name] for name in self.config.criteria}
            centers = {k: fit.centers for k, fit in fits.items()}
            scaling, total_ss = self.blocks.scaling, profile.squares.sum()
            picture = self.runtime.call(
                preview, coreset, space, scaling, centers[advice.k], total_ss
            )
        return _Findings(centers, fits, clusters, curves, advice, picture)

    def _examine_rotated(self, profile: Profile, pilot: Sample) -> _Findings | None:
        """The same for a few wide rows, all in the pilot; None if that is slow or inexact."""
        is_fused = self.config.fit.method == "fused"
        if not (is_fused and is_worth_rotating(self.blocks.dataset, profile.n_rows, self.config.k)):
            return None
        span, data = RowSpan.of(pilot.rows(self.blocks.scaling), pilot.weights), Data(scale="none")
        dataset = in_memory(span.coordinates, span.weights)
        blocks = Blocks(dataset, data, Plan.of(dataset, self.config.k), self.runtime)
        inner = Sweep(blocks, self.config)
        profile, pilot, _ = survey(blocks, data, self._rng(_SURVEY))
        found = inner._examine(profile, pilot)
        self.timings |= inner.timings
        centers = span.restore(found.centers, {k: x.means for k, x in found.clusters.items()})
        return replace(found, centers=centers) if centers else None

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timings[name] = round(time.perf_counter() - start, 4)

    def _key(self, stage: int) -> tuple[int, int]:
        return self.config.seed, stage

    def _rng(self, stage: int) -> np.random.Generator:
        return np.random.default_rng(self._key(stage))

    def _survey(self) -> Survey:
        found = survey(self.blocks, self.config.data, self._rng(_SURVEY))
        weight, fact = found.profile.weight, f"{found.profile.n_rows:,} rows are complete"
        if self.blocks.dataset.weights:
            fact = f"the weights add up to {weight:,.10g} (they count rows, so scale up any shares)"
        _check_k(self.config, weight, fact)
        return found

    def _sample(self, profile: Profile, pilot: Sample) -> tuple[Held, Held]:
        log.info("Sampling")
        k, scaling, size = max(self.config.k), self.blocks.scaling, self.blocks.plan.sample_rows
        each = self.runtime.each
        threshold = 1 / size if profile.n_rows > size else 0
        lottery = Lottery.seeded(self._rng(_CORESET), size, threshold)
        if profile.n_rows <= FEW_ROWS:
            coreset = self.blocks.reduce_and_hold(draw_evenly, lottery)
        else:
            sketch = Sketch.of(pilot, profile.n_rows, scaling, k, self._rng(_SKETCH), each)
            coreset = self.blocks.reduce_and_hold(draw_coreset, sketch, lottery)
        arguments = coreset, scaling, k, self._rng(_SPACE), each
        return coreset, self.runtime.call_and_hold(Space.of_coreset, *arguments)

    def _fit(
        self, profile: Profile, coreset: Held, space: Held
    ) -> tuple[Fits, dict[int, Clusters]]:
        config = self.config
        save = self.checkpoint.save if self.checkpoint else lambda fits: None
        with self._stage("search"):
            fits = self.checkpoint.load() if self.checkpoint else None
            if fits is None:
                log.info("Searching for the centres of %d k", len(config.k))
                if config.fit.method == "dask_ml":
                    fits = fit_with_dask_ml(self.blocks, profile, config.k, config.seed)
                else:
                    fits = self._search(profile, coreset, space)
                save(fits)
        with self._stage("refine"):
            if config.fit.method == "dask_ml":
                return fits, measure(self.blocks, fits)
            return converge(self.blocks, fits, save)

    def _search(self, profile: Profile, coreset: Held, space: Held) -> Fits:
        effort = effort_for(profile.n_rows * len(profile.mean))
        fits = search(self.runtime, space, self.config.k, self._key(_SEARCH), effort)
        fits = lift(self.runtime, coreset, space, self.blocks.scaling, fits)
        # Few rows keep their exact means, and the product of sparse rows gains nothing.
        is_shared = profile.n_rows > EXACT_POINTS and not self.blocks.dataset.features.is_sparse
        return share_centers(fits, profile.weight) if is_shared else fits

    def _evidence(
        self, profile: Profile, coreset: Held, fits: Fits, clusters: dict[int, Clusters]
    ) -> Evidence:
        needs = {CRITERIA[name].needs for name in self.config.criteria}
        pairwise: dict[int, Pairwise] = {}
        for ks in batches(list(fits), self.blocks.layout.n_features) if "pairwise" in needs else ():
            log.info("Measuring distances between rows")
            label = partial(Block.labels, stack=Stack([fits[k].centers for k in ks]))
            sets = [clusters[k] for k in ks]
            found = measure_pairs(self.blocks, label, sets, profile.n_rows, self._rng(_PAIRS))
            pairwise |= zip(ks, found, strict=True)
        if "log_inertia" not in needs:
            return Evidence(clusters, pairwise)
        log.info("Clustering reference data for the gap statistic")
        scaling, key = self.blocks.scaling, self._key(_GAP)
        logs = measure_references(self.runtime, coreset, scaling, list(fits), key)
        return Evidence(clusters, pairwise, logs)

    def _advise(
        self,
        coreset: Held,
        space: Held,
        fits: Fits,
        clusters: Mapping[int, Clusters],
        curves: Mapping[str, Curve],
    ) -> Advice:
        """From the default criteria alone, so that asking for others does not change it."""
        curves = {name: curves[name] for name in DEFAULT_CRITERIA}
        picks = (curves[name].pick for name in ("elbow", "calinski_harabasz", "davies_bouldin"))
        starts = [*filter(None, picks), min(fits)]
        found = {k: (fits[k].centers, clusters[k].mass) for k in fits if k <= MOST_K}
        seen = self.runtime.call(look, coreset, space, found, starts)
        return recommend(curves, seen, max(self.config.k))
