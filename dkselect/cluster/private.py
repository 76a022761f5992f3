"""A folder that batch jobs can read and other users cannot: for keys, scripts and credentials."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dkselect.config import Cluster
from dkselect.errors import InputError


def private_root(settings: Cluster) -> Path:
    """Under the home folder by default, since that is what a cluster's nodes are sure to share."""
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "dkselect")
    return Path(settings.options.get("shared_temp_directory") or state).expanduser().absolute()


def new_private_folder(settings: Cluster) -> Path:
    root = private_root(settings)
    try:
        root.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="job-", dir=root))
    except OSError as error:
        raise InputError(
            f"Cannot make a folder in {root}: {error.strerror}. "
            "Name one that the nodes share in cluster.options.shared_temp_directory."
        ) from None


@contextmanager
def private_folder(settings: Cluster) -> Iterator[Path]:
    folder = new_private_folder(settings)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
