"""The command that compares strategies on labelled images."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from coldstart.errors import SettingError
from coldstart.options import Options
from coldstart_ls.cli.arguments import CACHE_DIR, CacheDir, Given, with_settings


@with_settings(Options)
def benchmark(
    folder: Annotated[
        Path, typer.Argument(help="Images with one subfolder a class, or their file from `embed`.")
    ],
    labels: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A CSV of file names and their classes."),
    ] = None,
    strategies: Annotated[
        str | None, typer.Option(help="Names with commas between, or all. [default: three]")
    ] = None,
    budgets: Annotated[str, typer.Option(help="Counts with commas between.")] = "25,50,100,200",
    seeds: Annotated[int, typer.Option(min=1, help="Splits to average over.")] = 10,
    batch: Annotated[int, typer.Option(min=1, help="Labels between one head and the next.")] = 5,
    live: Annotated[
        float | None,
        typer.Option(
            min=0.1,
            max=3600,
            metavar="SECONDS",
            help="Also replay a live project whose annotator starts at once and takes this long a "
            "label. The images are embedded afresh, to time it.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")] = Path(
        "benchmark"
    ),
    cache_dir: CacheDir = CACHE_DIR,
    *,
    given: Given,
) -> None:
    """Simulate annotation on labelled images, and compare strategies."""
    from coldstart import folders
    from coldstart.budget import Budget
    from coldstart.evaluation import truth
    from coldstart.evaluation.benchmark import run_benchmark
    from coldstart.evaluation.plots import write_plots
    from coldstart.evaluation.report import write_report
    from coldstart.evaluation.simulation import Labelled, check_classes
    from coldstart.evaluation.timeline import record
    from coldstart.images.folder import find_images
    from coldstart.pool import Pool
    from coldstart.selection import STRATEGIES
    from coldstart_ls.cli.display import Display

    options, pool = Options.of(given), Pool.load(folder) if folder.is_file() else None
    paths = pool.paths if pool else find_images(folder)
    listed = _items(strategies or "") or [options.strategy, "fps", "random"]
    listed = list(STRATEGIES) if listed == ["all"] else listed
    names = list(dict.fromkeys(Options.of({"strategy": name}).strategy for name in listed))
    counts = sorted({Budget.parse(budget).of(len(paths)) for budget in _items(budgets)})
    if not counts or not counts[0]:
        raise SettingError("--budgets needs counts of 1 or more, such as 50,100.")
    if live and pool:
        raise SettingError("--live times the embedding, so it needs the folder of images.")
    classes = truth.from_csv(labels, paths) if labels else truth.from_subfolders(paths)
    check_classes(list(classes.values()))
    out.mkdir(parents=True, exist_ok=True)
    needs = options.model_dump() | {"strategy": "pt4al" if "pt4al" in names else names[0]}
    with Display() as display:
        timeline = None
        if live:
            pool, timeline = record(folder, Options.of(needs), live, counts[-1], display)
        pool = pool or folders.embed(folder, cache=cache_dir, progress=display, **needs)
        data = Labelled.of(pool, classes)
        found = run_benchmark(data, options, names, counts, seeds, batch, display, timeline)
    print(write_report(found, out))
    write_plots(found, out)
    print(f"Tables and plots are in {out}")


def _items(text: str) -> Sequence[str]:
    return [item for item in re.split(r"[\s,;]+", text.lower()) if item]
