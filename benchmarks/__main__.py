"""Time tabonnx beside its peers, check the answers, and print the ratios."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import warnings

# One thread each. The libraries read these when they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

from benchmarks import workloads
from benchmarks.harness import WORKLOADS, Result


def figure(amount: float, unit: str) -> str:
    if unit != "s":
        return f"{amount:,.0f} {unit}"
    scale, prefix = (1, "") if amount >= 1 else (1e3, "m") if amount >= 1e-3 else (1e6, "µ")
    return f"{amount * scale:.3g} {prefix}s"


def row(result: Result) -> str:
    peers = sorted(result.peers.items(), key=lambda peer: peer[1])
    cells = [
        result.name,
        figure(result.ours, result.unit),
        "; ".join([", ".join(f"{n} {figure(t, result.unit)}" for n, t in peers), *result.notes]),
        f"{result.ratio:.2f}",
        f"{result.target:g}" + ("" if result.ratio >= result.target else ", missed"),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="run the workloads whose name contains any")
    parser.add_argument("--list", action="store_true", help="only print the workloads' names")
    arguments = parser.parse_args()
    for module in pkgutil.iter_modules(workloads.__path__):
        importlib.import_module(f"{workloads.__name__}.{module.name}")
    chosen = [name for name in WORKLOADS if any(p in name for p in arguments.patterns or [""])]
    if arguments.list:
        print("\n".join(chosen))
        return
    warnings.simplefilter("ignore")
    print("| Workload | tabonnx | Peers | Ratio | Target |\n|---|---|---|---|---|")
    for name in chosen:
        for result in WORKLOADS[name]():
            print(row(result), flush=True)


main()
