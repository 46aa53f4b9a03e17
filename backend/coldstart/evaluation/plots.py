"""A benchmark's figures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coldstart.evaluation.benchmark import Benchmark
from coldstart.evaluation.report import summarise
from coldstart.evaluation.simulation import Result
from coldstart.geometry.space import Space

CYCLE = 10
MOST_CLASSES_NAMED = 20


def write_plots(benchmark: Benchmark, out: Path) -> None:
    with _figure(out / "learning-curves.png", "Strategies", "Labels", "Macro-F1") as axes:
        bound = np.mean([result.scores["macro_f1"] for result in benchmark.bound])
        axes.axhline(float(bound), color="grey", linestyle="--", label="full data")
        _curves(axes, benchmark.strategies)
    with _figure(out / "soup.png", "The soup and its members", "Labels", "Macro-F1") as axes:
        _curves(axes, benchmark.heads)
    if benchmark.sweep:
        title = f"k-means strategies at {benchmark.focus} labels"
        with _figure(out / "kmeans-sweep.png", title, "Clusters", "Macro-F1") as axes:
            _curves(axes, map(_by_clusters, benchmark.sweep))
    runs = [result for result in benchmark.strategies if result.budget == benchmark.focus]
    _class_counts(benchmark, runs, out / "class-counts.png")
    _map(benchmark, runs[0], out / "map.png")


@contextmanager
def _canvas(path: Path, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context({"text.parse_math": False}):  # A class name may hold a $.
        figure = Figure((width, height), layout="constrained")
        yield figure
        figure.savefig(path, dpi=130)


@contextmanager
def _figure(path: Path, title: str, across: str = "", up: str = "") -> Iterator[Axes]:
    with _canvas(path, 8.5, 5) as figure:
        axes = figure.subplots()
        axes.set(title=title, xlabel=across, ylabel=up)
        yield axes
        figure.legend(loc="outside right upper", frameon=False)


def _by_clusters(result: Result) -> Result:
    name, clusters = result.variant.split()
    return replace(result, variant=name, budget=int(clusters))


def _curves(axes: Axes, results: Iterable[Result]) -> None:
    lines = defaultdict(list)
    for (variant, budget), scores in summarise(results).items():
        lines[variant].append((budget, *scores["macro_f1"]))
    for variant, points in lines.items():
        budgets, means, deviations = np.array(sorted(points)).T
        (line,) = axes.plot(budgets, means, "o-", label=variant)
        low, high = means - deviations, means + deviations
        axes.fill_between(budgets, low, high, color=line.get_color(), alpha=0.08)


def _class_counts(benchmark: Benchmark, runs: list[Result], path: Path) -> None:
    classes, variants = benchmark.data.classes, list(dict.fromkeys(run.variant for run in runs))
    counts = np.zeros((len(variants), len(classes), -(-len(runs[0].picks) // CYCLE)))
    for run in runs:
        cells = (benchmark.data.truth[run.picks], np.arange(len(run.picks)) // CYCLE)
        np.add.at(counts[variants.index(run.variant)], cells, len(variants) / len(runs))
    columns = min(len(variants), 4)
    rows = -(-len(variants) // columns)
    with _canvas(path, 3 * columns + 2.5, 2.6 * rows + 0.6) as figure:
        for index, variant in enumerate(variants):
            axes = figure.add_subplot(rows, columns, index + 1, title=variant, yticks=[])
            extent = (0.5, counts.shape[2] + 0.5, len(classes) - 0.5, -0.5)
            image = axes.imshow(
                counts[index], aspect="auto", vmin=0, vmax=counts.max(), extent=extent
            )
            if index % columns == 0 and len(classes) <= MOST_CLASSES_NAMED:
                axes.set_yticks(range(len(classes)), classes)
        figure.supxlabel(f"Cycle of {CYCLE} labels")
        figure.colorbar(image, ax=figure.axes, label="Labels of the class, mean over seeds")


def _map(benchmark: Benchmark, run: Result, path: Path) -> None:
    data = benchmark.data
    plane = Space(data.pool.features, run.seed).plane
    with _figure(path, f"{len(run.picks)} picks of {run.variant}, on a t-SNE map") as axes:
        axes.set_prop_cycle(color=matplotlib.color_sequences["tab10"])
        for index, name in enumerate(data.classes):
            label = f" {name}" if len(data.classes) <= MOST_CLASSES_NAMED else None
            axes.plot(*plane[data.truth == index].T, ".", markersize=3, alpha=0.6, label=label)
        axes.plot(*plane[run.picks].T, "o", color="black", fillstyle="none", label=" picked")
        axes.set(xticks=[], yticks=[])
