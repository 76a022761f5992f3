"""`select_k` against the peers' loops over k."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bench.contestants import PEERS, Outcome, run_dkselect, run_peer
from bench.timing import header, in_fresh_process, row
from bench.workloads import HELD_OUT, WORKLOADS

_MODULES = {"intelex": "sklearnex", "faiss": "faiss", "superkmeans": "superkmeans"}
_RATIOS = ("× scikit-learn", "× fastest peer", "× fastest fit alone")


def _describe(peer: Outcome | None, ours: Outcome) -> str:
    if peer is None:
        return "not run"
    inertia = (peer.inertia / ours.inertia).mean()
    return f"{peer.fit_seconds:.3g} + {peer.score_seconds:.3g} s, {inertia:.3f}"


def _mean_and_worst(inertias: Sequence[np.ndarray]) -> str:
    return f"{np.mean([x.mean() for x in inertias]):.4f}, {max(map(max, inertias)):.4f}"


def run(folder: Path, names: Sequence[str]) -> None:
    in_fresh_process(_compile)
    header("workload", "data, k", "s", "peak MB", *_RATIOS, "inertia: mean, worst")
    ratios, inertias, peer_rows = {}, {}, []
    for name in names:
        workload, file = WORKLOADS[name], folder / "rows.npy"
        try:
            np.save(file, workload.make())
        except FileNotFoundError:
            row(name, "not run: install dataset-fashion-mnist")
            continue
        rows, ks = np.load(file, mmap_mode="r"), workload.ks
        ours = in_fresh_process(run_dkselect, file, ks)
        peers = {
            peer: in_fresh_process(run_peer, peer, file, ks)
            for peer in workload.peers
            if importlib.util.find_spec(_MODULES.get(peer, "sklearn"))
        }
        loop = peers.get("scikit-learn")
        theirs = (
            loop.seconds if loop else None,
            min((peer.seconds for peer in peers.values()), default=None),
            min((peer.fit_seconds for peer in peers.values()), default=None),
        )
        found = {x: y / ours.seconds for x, y in zip(_RATIOS, theirs, strict=True) if y}
        if rows.size >= 10**6:
            ratios[name] = found
        if loop:
            inertias[name] = ours.inertia / loop.inertia
        row(
            name + "†" * (name in HELD_OUT),
            f"{len(rows):,} × {rows.shape[1]:,} {rows.dtype}, {ks[0]}..{ks[-1]}",
            ours.seconds,
            ours.peak_mb,
            *(found.get(column, "not run") for column in _RATIOS),
            _mean_and_worst([inertias[name]]) if loop else "not run",
        )
        memory = loop.peak_mb if loop else "not run"
        peer_rows.append((name, *(_describe(peers.get(peer), ours) for peer in PEERS), memory))
    for title, chosen in (("†", HELD_OUT), ("all", WORKLOADS)):
        columns = [[x[c] for n, x in ratios.items() if n in chosen and c in x] for c in _RATIOS]
        if all(columns):
            overall = _mean_and_worst([x for n, x in inertias.items() if n in chosen])
            row(f"**geometric mean, {title}**", "", "", "", *map(geometric_mean, columns), overall)
            row(f"**least, {title}**", "", "", "", *map(min, columns), "")
    print("\nThe peers: fit and assign + scoring, and mean inertia over dkselect's.\n")
    header("workload", *PEERS, "scikit-learn's peak MB")
    for cells in peer_rows:
        row(*cells)


def _compile() -> None:
    """So that the compiler's memory is not counted as a sweep's."""
    from dkselect import select_k

    for dtype in ("f4", "f8"):
        select_k(np.random.default_rng(0).random((5000, 100)).astype(dtype), [2, 3, 10, 11])
