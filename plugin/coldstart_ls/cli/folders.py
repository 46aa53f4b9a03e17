"""The commands that work on a folder, with no Label Studio."""

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from coldstart.errors import SettingError
from coldstart.options import Options, Recipe
from coldstart_ls.cli.arguments import CACHE_DIR, CacheDir, Folder, Given, with_settings

Out = Annotated[Path | None, typer.Option(help="The file to write; by default, standard output.")]
PICKING = ("head", "clusters", "cycle", "loss_order", "batch_pick")


@with_settings(Options, but=PICKING)
def embed(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="The .npz file to write.")],
    cache_dir: CacheDir = CACHE_DIR,
    *,
    given: Given,
) -> None:
    """Pretrain on a folder's images, then write their features."""
    from coldstart import pipeline
    from coldstart_ls.cli.display import Display

    _check_out(out, ".npz")
    with Display() as display:
        pool = pipeline.embed(folder, cache=cache_dir, progress=display, **given)
    if _is_first_process():
        pool.save(out)
        print(f"{len(pool.paths):,} images x {pool.features.shape[1]} features in {out}")


@with_settings(Recipe)
def pretrain(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    cache_dir: CacheDir = CACHE_DIR,
    *,
    given: Given,
) -> None:
    """Adapt an encoder to a folder's images, and write it for the `encoder` setting."""
    from coldstart import pipeline
    from coldstart_ls.cli.display import Display

    _check_out(out, ".safetensors")
    with Display() as display:
        pipeline.pretrain(folder, out, cache=cache_dir, progress=display, **given)
    if _is_first_process():
        print(f"Encoder in {out}")


@with_settings(Options, but=("head",))
def select(
    folder: Annotated[Path, typer.Argument(help="A folder of images, or a file from `embed`.")],
    budget: Annotated[str, typer.Option(help="A count, or a share such as 5%.")] = "100",
    out: Annotated[
        Path | None, typer.Option(help="A .csv file, or a .json file of Label Studio tasks.")
    ] = None,
    url_prefix: Annotated[
        str | None,
        typer.Option(help="What comes before each path in a task. By default, local storage."),
    ] = None,
    cache_dir: CacheDir = CACHE_DIR,
    *,
    given: Given,
) -> None:
    """List the images to label, best first."""
    from coldstart import pipeline
    from coldstart.budget import Budget
    from coldstart.learner import Learner
    from coldstart.pool import Pool
    from coldstart.spreadsheet import as_csv
    from coldstart_ls.cli.display import Display
    from coldstart_ls.launcher.files import printable

    wanted = Budget.parse(budget)
    _check_out(out, ".csv", ".json")
    if folder.is_file():
        pool = Pool.load(folder)
    else:
        with Display() as display:
            pool = pipeline.embed(folder, cache=cache_dir, progress=display, **given)
    count = wanted.of(len(pool.paths))
    learner = Learner(pool.features, budget=count, losses=pool.losses, **given)
    picks = [pool.paths[row] for row in learner.queue(count)]
    if out and out.suffix.lower() == ".json":
        local = f"/data/local-files/?d={quote(os.fsencode(folder.resolve().name))}/"
        prefix = local if url_prefix is None else url_prefix
        tasks = [
            {"data": {"image": prefix + quote(os.fsencode(p)), "file": printable(p), "rank": rank}}
            for rank, p in enumerate(picks, 1)
        ]
        _emit(out, json.dumps(tasks, indent=1))
    else:
        _emit(out, as_csv(["rank", "path"], enumerate(map(_as_path, picks), 1)))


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
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")] = Path(
        "benchmark"
    ),
    cache_dir: CacheDir = CACHE_DIR,
    *,
    given: Given,
) -> None:
    """Simulate annotation on labelled images, and compare strategies."""
    from coldstart import pipeline
    from coldstart.budget import Budget
    from coldstart.evaluation import truth
    from coldstart.evaluation.benchmark import run_benchmark
    from coldstart.evaluation.plots import write_plots
    from coldstart.evaluation.report import write_report
    from coldstart.evaluation.simulation import Labelled, check_classes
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
    classes = truth.from_csv(labels, paths) if labels else truth.from_subfolders(paths)
    check_classes(list(classes.values()))
    out.mkdir(parents=True, exist_ok=True)
    needs = options.model_dump() | {"strategy": "pt4al" if "pt4al" in names else names[0]}
    with Display() as display:
        pool = pool or pipeline.embed(folder, cache=cache_dir, progress=display, **needs)
        data = Labelled.of(pool, classes)
        found = run_benchmark(data, options, names, counts, seeds, batch, display)
    print(write_report(found, out))
    write_plots(found, out)
    print(f"Tables and plots are in {out}")


def predict(
    bundle: Annotated[Path, typer.Argument(help="A classifier from `coldstart export`.")],
    folder: Folder,
    out: Out = None,
) -> None:
    """Label a folder's images with an exported classifier, as CSV."""
    from coldstart.images.folder import find_images
    from coldstart.spreadsheet import as_csv
    from coldstart_ls.cli.display import Display

    _check_out(out, ".csv")
    paths = find_images(folder)
    from coldstart.bundle import Bundle
    from coldstart.heads.head import as_text

    with Display() as display:
        rows = [
            (_as_path(path), question, as_text(label), round(confidence, 4))
            for path, question, label, confidence in Bundle.load(bundle).label(
                folder, paths, display
            )
        ]
    _emit(out, as_csv(["path", "question", "label", "confidence"], rows))


def _check_out(out: Path | None, *suffixes: str) -> None:
    """Before the work, not after it."""
    if out is None:
        return
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise SettingError(f"--out must name a {' or '.join(suffixes)} file, not {out}.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise SettingError(f"{out.parent} cannot be written to. Choose another --out.")


def _emit(out: Path | None, text: str) -> None:
    from coldstart.spreadsheet import write_text

    if out:
        write_text(out, text)
    else:
        sys.stdout.buffer.write(os.fsencode(text))


def _as_path(path: str) -> str:
    """With ./ in front, a name like a formula is text to a spreadsheet and still a valid path."""
    return f"./{path}" if re.match(r"\s*[=+\-@]", path) else path


def _items(text: str) -> Sequence[str]:
    return [item for item in re.split(r"[\s,;]+", text.lower()) if item]


def _is_first_process() -> bool:
    return os.getenv("RANK", "0") == "0"
