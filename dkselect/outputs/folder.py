"""The results folder: one run at a time, and earlier results whole until new ones are complete.

A run works inside `WORK`, and moves its files up only at the end. `SUMMARY` lists the files that
are dkselect's to replace; it goes first and comes last, and so marks a finished run.
"""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from dkselect.errors import InputError, RunError, listing
from dkselect.storage import Location

WORK = ".dkselect"
SUMMARY = "selection.json"


class Folder:
    def __init__(self, location: Location, overwrite: bool) -> None:
        self.location, self.overwrite = location, overwrite
        self._work, self._token = location / WORK, uuid.uuid4().hex
        self._ledger = self._work / "replacing.json"  # our files, while there is no summary
        self.checkpoint = self._work / "checkpoint.npz"
        self.scratch = self._work / "runs" / self._token
        self.staging = self.scratch / "new"

    def check(self, names: Iterable[str], inputs: Iterable[Location] = ()) -> None:
        """Refuse to write `names` if that would harm an input, finished results or other files."""
        self.location.check_writable()
        folder, ours = self.location, self._ours()
        if folder.is_local and os.path.isfile(folder.url):
            raise InputError(f"{folder} is a file. Give a folder for the results with --out.")
        for source in inputs:
            if source.holds(folder) or any((folder / x).holds(source) for x in (*names, *ours)):
                raise InputError(f"Results in {folder} would alter {source}. Choose another --out.")
        if others := [x for x in names if x not in ours and (folder / x).exists()]:
            raise InputError(
                f"{folder} has {listing(others)}, which dkselect did not write and will not "
                "replace. Move that away, or choose another --out."
            )
        if not self.overwrite and (folder / SUMMARY).exists():
            raise InputError(
                f"{folder} holds finished results. "
                "Replace them with --overwrite, or choose another --out."
            )

    def _ours(self) -> set[str]:
        names = set()
        for record in (self.location / SUMMARY, self._ledger):
            with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
                names |= {
                    x for x in json.loads(record.read())["files"] if x.strip(".") and "/" not in x
                }
        return names

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder. On leaving, only results stay; or after a failure, the checkpoint."""
        with ExitStack() as stack:
            try:
                if self.location.is_local:
                    self._lock(stack)
                # An object store has no locks. There a later run takes over, and the earlier stops.
                (self._work / "owner").write(self._token.encode())
            except (
                PermissionError,
                FileNotFoundError,
                NotADirectoryError,
                FileExistsError,
            ) as error:
                raise InputError(
                    f"Cannot write to {self.location}: {error.strerror or error}. "
                    "Choose another --out."
                ) from None
            stack.callback(self._tidy)
            self.scratch.parent.remove()  # what killed runs left
            yield

    def _lock(self, stack: ExitStack) -> None:
        if not os.path.exists(self.location.url):
            stack.callback(_remove_if_empty, self.location.url)
        os.makedirs(self._work.url, exist_ok=True)
        stack.callback(_remove_if_empty, self._work.url)
        try:
            stack.enter_context(FileLock((self._work / "lock").url, blocking=False))
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.location}. Wait for it, or choose another --out."
            ) from None
        stack.callback((self._work / "lock").remove)

    def _is_ours(self) -> bool:
        with suppress(FileNotFoundError):
            return (self._work / "owner").read() == self._token.encode()
        return False

    def _check_owner(self) -> None:
        if not self._is_ours():
            raise RunError(f"Another run has taken over {self.location}, so this one stops.")

    def _tidy(self) -> None:
        with suppress(OSError):  # The error that ended the run says more.
            self.scratch.remove()
            if self._is_ours():
                self.scratch.parent.remove()
                (self._work / "owner").remove()

    def _replace(self, target: Location, content: bytes) -> None:
        self._check_owner()
        if target.is_local:
            (self.scratch / target.name).write(content)
            (self.scratch / target.name).move(target)
        else:  # An object appears whole or not at all.
            target.write(content)

    def save_checkpoint(self, content: bytes) -> None:
        self._replace(self.checkpoint, content)

    def publish(self, names: list[str]) -> None:
        """Move the files from `staging` into place. `SUMMARY` must be the last of them."""
        self._check_owner()
        self.check(names)
        old = sorted(self._ours(), key=lambda name: name != SUMMARY)
        self._replace(self._ledger, json.dumps({"files": old + names}).encode())
        for name in old:
            (self.location / name).remove()
        for name in names:
            (self.staging / name).move(self.location / name)
        self._ledger.remove()
        self.checkpoint.remove()


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)
