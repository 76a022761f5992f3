"""One validated model for YAML files, flags and keywords."""

import itertools
import operator
import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, get_args

from dask.utils import parse_bytes
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from dkselect.errors import InputError, listing, suggestion
from dkselect.redaction import HIDDEN, public_options, scrub_shell, secret_values, shown_url

MAX_K = 10_000

CriterionName = Literal[
    "davies_bouldin", "calinski_harabasz", "elbow", "silhouette", "gap", "davies_bouldin_pairwise"
]
BatchKind = Literal["slurm", "pbs", "sge", "lsf", "htcondor"]
CRITERION_NAMES: tuple[CriterionName, ...] = get_args(CriterionName)
DEFAULT_CRITERIA = CRITERION_NAMES[:3]


def plain_word(value: Any) -> Any:
    """A key or a choice as the model spells it, whatever its case and separators."""
    return re.sub(r"[-\s]+", "_", value.strip().lower()) if isinstance(value, str) else value


def parse_k(value: Any) -> tuple[int, ...]:
    """The values of k that ``2..20``, ``10..200..10``, ``2, 3, 5`` or a sequence stands for."""
    if isinstance(value, str):
        text = re.sub(r"\s", "", value)
        if span := re.fullmatch(r"(-?\d+)\.\.(-?\d+)(?:\.\.([1-9]\d*))?", text):
            value = range(int(span[1]), int(span[2]) + 1, int(span[3] or 1))
        elif re.fullmatch(r"\[\d+\]|\[?\d+(,\d+)+,?\]?", text):
            value = [int(k) for k in re.findall(r"\d+", text)]
    if str(value).strip().isdigit():
        raise ValueError(f"a bare number is ambiguous. Write 2..{value} for a range, or [{value}]")
    try:
        if isinstance(value, range) and value:
            _check_ends(*sorted((value[0], value[-1])))
        ks = sorted({operator.index(k) for k in value})
    except TypeError:
        raise ValueError("write a range such as 2..20 or 10..200..10, or a list") from None
    if not ks:
        raise ValueError("there is no k in it. Put the smaller end first, as in 2..20")
    _check_ends(ks[0], ks[-1])
    return tuple(ks)


def _check_ends(least: int, most: int) -> None:
    if least < 2:
        raise ValueError("the indices compare clusters, so they need two. Start at 2")
    if most > MAX_K:
        raise ValueError(f"the limit is {MAX_K:,}. End the range there or below")


def format_k(ks: tuple[int, ...]) -> str | list[int]:
    """The shortest form that `parse_k` reads back."""
    steps = {b - a for a, b in itertools.pairwise(ks)}
    if len(steps) != 1:
        return list(ks)
    return f"{ks[0]}..{ks[-1]}" + ("" if steps == {1} else f"..{steps.pop()}")


def _parse_criteria(value: Any) -> Any:
    names = [plain_word(name) for name in _as_list(value)]
    if isinstance(value, str):
        names = [plain_word(name) for name in value.split(",")]
    return CRITERION_NAMES if "all" in names else tuple(dict.fromkeys(map(str, names)))


def _parse_memory(value: Any) -> int | None:
    if value is None:
        return None
    try:
        # A batch system's "16G" means binary units, and Dask would read it as decimal ones.
        size = parse_bytes(re.sub(r"(?i)(?<=[\d\s][kmgt])$", "iB", str(value).strip()))
    except ValueError:
        size = 0
    if size < 10**5:
        raise ValueError("give a size with its unit, such as 4GB or 512MiB")
    return size


def _parse_labels(value: Any) -> Any:
    value = "none" if value is None or value is False else plain_word(value)
    known = ("none", "recommended", *CRITERION_NAMES)
    if value in known or str(value).isdigit():
        return value if value in known else int(value)
    raise ValueError(f"give a k or a name. {suggestion(value, known)}")


def _as_list(value: Any) -> Any:
    if value is None:
        return None
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return [x.item() if hasattr(x, "item") else x for x in (value if several else [value])]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, os.PathLike) or type(value) is int else value


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a whole number")
    return value


