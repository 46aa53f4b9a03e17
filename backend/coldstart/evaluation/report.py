"""A benchmark's results as Markdown and CSV."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from coldstart.evaluation.benchmark import Benchmark
from coldstart.evaluation.metrics import TITLES
from coldstart.evaluation.simulation import Result
from coldstart.spreadsheet import as_csv, write_text

LIVE = "Live timeline"
Summary = dict[tuple[str, int], dict[str, tuple[float, float]]]


def summarise(results: Iterable[Result]) -> Summary:
    """The mean and standard deviation over seeds of each score, by variant and budget."""
    groups = defaultdict(list)
    for result in results:
        groups[result.variant, result.budget].append([result.scores[name] for name in TITLES])
    return {
        key: dict(zip(TITLES, zip(np.mean(rows, 0), np.std(rows, 0), strict=True), strict=True))
        for key, rows in groups.items()
    }


def write_report(benchmark: Benchmark, out: Path) -> str:
    """Write results.md, results.csv and runs.csv. Returns the main tables."""
    sections = {
        "Strategies": benchmark.strategies + benchmark.bound,
        "Heads": benchmark.heads,
        "k-means sweep": benchmark.sweep,
        LIVE: benchmark.live,
    }
    summaries = {title: summarise(results) for title, results in sections.items() if results}
    means = (
        [title, *key, *(round(value, 4) for pair in scores.values() for value in pair)]
        for title, summary in summaries.items()
        for key, scores in summary.items()
    )
    columns = [f"{name}_{part}" for name in TITLES for part in ("mean", "sd")]
    write_text(out / "results.csv", as_csv(["section", "variant", "budget", *columns], means))
    runs = (
        [title, r.variant, r.budget, r.seed, *(round(r.scores[name], 4) for name in TITLES)]
        for title, results in sections.items()
        for r in results
    )
    write_text(out / "runs.csv", as_csv(["section", "variant", "budget", "seed", *TITLES], runs))

    data = benchmark.data
    text = (
        f"# Benchmark\n\n{len(data.truth):,} images in {len(data.classes)} classes. "
        f"Mean and standard deviation over {len(benchmark.bound)} seeds, "
        f"with {benchmark.batch} labels a round.\n"
    )
    tables = {title: _table(summary) for title, summary in summaries.items()}
    if benchmark.timeline:
        tables[LIVE] += f"\n{benchmark.timeline}\n"
    write_text(out / "results.md", text + "".join(f"\n## {t}\n\n{s}" for t, s in tables.items()))
    return "\n".join(tables[title] for title in ("Strategies", LIVE) if title in tables)


def _table(summary: Summary) -> str:
    rows = [["Variant", "Labels", *TITLES.values()], ["---"] * (len(TITLES) + 2)]
    for (variant, budget), scores in sorted(summary.items(), key=lambda item: item[0][1]):
        cells = [
            f"{mean:.1f} ± {sd:.1f}" if name == "classes_found" else f"{mean:.3f} ± {sd:.3f}"
            for name, (mean, sd) in scores.items()
        ]
        rows.append([variant, str(budget), *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
