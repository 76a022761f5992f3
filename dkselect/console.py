"""How the command line shows progress and errors. All of it goes to standard error."""

import logging
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dkselect.errors import InputError, RunError
from dkselect.redaction import scrub

_CLEAR_FAULTS = (RunError, OSError, MemoryError)


class Console(logging.Handler):
    """In a terminal, a spinner with the current stage; anywhere else, a line for each stage."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.secrets: tuple[str, ...] = ()
        self._spinner: Any = None

    def say(self, text: str) -> None:
        print(scrub(text, self.secrets), file=sys.stderr, flush=True)

    def emit(self, record: logging.LogRecord) -> None:
        if self._spinner is None:
            self.say(f"{time.strftime('%H:%M:%S')} {record.getMessage()}")
        elif record.levelno > logging.INFO:
            self.say(record.getMessage())
        else:
            stage = scrub(record.getMessage(), self.secrets)
            self._spinner.update(self._spinner.task_ids[0], description=stage)

    @contextmanager
    def progress(self) -> Iterator[None]:
        logger = logging.getLogger("dkselect")
        with ExitStack() as stack:
            if sys.stderr.isatty():
                self._spinner = stack.enter_context(_spinner())
                self._spinner.add_task("Starting")
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO)
            logger.addHandler(self)
            stack.callback(logger.removeHandler, self)
            yield

    @contextmanager
    def exit_status(self) -> Iterator[None]:
        """Turn an exception into one message, and 2 for bad input or 1 for anything else."""
        try:
            yield
        except InputError as error:
            self.say(f"Error: {error}")
            sys.exit(2)
        except KeyboardInterrupt as error:
            self.say(f"Stopped by {str(error) or 'Ctrl-C'}. The same command resumes the run.")
            sys.exit(1)
        except _CLEAR_FAULTS as error:
            advice = "" if isinstance(error, RunError) else ". Put that right, and run again."
            self.say(f"Error: {str(error) or 'out of memory'}{advice}")
            sys.exit(1)
        except Exception:
            self.say(traceback.format_exc())
            sys.exit(1)


def _spinner() -> Any:
    from rich import console, progress

    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console.Console(stderr=True),
        transient=True,
    )
