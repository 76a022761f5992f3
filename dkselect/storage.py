"""Files on a disk or behind an fsspec URL."""

import hashlib
import logging
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import fsspec

from dkselect.errors import InputError, RunError, require
from dkselect.redaction import shown_url

log = logging.getLogger(__name__)

T = TypeVar("T")

_PAUSES = (0.5, 2.0, 6.0)  # seconds before each further try of a remote request
_LASTING = (InputError, FileNotFoundError, PermissionError)
_CHANGE_MARKS = ("size", "mtime", "created", "ETag", "etag", "LastModified", "generation")


def absolute(path: str, base: str | os.PathLike[str] = ".") -> str:
    """A URL as it is; a local path as workers with another working folder can use it."""
    path = path.removeprefix("file://")
    if "://" in path:
        return path.rstrip("/")
    return os.path.abspath(os.path.join(base, os.path.expanduser(path)))


@dataclass(frozen=True)
class Location:
    """An absolute path or a URL, with the options that open it. Its text shows no secret."""

    url: str
    options: dict[str, Any] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return shown_url(self.url)

    def __truediv__(self, name: str) -> "Location":
        return replace(self, url=f"{self.url}/{name}") if name else self

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return replace(self, url=self.url.rpartition("/")[0] or "/")

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def fs(self) -> Any:
        if self.is_local:
            return fsspec.filesystem("file", auto_mkdir=True)
        if self.url.startswith("s3://"):
            require("s3fs", "s3", str(self))
        try:
            # A cached listing would hide what another process has written since.
            return fsspec.url_to_fs(self.url, **{"use_listings_cache": False, **self.options})[0]
        except (ImportError, TypeError, ValueError) as error:
            raise InputError(f"Cannot open {self}: {error}. Check the URL.") from None

    @property
    def path(self) -> str:
        """The path that `fs` knows."""
        return self.url if self.is_local else fsspec.core.strip_protocol(self.url)

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this location or lies inside it."""
        mine, theirs = (os.path.realpath(x.url) if x.is_local else x.url for x in (self, other))
        return f"{theirs}/".startswith(f"{mine.rstrip('/')}/")

    def check_writable(self) -> None:
        """fsspec would take these characters for a pattern when it copies or deletes objects."""
        if not self.is_local and set(self.url) & set("*?["):
            raise InputError(f"Cannot write to {self}. Choose a name without *, ? or [.")

    def retry(self, request: Callable[[], T]) -> T:
        """Make a request, again after a pause if a remote store's fault may pass."""
        for pause in () if self.is_local else _PAUSES:
            try:
                return request()
            except _LASTING:
                raise
            except Exception as error:  # Each store's client has exceptions of its own.
                log.info("%s: %s; trying again", self, type(error).__name__)
                time.sleep(pause)
        return request()

    def _request(self, request: Callable[[], T]) -> T:
        try:
            return self.retry(request)
        except (OSError, InputError):
            raise
        except Exception as error:  # Each store's client has exceptions of its own.
            raise RunError(f"Cannot reach {self}: {error}. Check the storage options.") from None

    def exists(self) -> bool:
        return self._request(lambda: self.fs.exists(self.path))

    def read(self) -> bytes:
        return self._request(lambda: self.fs.cat_file(self.path))

    def write(self, content: bytes) -> None:
        self._request(lambda: self.fs.pipe_file(self.path, content))

    def move(self, target: "Location") -> None:
        """Move a file or folder. A file replaces the target in one step."""
        if self.is_local:
            os.replace(self.url, target.url)
        else:
            self._request(lambda: self.fs.copy(self.path, target.path, recursive=self._is_folder()))
            self.remove()

    def make_private_folder(self) -> None:
        """Unless there is one; object stores have neither folders nor owners."""
        if self.is_local:
            os.makedirs(self.url, 0o700, exist_ok=True)

    def remove(self) -> None:
        if self.exists():
            self._request(lambda: self.fs.rm(self.path, recursive=True))

    def files(self) -> dict[str, dict[str, Any]]:
        """Every file at or below this location, by path, with the store's details."""
        return self._request(lambda: self.fs.find(self.path, detail=True))

    def _is_folder(self) -> bool:
        return self.fs.isdir(self.path)


@contextmanager
def temporary_folder(within: Location | None = None) -> Iterator[Location]:
    """A place for a folder, by default on this machine, that is gone afterwards."""
    folder = (within or Location(tempfile.gettempdir())) / f".dkselect-{uuid.uuid4().hex}"
    try:
        yield folder
    finally:
        folder.remove()


def fingerprint(locations: Iterable[Location]) -> str:
    """A digest that changes when any file below the locations is rewritten."""
    digest = hashlib.sha256()
    for location in locations:
        for path, details in sorted(location.files().items()):
            digest.update(repr([path, *map(details.get, _CHANGE_MARKS)]).encode())
    return digest.hexdigest()
