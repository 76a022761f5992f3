"""The fits so far, saved so that a run that is killed can go on where it stopped."""

import hashlib
import io
import json
import logging
import zipfile
from collections.abc import Callable

import numpy as np

from dkselect.config import Config
from dkselect.fit.refine import Fit, Fits
from dkselect.sources.base import Dataset
from dkselect.storage import Location, fingerprint
from dkselect.version import __version__

log = logging.getLogger(__name__)


def identity(config: Config, dataset: Dataset) -> str:
    """A digest of all that decides the fits: the settings, the data's files and this version."""
    settings = config.model_dump(
        include={"data", "k", "seed", "fit"}, exclude={"data": {"storage_options"}}
    )
    text = json.dumps([__version__, settings, fingerprint(dataset.files)])
    return hashlib.sha256(text.encode()).hexdigest()


class Checkpoint:
    """`write` replaces the file at `location` in one step."""

    def __init__(self, location: Location, write: Callable[[bytes], None], identity: str) -> None:
        self.location, self.write, self.identity = location, write, identity

    def save(self, fits: Fits) -> None:
        arrays = {
            f"{k}/{name}": value
            for k, fit in fits.items()
            for name, value in vars(fit).items()
            if value is not None
        }
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, identity=self.identity, **arrays)
        self.write(content.getvalue())
        n_stopped = sum(fit.means is not None for fit in fits.values())
        log.info("%d of %d k done; checkpoint saved", n_stopped, len(fits))

    def load(self) -> Fits | None:
        if not self.location.exists():
            return None
        try:
            stored = dict(np.load(io.BytesIO(self.location.read())))
        except (ValueError, EOFError, zipfile.BadZipFile):
            stored = {}
        if stored.pop("identity", None) != self.identity:
            log.warning("Discarding a checkpoint that does not match these settings and this data")
            self.location.remove()
            return None
        fields: dict[int, dict] = {}
        for key, value in stored.items():
            k, name = key.split("/")
            fields.setdefault(int(k), {})[name] = value if value.ndim else value.item()
        log.warning("Resuming from the checkpoint of an earlier run")
        return {k: Fit(**each) for k, each in fields.items()}
