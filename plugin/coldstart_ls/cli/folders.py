"""The commands that work on a folder, with no Label Studio."""

import json
import os
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from coldstart import team
from coldstart.options import Options, Recipe
from coldstart_ls.cli.arguments import CACHE_DIR, CacheDir, Folder, Given, with_settings
from coldstart_ls.cli.output import as_path, check_out, emit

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
    from coldstart import folders
    from coldstart_ls.cli.display import Display

    check_out(out, ".npz")
    with Display() as display:
        pool = folders.embed(folder, cache=cache_dir, progress=display, **given)
    if team.rank() == 0:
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
    from coldstart import folders
    from coldstart_ls.cli.display import Display

    check_out(out, ".safetensors")
    with Display() as display:
        folders.pretrain(folder, out, cache=cache_dir, progress=display, **given)
    if team.rank() == 0:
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
    from coldstart import folders
    from coldstart.budget import Budget
    from coldstart.learner import Learner
    from coldstart.pool import Pool
    from coldstart.spreadsheet import as_csv
    from coldstart_ls.cli.display import Display
    from coldstart_ls.launcher.files import printable

    wanted = Budget.parse(budget)
    check_out(out, ".csv", ".json")
    if folder.is_file():
        pool = Pool.load(folder)
    else:
        with Display() as display:
            pool = folders.embed(folder, cache=cache_dir, progress=display, **given)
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
        emit(out, json.dumps(tasks, indent=1))
    else:
        emit(out, as_csv(["rank", "path"], enumerate(map(as_path, picks), 1)))


def predict(
    bundle: Annotated[Path, typer.Argument(help="A classifier from `coldstart export`.")],
    folder: Folder,
    out: Out = None,
    device: Annotated[str, typer.Option(help=Recipe.model_fields["device"].description)] = "auto",
) -> None:
    """Label a folder's images with an exported classifier, as CSV."""
    from coldstart.images.folder import find_images
    from coldstart.spreadsheet import as_csv
    from coldstart_ls.cli.display import Display

    check_out(out, ".csv")
    paths, device = find_images(folder), Recipe.of({"device": device}).device
    from coldstart.bundle import Bundle
    from coldstart.heads.labels import as_text

    with Display() as display:
        rows = [
            (as_path(path), question, as_text(label), round(confidence, 4))
            for path, question, label, confidence in Bundle.load(bundle).label(
                folder, paths, display, device
            )
        ]
    emit(out, as_csv(["path", "question", "label", "confidence"], rows))
