"""The one training loop, for every method and pretext task."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import SGD, AdamW, Optimizer

from coldstart import team
from coldstart.encoders.devices import CPU, half_precision, is_out_of_memory
from coldstart.encoders.runtime import Forward
from coldstart.errors import InputError
from coldstart.options import Recipe
from coldstart.pretraining import resume
from coldstart.pretraining.batches import Batches
from coldstart.pretraining.monitor import Monitor, spread
from coldstart.pretraining.objective import Batch, Objective, Outcome
from coldstart.pretraining.schedule import Schedule
from coldstart.progress import Progress, Step

CHECKPOINT_SECONDS = 30
SMALLEST_BATCH = 4

Run = Iterator[tuple[int, dict[str, float]]]
"""The steps done so far, and the last one's figures. The first item comes before any step."""


def train(runs: Sequence[Run], schedule: Schedule, stage: str, progress: Progress) -> None:
    """Take the runs through their steps side by side.

    On a CPU each gets its own share of the cores. Threads that split one small product wait for
    each other, and far longer when Label Studio has a core.
    """
    threads = torch.get_num_threads()
    is_split = schedule.device == CPU and team.size() == 1 and 1 < len(runs) <= threads
    share = (threads // len(runs),)
    done = sum(next(run)[0] for run in runs)
    try:
        with ThreadPoolExecutor(len(runs), "", torch.set_num_threads, share) as pool:
            each = pool.map if is_split else map
            while steps := [one for one in each(lambda run: next(run, None), runs) if one]:
                means = {name: fmean(one[name] for _, one in steps) for name in steps[0][1]}
                for _ in steps:
                    done += 1
                    progress(Step(stage, done, len(runs) * schedule.steps, means))
    finally:
        torch.set_num_threads(threads)


def training(
    objective: Objective,
    batches: Batches,
    *,
    stem: Forward,
    recipe: Recipe,
    schedule: Schedule,
    checkpoint: Path | None,
) -> Run:
    """Train in place, a step for each item taken. It goes on from `checkpoint` if there is one."""
    rank, processes = team.rank(), team.size()
    team.join()
    objective.to(schedule.device).train()
    optimiser = _optimiser(objective, schedule)
    rates = [group["lr"] for group in optimiser.param_groups]
    done = resume.load(checkpoint, objective, optimiser) if checkpoint else 0
    yield done, {}
    model: nn.Module = DistributedDataParallel(objective) if processes > 1 else objective
    batch = min(schedule.batch, len(batches)) // processes * processes
    if batch < 2:
        raise InputError(
            f"{len(batches)} images are too few for {processes} processes to train on."
        )
    monitor, saved = Monitor(schedule.steps), time.monotonic()

    while done < schedule.steps:
        progress = done / schedule.steps
        warm_up = min((done + 1) / max(schedule.warm_up * schedule.steps, 1), 1)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * warm_up * (1 + math.cos(math.pi * progress)) / 2
        optimiser.zero_grad()
        try:
            images, draws = batches.get(done, batch)
            outcome = _backward(model, Batch(images, draws, recipe, schedule.size, stem))
        except RuntimeError as error:
            # One process of several cannot change the batch on its own.
            if not is_out_of_memory(error) or processes > 1 or batch // 2 < SMALLEST_BATCH:
                raise
            batch //= 2
            continue
        optimiser.step()
        objective.after_step(progress)
        done += 1

        figures = {"loss": outcome.loss.item()}
        if outcome.watched:
            figures["spread"] = min(map(spread, outcome.watched))
        if outcome.accuracy is not None:
            figures["accuracy"] = outcome.accuracy.item()
        monitor.check(done, figures["loss"], figures.get("spread"))
        is_due = time.monotonic() - saved > CHECKPOINT_SECONDS or done == schedule.steps
        if checkpoint and rank == 0 and is_due:
            resume.save(checkpoint, objective, optimiser, done)
            saved = time.monotonic()
        yield done, figures
    optimiser.zero_grad()
    objective.eval()


def _backward(model: nn.Module, batch: Batch) -> Outcome:
    with half_precision(batch.images.device):
        outcome: Outcome = model(batch)
    torch.autograd.backward(outcome.loss)
    return outcome


def _optimiser(objective: Objective, schedule: Schedule) -> Optimizer:
    trained = [(name, p) for name, p in objective.named_parameters() if p.requires_grad]
    groups = [
        {"params": [p for name, p in trained if name.startswith("top.") == is_top], "lr": rate}
        for is_top, rate in ((True, schedule.rate), (False, schedule.head_rate))
    ]
    if schedule.uses_sgd:
        return SGD(groups, momentum=0.9, weight_decay=5e-4)
    return AdamW(groups, fused=True)
