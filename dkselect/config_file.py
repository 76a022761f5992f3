"""Settings as people type them: a YAML file, and ``KEY=VALUE`` pairs that beat it."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from dkselect.config import Config, Data, plain_word, validate
from dkselect.errors import InputError
from dkselect.storage import absolute

_PATHS = (
    "data.path",
    "output.path",
    "cluster.scheduler_file",
    "cluster.tls.ca",
    "cluster.tls.cert",
    "cluster.tls.key",
)
_VERBATIM = "storage_options"  # Its keys belong to fsspec, and their case may matter.


class _Loader(yaml.SafeLoader):
    """YAML without the traps of version 1.1: 1:30:00 and `no` are text, and 010 is ten."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if (word := plain_word(str(key.value))) in seen:
                problem = f"{key.value} is given twice; keep one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(word)
        return super().construct_mapping(node, deep)

    def _integer(self, node: Any) -> int | str:
        return int(node.value) if re.fullmatch(r"[-+]?[\d_]+", node.value) else node.value

    def _switch(self, node: Any) -> bool | str:
        return {"true": True, "false": False}.get(node.value.lower(), node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader._integer)
_Loader.add_constructor("tag:yaml.org,2002:bool", _Loader._switch)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _parse(text: bytes | str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(
            f"{origin}{place}: {error.problem}. "
            "Write 'key: value', indent with spaces, and quote values with : or # in them."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{origin} is not text in UTF-8. Save it in that encoding.") from None


def _flatten(settings: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key, so that `data: {path: x}` and `data.path: x` are one."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        before, verbatim, after = f"{prefix}{name}".partition(_VERBATIM)
        key = plain_word(before) + verbatim + after
        # An option's own keys, such as HTCondor's directives, are not ours to respell.
        is_section = isinstance(value, Mapping) and value and not re.search(r"options\.", key)
        flat |= _flatten(value, f"{key}.") if is_section else {key: value}
    return flat


def _anchored(flat: dict[str, Any], base: Path) -> dict[str, Any]:
    """The settings with their paths made absolute."""
    paths = {key: flat[key] for key in _PATHS if isinstance(flat.get(key), str | int | os.PathLike)}
    weights = flat.get("data.weights")  # a column, an array of the same group, or a path
    if isinstance(weights, str) and re.search(r"(?i)\.(zarr|npy|zip)(/|$)|^[.~]*/", weights):
        paths["data.weights"] = weights
    return flat | {key: absolute(str(path), base) for key, path in paths.items() if path != ""}


def _nest(flat: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        place = nested
        for section in sections:
            inner = place.get(section)
            place[section] = dict(inner) if isinstance(inner, Mapping) else {}
            place = place[section]
        place[name] = value
    return nested


def parse_assignments(pairs: Iterable[str]) -> dict[str, Any]:
    """The settings in ``KEY=VALUE`` pairs, whose values are YAML."""
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set {key} has no value. Write --set KEY=VALUE, as in seed=1.")
        settings[key.strip()] = _parse(value, f"--set {key}")
    return settings


def load_config(
    file: str | os.PathLike[str] | None, overrides: Mapping[str, Any] | None = None
) -> Config:
    """Read and check a configuration.

    Relative paths are relative to the file that has them, and in `overrides` to the working folder.
    """
    flat = _anchored({"output.path": "results"}, Path())
    if file is not None:
        try:
            settings = _parse(Path(file).expanduser().read_bytes(), str(file))
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
        if not isinstance(settings, Mapping | None):
            raise InputError(f"{file} holds no settings. Write lines such as 'k: 2..20'.")
        given = {key: value for key, value in _flatten(settings or {}).items() if value is not None}
        flat |= _anchored(given, Path(file).expanduser().parent)
    flat |= _anchored(_flatten(overrides or {}), Path())
    return validate(_nest(flat), str(file or ""))


def data_settings(keywords: Mapping[str, Any]) -> Data:
    """The `data` section from a function's keywords."""
    return load_config(None, {"data": keywords}).data