_WORD = BeforeValidator(plain_word)
_NUMBER = BeforeValidator(_not_a_switch)
Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Memory = Annotated[int | None, BeforeValidator(_parse_memory)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise _UnknownKey(key, cls)
        return {key: value for key, value in given.items() if value is not None}


class _UnknownKey(ValueError):
    def __init__(self, key: object, section: type[Section]) -> None:
        self.key, self.section = key, section


class Data(Section):
    path: Text | None = None
    array: Annotated[list[Text] | None, BeforeValidator(_as_list)] = None
    absent_chunks: Annotated[Literal["error", "fill"], _WORD] = "error"
    storage_options: dict[str, Any] = Field(default={}, repr=False)
    features: Annotated[list[int | str] | None, BeforeValidator(_as_list)] = None
    id: Text | None = None
    weights: Text | None = None
    missing: Annotated[Literal["drop", "error"] | None, _WORD] = None
    scale: Annotated[Literal["none", "standard", "unit_norm"] | None, _WORD] = None


class Fit(Section):
    method: Annotated[Literal["fused", "dask_ml"], _WORD] = "fused"


class Tls(Section):
    ca: Text
    cert: Text
    key: Text | None = None


class Driver(Section):
    cores: Annotated[int | None, _NUMBER, Field(ge=1)] = None
    memory: Memory = None
    options: dict[str, Any] = {}


class Cluster(Section):
    kind: Annotated[Literal["threads", "local", "scheduler", BatchKind], _WORD] = "threads"
    address: Text | None = None
    scheduler_file: Text | None = None
    tls: Tls | None = None
    workers: Annotated[int | None, _NUMBER, Field(ge=0)] = None
    memory: Memory = None
    cores: Annotated[int | None, _NUMBER, Field(ge=1)] = None
    options: dict[str, Any] = {}
    driver: Driver = Field(default_factory=Driver)

    @property
    def is_batch(self) -> bool:
        return self.kind in get_args(BatchKind)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> "Cluster":
        used = {"workers", "memory"}
        if self.kind == "scheduler":
            used = {"address", "scheduler_file", "tls", "memory"}
            if (self.address is None) == (self.scheduler_file is None):
                raise ValueError("kind scheduler needs one of address and scheduler_file")
        elif self.is_batch:
            used |= {"cores", "options", "driver"}
            if absent := [x for x in ("workers", "cores", "memory") if getattr(self, x) is None]:
                raise ValueError(
                    f"kind {self.kind} needs {listing(f'cluster.{x}' for x in absent)}"
                )
        elif self.workers == 0:
            raise ValueError(f"kind {self.kind} needs cluster.workers of at least 1, not 0")
        given = {key for key, value in self.model_dump().items() if value not in (None, {})}
        if self.driver == Driver():
            given.discard("driver")
        if unused := sorted(given - used - {"kind"}):
            names = listing(f"cluster.{key}" for key in unused)
            raise ValueError(f"kind {self.kind} has no use for {names}. Remove it, or change kind")
        return self


class Output(Section):
    path: Text = "results"
    storage_options: dict[str, Any] = Field(default={}, repr=False)
    labels: Annotated[int | str, BeforeValidator(_parse_labels)] = "none"


class Config(Section):
    """Every setting of a run; docs/configuration.md describes them."""

    data: Data = Field(default_factory=Data)
    k: Annotated[tuple[int, ...], BeforeValidator(parse_k)] = tuple(range(2, 11))
    seed: Annotated[int, _NUMBER, Field(ge=0)] = 0
    criteria: Annotated[
        tuple[CriterionName, ...], BeforeValidator(_parse_criteria), Field(min_length=1)
    ] = DEFAULT_CRITERIA
    fit: Fit = Field(default_factory=Fit)
    cluster: Cluster = Field(default_factory=Cluster)
    output: Output = Field(default_factory=Output)

    @model_validator(mode="after")
    def _labels_will_exist(self) -> "Config":
        labels = self.output.labels
        if labels not in ("none", "recommended", 1, *self.k, *self.criteria):
            among = f"k = {format_k(self.k)}" if isinstance(labels, int) else "the criteria"
            raise ValueError(f"output.labels is {labels}, which is not among {among}. Add it there")
        return self

    @property
    def secrets(self) -> tuple[str, ...]:
        options = {"data": self.data.storage_options, "output": self.output.storage_options}
        return tuple(secret_values(options))

    def public(self) -> dict[str, Any]:
        """The settings as the results record them: no secrets, and no place to write to."""
        left_out = {"data": {"storage_options"}, "output": {"path", "storage_options"}}
        settings = self.model_dump(mode="json", exclude=left_out)
        data = settings["data"]
        data["path"] = data["path"] and shown_url(data["path"])
        data["storage_options"] = public_options(self.data.storage_options)
        settings["k"] = format_k(self.k)
        settings["cluster"] = _scrubbed(self.cluster.model_dump(mode="json", exclude_defaults=True))
        settings["cluster"]["kind"] = self.cluster.kind
        return settings


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [each for each in map(_scrubbed, value) if HIDDEN not in str(each)]
    return scrub_shell(value) if isinstance(value, str) else value


def validate(settings: Mapping[str, Any], origin: str = "") -> Config:
    """Check `settings`; `origin` is the file to name in a message."""
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        message = _explain(error.errors()[0])
        raise InputError(f"{origin}: {message}" if origin else message) from None


def _explain(fault: Any) -> str:
    place = [part for part in fault["loc"] if isinstance(part, str)]
    context, value = fault.get("ctx", {}), fault["input"]
    cause = context.get("error")
    if isinstance(cause, _UnknownKey):
        hint = suggestion(cause.key, cause.section.model_fields)
        if elsewhere := [key for key in _dotted_keys(Config) if key.endswith(f".{cause.key}")]:
            hint = f"Did you mean {' or '.join(elsewhere)}?"
        elif cause.key in Config.model_fields:
            hint = f"Did you mean {cause.key}, without indentation?"
        return f"{'.'.join([*place, str(cause.key)])} is not a setting. {hint}"
    key = ".".join(place)
    if fault["type"] == "missing":
        return f"{key} is missing. Add it."
    if fault["type"] == "literal_error":
        known = re.findall(r"'(\w+)'", context["expected"])
        return f"{key} cannot be {value!r}. {suggestion(value, known)}"
    remedy = str(cause or fault["msg"][0].lower() + fault["msg"][1:])
    if fault["type"] == "model_type":
        example = next(each for each in _dotted_keys(Config) if each.startswith(f"{key}."))
        remedy = f"it is a section, with keys below it such as {example}"
    if (isinstance(value, Mapping) and cause) or "storage_options" in key:
        return f"{key}: {remedy}." if key else f"{remedy}."
    return f"{key} is {shown_url(repr(value))[:80]}: {remedy}."


def _dotted_keys(section: type[Section]) -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        inner = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)]
        keys += [f"{name}.{key}" for key in _dotted_keys(inner[0])] if inner else [name]
    return keys
