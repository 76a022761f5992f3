"""What the further criteria and the report cost."""

from pathlib import Path

from bench.timing import header, in_fresh_process, once, row, seconds
from bench.workloads import overlapping

KS = range(2, 21)


def _measure() -> None:
    import sklearn.metrics

    from dkselect import select_k

    rows = overlapping()
    header("task", "s", "against", "s", "ratio")
    every, default = (seconds(lambda x=x: select_k(rows, KS, criteria=x)) for x in ("all", None))
    row("`criteria: all`, 1,000,000 × 32", every, "the default run", default, every / default)

    few = rows[:20_000]
    selection = select_k(few, KS)
    ours = seconds(lambda: select_k(few, KS, criteria="silhouette"))
    labellings = [selection.predict(few, k) for k in KS]
    theirs, _ = once(lambda: [sklearn.metrics.silhouette_score(few, x) for x in labellings])
    name = "19 fits and their exact silhouettes, 20,000 × 32"
    row(name, ours, "scikit-learn's 19 silhouettes", theirs, f"1/{theirs / ours:.0f}")


def _report() -> None:
    from dkselect import select_k
    from dkselect.outputs.curves import render_curves
    from dkselect.outputs.report import render_report

    selection = select_k(overlapping(), KS)
    elapsed, _ = once(lambda: (render_report(selection, x := render_curves(selection)), x.png()))
    print(f"\nThe report and curves.png take {elapsed:.2f} s, imports included.")


def run(folder: Path) -> None:
    in_fresh_process(_measure)
    in_fresh_process(_report)
