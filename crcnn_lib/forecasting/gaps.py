"""Fill gaps with a straight line, and refine it only as far as planted gaps show that it helps.

There are two refinements: a seasonal profile over the line, and a network over that.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from crcnn_lib.forecasting.engines.evidence import earned_weight
from crcnn_lib.forecasting.gap_guesses import WINDOW, GapNetwork, seasonal_profile, straight_line

# Gaps up to 2, up to 8, and longer have their own weights, or long ones would decide for short.
LENGTH_GROUPS = torch.tensor([2, 8])
LONGEST_PLANTED = 1 / 8  # of the rows, so that even a short series has room for a planted gap
MOST_SPACE = 8  # gap lengths between planted gaps, which hides about a fifth of the rows
MOST_TRIALS = 8  # one planting has too few long gaps to judge by
TRIAL_VALUES = 300_000  # in all the trials of a group, which bounds the time for a large table
N_BLOCKS = 16  # of time, to hold out and to measure luck with
HELD_OUT_EVERY = 4  # the network does not learn from every fourth block, and is judged there


class Guesses(NamedTuple):
    """Three fills of the same gaps, from the plainest to the most refined."""

    line: Tensor
    seasonal: Tensor
    learned: Tensor


@torch.no_grad()
def fill_gaps(
    values: Tensor,
    seasons: tuple[int, ...],
    network: Callable[..., nn.Module] | None,
    overrides: Mapping[str, Any],
    seed: int,
    device: str,
) -> Tensor:
    """Return ``values`` with a guess for every NaN.

    Args:
        values: [time, series] in float64 on the CPU. No series may be empty.
        seasons: Season lengths, shortest first. One that the data lacks earns no weight.
        network: The class ``CRCNN`` or ``HCNN``, or None for no network.
        overrides: The user's settings, of which ``members``, ``n_state``, ``n_branches``,
            ``steps`` and ``lr`` apply. ``steps=0`` means no network.
        seed: Fixes the planted gaps and the network.
        device: Where the network runs.
    """
    missing = values.isnan()
    if not missing.any():
        return values.clone()

    block = torch.arange(len(values)) * N_BLOCKS // len(values)
    held_out = (block % HELD_OUT_EVERY == 1)[:, None]
    to_learn = values.masked_fill(held_out, torch.nan)
    enough_data = to_learn.isfinite().sum(dim=0).max() >= WINDOW
    net = None
    if network is not None and overrides.get("steps") != 0 and enough_data:
        net = GapNetwork(network, overrides, seed, device)
        net.fit(to_learn, seasonal_profile(to_learn, seasons))

    rng = np.random.default_rng(seed)
    guesses = _guess(values, seasons, net, wanted=missing)
    lengths = gap_lengths(missing)
    groups = torch.bucketize(lengths.contiguous(), LENGTH_GROUPS)
    gap_starts = missing & missing.diff(dim=0, prepend=torch.zeros_like(missing[:1]))
    filled = values
    for group in groups[missing].unique():
        in_group = missing & (groups == group)
        real_lengths = lengths[in_group & gap_starts].numpy()
        truth, trial = _run_trials(values, seasons, net, held_out, real_lengths, rng)

        season_weight = _weight(truth, trial.line, trial.seasonal)
        trial_so_far = trial.line.lerp(trial.seasonal, season_weight)
        unseen_truth = truth.masked_fill(~held_out, torch.nan)
        network_weight = _weight(unseen_truth, trial_so_far, trial.learned)

        so_far = guesses.line.lerp(guesses.seasonal, season_weight)
        filled = torch.where(in_group, so_far.lerp(guesses.learned, network_weight), filled)
    return filled


def gap_lengths(missing: Tensor) -> Tensor:
    """For each entry of a mask [time, series], the length of the gap that it is in, or 0."""
    n_rows = len(missing)
    rows = torch.arange(n_rows)[:, None]
    last_seen = torch.where(missing, -1, rows).cummax(dim=0).values
    next_seen = torch.where(missing, n_rows, rows).flip(0).cummin(dim=0).values.flip(0)
    return torch.where(missing, next_seen - last_seen - 1, 0)


def _weight(truth: Tensor, plain: Tensor, refined: Tensor) -> Tensor:
    """From 0 to 1 for each series: how far to move from the plain guess to the refined one.

    All three are [trial, time, series], and ``truth`` is NaN where there is nothing to score.
    """
    scored_rows = truth.isfinite().any(dim=2).any(dim=0)
    errors, change = (x[:, scored_rows].transpose(0, 1) for x in (truth - plain, refined - plain))
    return earned_weight(errors, change, N_BLOCKS)


def _guess(
    values: Tensor, seasons: tuple[int, ...], net: GapNetwork | None, wanted: Tensor
) -> Guesses:
    """Fill in all three ways. The network is costly, so it fills only what is ``wanted``."""
    line = straight_line(values)
    profile = seasonal_profile(values, seasons)
    seasonal = profile + straight_line(values - profile)
    if net is None:
        return Guesses(line, seasonal, learned=seasonal)
    learned = net.fill(values, profile, wanted)
    # A gap at either end of a series is a forecast, on which the network was never judged.
    observed = values.isfinite()
    has_before = observed.cummax(dim=0).values
    has_after = observed.flip(0).cummax(dim=0).values.flip(0)
    usable = has_before & has_after & learned.isfinite()
    return Guesses(line, seasonal, learned.where(usable, seasonal))


def _run_trials(
    values: Tensor,
    seasons: tuple[int, ...],
    net: GapNetwork | None,
    held_out: Tensor,
    lengths: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Tensor, Guesses]:
    """Plant gaps and fill them. Return the hidden values and the fills as [trial, time, series]."""
    n_trials = np.clip(TRIAL_VALUES // values.numel(), 1, MOST_TRIALS)
    truths, trials = [], []
    for _ in range(n_trials):
        planted = _plant(len(values), lengths, rng)[:, None].expand_as(values)
        holed = values.masked_fill(planted, torch.nan)
        truths.append(values.masked_fill(~planted, torch.nan))
        trials.append(_guess(holed, seasons, net, wanted=planted & held_out))
    by_method = zip(*trials, strict=True)
    return torch.stack(truths), Guesses(*(torch.stack(fills) for fills in by_method))


def _plant(n_rows: int, lengths: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Return a mask [time] of gaps whose lengths are drawn from ``lengths``."""
    longest = int(np.ceil(LONGEST_PLANTED * n_rows))
    gaps = rng.choice(lengths, size=n_rows).clip(max=longest)  # more than can fit
    spaces = rng.integers(1, MOST_SPACE * gaps + 1)  # even spaces could fall in step with a season
    stops = np.cumsum(spaces + gaps)
    planted = np.zeros(n_rows, dtype=bool)
    for stop, gap in zip(stops[stops < n_rows], gaps, strict=False):
        planted[stop - gap : stop] = True
    return torch.from_numpy(planted)
