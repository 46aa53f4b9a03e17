"""PT4AL (Yi et al. 2022): batches sorted by pretext loss, one batch a cycle."""

import numpy as np

from coldstart.arrays import Floats, Rows
from coldstart.errors import InputError
from coldstart.selection.situation import Situation

MOST_SCORED = 5000
"""A larger batch is thinned evenly before the head scores it."""


def pick(situation: Situation, count: int) -> Rows:
    options, head = situation.options, situation.fit.soup if situation.has_head else None
    if situation.losses is None:
        raise InputError(
            "pt4al needs each image's pretext loss. Embed with strategy='pt4al', "
            "and pass losses=pool.losses."
        )
    ranking = rank_sum(situation.losses)
    if options.loss_order == "low-first":
        ranking = ranking[::-1]
    cycles = min(max(-(-max(situation.budget, count) // options.cycle), 1), len(ranking))
    batches = np.array_split(ranking, cycles)

    picks: list[int] = []
    cycle, used = divmod(len(situation.taken), options.cycle)
    for turn in range(cycle, cycle + cycles):
        batch = batches[turn % cycles]
        if turn == 0 or head is None:
            spaced = batch[(np.arange(options.cycle) * len(batch)) // options.cycle]
            line = np.array(list(dict.fromkeys([*spaced, *batch])))
        else:
            batch = batch[:: -(-len(batch) // MOST_SCORED)]
            probabilities = head.probabilities(situation.space.inputs(batch))
            line = batch[_order(probabilities, options.batch_pick, head.counts)]
        picks += line[situation.free[line]][: options.cycle - used].tolist()
        used = 0
        if len(picks) >= count:
            break
    return np.array(picks, dtype=np.intp)


def rank_sum(losses: Floats) -> Rows:
    """Rows from the highest loss down. `losses` is (n, tasks); tasks combine by summing ranks."""
    ranks = np.argsort(np.argsort(-losses, axis=0, kind="stable"), axis=0)
    return np.argsort(ranks.sum(axis=1), kind="stable")


def _order(probabilities: Floats, rule: str, counts: Floats) -> Rows:
    if rule == "entropy":
        return np.argsort(
            (probabilities * np.log(probabilities + 1e-12)).sum(axis=1), kind="stable"
        )
    unsure = np.argsort(probabilities.max(axis=1), kind="stable")
    if rule == "confidence":
        return unsure
    # The predicted classes take turns, those with the fewest labels first.
    guesses = probabilities.argmax(axis=1)[unsure]
    turns = np.zeros(len(unsure))
    for guess in np.unique(guesses):
        turns[guesses == guess] = np.arange((guesses == guess).sum())
    order: Rows = np.lexsort((counts[guesses], turns))
    return unsure[order]
