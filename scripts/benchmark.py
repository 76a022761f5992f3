"""Time dkselect beside its peers. Needs the extra `bench` and Debian's dataset-fashion-mnist.

    python scripts/benchmark.py --quick            # about two minutes
    python scripts/benchmark.py sweep interfaces   # some suites; all take about 50 minutes

Run nothing else meanwhile. Each suite prints Markdown, as docs/benchmarks.md has it.
"""

import argparse
import os
import tempfile
from pathlib import Path

from bench import criteria, formats, interfaces, scaling, sweep
from bench.workloads import WORKLOADS

SUITES = {"interfaces": interfaces, "formats": formats, "criteria": criteria, "scaling": scaling}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", help=f"of: sweep, {', '.join(SUITES)}")
    parser.add_argument("--quick", action="store_true", help="the sweep, on the smaller workloads")
    parser.add_argument(
        "--only", nargs="+", choices=WORKLOADS, help="the sweep, on these workloads"
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - {"sweep", *SUITES}:
        parser.error(f"no such suite: {', '.join(unknown)}")
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow the peers' BLAS.
        os.environ.pop(name, None)
    chosen = options.only or [x for x in WORKLOADS if WORKLOADS[x].is_quick or not options.quick]
    default = ["sweep"] if options.quick or options.only else ["sweep", *SUITES]
    for suite in options.suites or default:
        print(f"\n## {suite}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if suite == "sweep":
                sweep.run(Path(folder), chosen)
            else:
                SUITES[suite].run(Path(folder))


if __name__ == "__main__":
    main()
