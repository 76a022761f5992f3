"""The command line: it parses arguments and prints. The work is imported only once it is needed."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dkselect.console import Console
from dkselect.errors import InputError
from dkselect.redaction import shown_url
from dkselect.version import __version__

if TYPE_CHECKING:
    from dkselect.config import Config
    from dkselect.selection import Selection

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_DATA_HELP = "A Zarr store, or a .parquet, .csv, .tsv or .npy file; a path or a URL."
Data = Annotated[str | None, typer.Argument(metavar="[DATA]", help=_DATA_HELP)]
GivenData = Annotated[str, typer.Argument(metavar="DATA", help=_DATA_HELP)]
File = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="YAML settings; flags beat them."),
]
Range = Annotated[
    str | None, typer.Option("--k", metavar="RANGE", help="2..20, 10..200..10 or 3,5,8 [2..10].")
]
Out = Annotated[str | None, typer.Option("--out", metavar="DIR", help="For the results [results].")]
Seed = Annotated[int | None, typer.Option("--seed", metavar="N", help="Seeds every draw [0].")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what dkselect wrote there.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any setting, such as data.scale=standard."),
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"dkselect {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """How many clusters? k-means for a range of k, scored exactly, on data of any size."""


@contextmanager
def _command() -> Iterator[Console]:
    console = Console()
    with console.exit_status():
        yield console


def _configure(
    console: Console,
    file: Path | None,
    pairs: list[str] | None,
    flags: dict[str, Any],
    only: Any = (),
) -> "Config":
    """`only` lists the sections that a command has a use for, if not all."""
    from dkselect.config_file import load_config, parse_assignments

    settings = parse_assignments(pairs or [])
    for key in settings:
        if only and not key.lower().startswith(only):
            raise InputError(f"This command has no use for {key}. Set only {', '.join(only)}.")
    config = load_config(file, settings | {k: v for k, v in flags.items() if v is not None})
    console.secrets = config.secrets
    return config


def _flags(data: str | None, k: str | None, out: str | None, seed: int | None) -> dict[str, Any]:
    return {"data.path": data, "k": k, "output.path": out, "seed": seed}


def _show(console: Console, selection: "Selection", config: "Config") -> None:
    print(selection)
    print(f"\nResults and report.html: {shown_url(config.output.path)}", flush=True)
    for warning in selection.warnings:
        console.say(f"Warning: {warning}")


@app.command()
def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the example and its results.")
    ] = Path("dkselect-demo"),
) -> None:
    """Write an example Zarr array, and choose k for it."""
    with _command() as console:
        with console.progress():
            from dkselect.demo import N_CLUSTERS, prepare_demo
            from dkselect.job import run_config

            config = prepare_demo(out)
            selection = run_config(config, overwrite=True)
        print(f"{config.data.path} was drawn from {N_CLUSTERS} clusters.")
        _show(console, selection, config)


@app.command()
def run(
    data: Data = None,
    file: File = None,
    k: Range = None,
    out: Out = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    pairs: Set = None,
) -> None:
    """Fit and score every k, and write the results."""
    with _command() as console:
        config = _configure(console, file, pairs, _flags(data, k, out, seed))
        with console.progress():
            from dkselect.job import run_config

            selection = run_config(config, overwrite)
        _show(console, selection, config)


@app.command()
def plan(
    data: Data = None,
    file: File = None,
    k: Range = None,
    out: Out = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    pairs: Set = None,
) -> None:
    """Show a run's blocks, memory and job scripts; fit nothing."""
    with _command() as console:
        config = _configure(console, file, pairs, _flags(data, k, out, seed))
        from dkselect.planning import describe_plan

        print(describe_plan(config, overwrite))


@app.command()
def submit(
    data: Data = None,
    file: File = None,
    k: Range = None,
    out: Out = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    pairs: Set = None,
) -> None:
    """Queue the whole run as a batch job, and return."""
    with _command() as console:
        config = _configure(console, file, pairs, _flags(data, k, out, seed))
        from dkselect import planning

        job_id, log = planning.submit(config, overwrite)
        print(f"Submitted job {job_id}\nLog: {log}\nResults: {shown_url(config.output.path)}")


@app.command(hidden=True)
def driver(folder: Path, overwrite: Overwrite = False) -> None:
    """What the job that `submit` queues runs."""
    with _command() as console:
        from dkselect.planning import run_submitted, submitted_config

        config = submitted_config(folder)
        console.secrets = config.secrets
        with console.progress():
            selection = run_submitted(folder, config, overwrite)
        _show(console, selection, config)


@app.command()
def predict(
    results: Annotated[
        str, typer.Argument(metavar="RESULTS", help="The folder of a finished run.")
    ],
    data: GivenData,
    out: Annotated[str, typer.Option(metavar="PATH", help="A .zarr, or for a table a .parquet.")],
    k: Annotated[
        str, typer.Option("--k", metavar="K", help="A number, or a criterion's name.")
    ] = "recommended",
    overwrite: Overwrite = False,
    pairs: Set = None,
) -> None:
    """Label new data with a saved model."""
    with _command() as console:
        only = ("data", "cluster", "output.storage_options")
        config = _configure(console, None, pairs, {"data.path": data, "output.path": out}, only)
        with console.progress():
            from dkselect import job

            used = job.predict(results, int(k) if k.isdigit() else k, config, overwrite)
        print(f"Labels for k = {used}: {shown_url(config.output.path)}")


@app.command()
def score(
    data: GivenData,
    labels: Annotated[str, typer.Option(metavar="PATH", help="A file with a label for each row.")],
    pairs: Set = None,
) -> None:
    """Score labels that were made elsewhere, as JSON."""
    with _command() as console:
        only = ("data", "cluster", "criteria", "seed")
        config = _configure(console, None, pairs, {"data.path": data}, only)
        with console.progress():
            from dkselect import job

            scores = job.score(labels, config)
        # JSON has no infinity, but both Python and JavaScript read this word as a number.
        print(
            json.dumps({k: "Infinity" if v == math.inf else v for k, v in scores.items()}, indent=2)
        )


def main() -> None:
    app(prog_name="dkselect")
