"""The errors that a user can cause or cure. The command line shows them without a traceback."""

import difflib
import importlib.util
from collections.abc import Iterable


class InputError(ValueError):
    """Bad configuration or data. The message gives the place, the value and the remedy."""


class RunError(RuntimeError):
    """The input is sound, but the cluster or a disk let the run down."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """The sentence that follows an unknown name: the closest known one, or else all of them."""
    names = {str(name).lower(): str(name) for name in known}
    close = difflib.get_close_matches(str(wrong).lower(), names, n=1)
    return f"Did you mean {names[close[0]]}?" if close else f"Known: {listing(names.values())}."


def require(module: str, extra: str, purpose: str) -> None:
    """Stop with the install command if an optional dependency is missing."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"{purpose} needs the extra 'dkselect[{extra}]'. "
            f"In a clone of dkselect, run: pip install '.[{extra}]'"
        )
