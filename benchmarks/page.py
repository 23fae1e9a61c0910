"""Writes the table and the chart of docs/performance.md: `python -m benchmarks.page RESULTS`.

RESULTS is a file that holds what `python -m benchmarks` printed. Its rows replace those of the
same name, and the other rows stay.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
_TABLE = re.compile(r"(?m)(^\| Workload \| tabonnx .*\n(?:\|.*\n)*)")
_CHARTED = re.compile(
    r"\(flights\)$|^TF-IDF.*words of|^Parquet.*rows$|^Saved file.*forest|"
    r"^Small batches, .*(GBM|Boost),"
)


def main(results: Path) -> None:
    page = DOCS / "performance.md"
    before, table, after = _TABLE.split(page.read_text())
    given = (x for x in f"{table}{results.read_text()}".splitlines() if x.startswith("|"))
    lines = list({re.split(r", worst at|\|", line)[1]: line for line in given}.values())
    page.write_text(before + "\n".join(lines) + "\n" + after)

    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]
    names, ratios = zip(*((row[0], float(row[3])) for row in rows if _CHARTED.search(row[0])))
    figure = Figure(figsize=(9, 0.27 * len(names) + 1), layout="constrained")
    ax = figure.subplots()
    labels = [name.removesuffix(" (flights)") for name in names]
    bars = ax.barh(labels, [ratio - 1 for ratio in ratios], left=1)
    ax.bar_label(bars, [f"{ratio:.1f}" for ratio in ratios], padding=3)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="times as fast as the fastest peer", xlim=(0.25, 2 * max(ratios)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(y=0.01)
    ax.invert_yaxis()
    figure.savefig(DOCS / "performance.png", dpi=100)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
