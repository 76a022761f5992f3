"""The jobs that a configuration describes: from files, on a cluster, to files."""

import logging
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from dkselect.api import load
from dkselect.blocks import Blocks
from dkselect.checkpoint import Checkpoint, identity
from dkselect.cluster.start import started
from dkselect.config import Config
from dkselect.config_file import load_config
from dkselect.errors import InputError, RunError
from dkselect.outputs.files import FILES, write_result
from dkselect.outputs.folder import Folder
from dkselect.outputs.labels import check_target, labels_name, replace_labels, write_labels
from dkselect.plan import Plan
from dkselect.prediction import Labelling, open_like
from dkselect.result import Result
from dkselect.scoring import SINGLE_CRITERIA, score_labels, with_labels
from dkselect.selection import Selection
from dkselect.sources.base import Dataset
from dkselect.sources.opening import locate, open_dataset
from dkselect.statistics.survey import survey
from dkselect.storage import Location, absolute, temporary_folder
from dkselect.sweep import Sweep, check_job

log = logging.getLogger(__name__)


class Terminated(KeyboardInterrupt):
    """A signal asked the run to end."""


@contextmanager
def _ending_on_signals() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that queued jobs are cancelled."""

    def end(number: int, _: Any) -> None:
        for each in unhandled:  # Once: a second signal must not cut the clean-up short.
            signal.signal(each, signal.SIG_IGN)
        raise Terminated(signal.Signals(number).name)

    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [each for each in known if is_main and signal.getsignal(each) == signal.SIG_DFL]
    for each in unhandled:
        signal.signal(each, end)
    try:
        yield
    finally:
        for each in unhandled:
            signal.signal(each, signal.SIG_DFL)


@contextmanager
def _blocks(
    config: Config, dataset: Dataset, ks: Sequence[int], caches: bool = True
) -> Iterator[Blocks]:
    plan = Plan.of(dataset, ks)
    with started(config.cluster, plan) as runtime:
        yield Blocks(dataset, config.data, plan, runtime, caches)


def input_location(config: Config) -> Location:
    if config.data.path is None:
        raise InputError(
            "There is no data. Give its path as an argument, or as data.path in a file."
        )
    return locate(config.data.path, config.data)


def results_folder(config: Config, overwrite: bool) -> Folder:
    """The folder for a run's results, checked as far as it can be before the data is open."""
    folder = Folder(Location(config.output.path, config.output.storage_options), overwrite)
    folder.check(FILES, [input_location(config)])
    return folder


def run_config(config: Config, overwrite: bool = False) -> Selection:
    folder = results_folder(config, overwrite)
    with _ending_on_signals(), folder.claimed():
        dataset = open_dataset(config.data.path, config.data, folder.scratch)
        check_job(dataset, config)
        beside = [] if config.output.labels == "none" else [labels_name(dataset)]
        folder.check([*beside, *FILES], [input_location(config), *dataset.files])
        checkpoint = Checkpoint(
            folder.checkpoint, folder.save_checkpoint, identity(config, dataset)
        )
        with _blocks(config, dataset, config.k) as blocks:
            result = Sweep(blocks, config, checkpoint).run()
            if beside:
                result = _with_labels(
                    result, config.output.labels, blocks, folder.staging / beside[0]
                )
        if identity(config, dataset) != checkpoint.identity:
            raise RunError(f"{dataset.layout.name} changed while it was being read. Run again.")
        log.info("Writing the results")
        folder.publish(write_result(result, folder.staging, beside))
    return Selection.of(result)


def _with_labels(result: Result, wanted: int | str, blocks: Blocks, target: Location) -> Result:
    try:
        k = result.k_for(wanted)
    except InputError:  # That is no reason to lose the results.
        k = result.recommended
        warning = f"output.labels is {wanted}, which has no fit, so the labels are for k = {k}."
        result = replace(result, warnings=[*result.warnings, warning])
    log.info("Writing labels for k = %d", k)
    write_labels(Labelling.of(result.model, k, blocks), target)
    return result


def run(config: str | os.PathLike[str] | Mapping[str, Any], overwrite: bool = False) -> Selection:
    """Do what ``dkselect run`` does, from a YAML file or a mapping with the same keys.

    The results are written to `output.path`, and returned.
    """
    loaded = load_config(None, config) if isinstance(config, Mapping) else load_config(config)
    return run_config(loaded, overwrite)


def predict(results: str, k: int | str | None, config: Config, overwrite: bool) -> int:
    """Label `config`'s data into its output path, and return the k that was used."""
    options = config.output.storage_options
    selection = load(results, options or config.data.storage_options)
    k, target = selection.k_for(k), Location(config.output.path, options)
    with _ending_on_signals(), _scratch_near(target, config) as scratch:
        dataset = open_like(selection.model, config.data.path, config.data, scratch)
        check_target(target, dataset, overwrite)
        with _blocks(config, dataset, [k], caches=False) as blocks:
            log.info("Labelling %s rows", f"{dataset.layout.n_rows:,}")
            replace_labels(Labelling.of(selection.model, k, blocks), target)
    return k


def score(labels: str, config: Config) -> dict[str, Any]:
    """The scores of labels that were made elsewhere."""
    names = [name for name in config.criteria if name in SINGLE_CRITERIA]
    if not names:
        raise InputError(
            f"One labelling has no {config.criteria[0]}. Choose among {', '.join(SINGLE_CRITERIA)}."
        )
    with _ending_on_signals(), _scratch_near(Location(absolute("scores")), config) as scratch:
        dataset = open_dataset(input_location(config), config.data, scratch)
        dataset = with_labels(dataset, labels, config.data, scratch)
        with _blocks(config, dataset, [2]) as blocks:
            for warning in survey(blocks, config.data, np.random.default_rng(config.seed)).warnings:
                log.warning("%s", warning)
            return score_labels(blocks, names, config.seed).as_dict()


@contextmanager
def _scratch_near(place: Location, config: Config) -> Iterator[Location]:
    """Room for a parsed CSV file, where the workers can read it."""
    is_on_this_machine = config.cluster.kind in ("threads", "local")
    with temporary_folder(None if is_on_this_machine else place.parent) as scratch:
        yield scratch
