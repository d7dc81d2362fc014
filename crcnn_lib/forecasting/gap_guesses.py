"""Three ways to guess what is missing: a straight line, a seasonal profile and a network.

Tensors are [time, series] in float64, with NaN where a value is missing. Which guess to believe
is decided in ``gaps.py``.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from crcnn_lib.nn import CRCNN, Examples, train

NEIGHBOURS = 8  # seasons on each side: fewer give a noisy profile, and more add little
REACH = 24  # the longest gap that the network practises on, and what it reads on each side
WINDOW = 3 * REACH
N_EXAMPLES = 20_000  # about as many as the default training has time to see
HEADROOM = 3  # typical deviations in a unit, so that most values stay where tanh is not flat
WINDOWS_AT_ONCE = 5000  # bounds the memory that filling takes
# Larger networks fill no better, and take longer.
DEFAULTS = {"members": 2, "n_state": 16, "n_branches": 3, "steps": 800, "lr": 0.02}


def straight_line(values: Tensor) -> Tensor:
    """Join the two ends of each gap. A gap with one end repeats it, and an empty series stays."""
    filled = values.numpy().copy()
    rows = np.arange(len(values))
    for series in filled.T:
        missing = np.isnan(series)
        if not missing.all():
            series[missing] = np.interp(rows[missing], rows[~missing], series[~missing])
    return torch.from_numpy(filled)


def seasonal_profile(values: Tensor, seasons: tuple[int, ...]) -> Tensor:
    """Return the part of each value that the neighbouring seasons predict."""
    profile = torch.zeros_like(values)
    for season in seasons:
        cycle = _mean_cycle(values - profile, season)
        # Noise spoils a cycle's fine detail before its outline, so each gets its own share.
        outline = (cycle.roll(1, dims=0) + cycle + cycle.roll(-1, dims=0)) / 3
        detail = cycle - outline
        for part in outline, detail:
            profile += _useful_share(part, values - profile) * part
    return profile


def _mean_cycle(values: Tensor, season: int) -> Tensor:
    """The mean swing about the level, at the same phase of the seasons before and after."""
    # Without the level, a neighbour that has a gap does not make the mean jump.
    complete = pd.DataFrame(straight_line(values).numpy())
    level = complete.rolling(season, min_periods=1, center=True).mean()
    swing = values - torch.tensor(level.to_numpy())

    margin = NEIGHBOURS * season
    swing = pad(swing, (0, 0, margin, margin), value=torch.nan)
    present = torch.where(swing.isnan(), 0.0, 1.0)
    swing = swing.nan_to_num()
    total, weight = torch.zeros_like(values), torch.zeros_like(values)
    for distance in range(1, NEIGHBOURS + 1):
        for start in margin - distance * season, margin + distance * season:
            neighbour = slice(start, start + len(values))
            total += swing[neighbour] / distance  # shapes drift, so near seasons count more
            weight += present[neighbour] / distance
    # A phase that is missing in every neighbour lies between the phases beside it.
    return straight_line(total / weight).nan_to_num()


def _useful_share(part: Tensor, values: Tensor) -> Tensor:
    """From 0 to 1 for each series: the multiple of ``part`` that best predicts its moves."""
    moves = values.diff(dim=0)
    expected = part.diff(dim=0).masked_fill(moves.isnan(), torch.nan)
    least_squares = (moves * expected).nansum(dim=0) / expected.square().nansum(dim=0)
    return least_squares.nan_to_num().clamp(0, 1)


class GapNetwork:
    """One network for all series, which fills what the profile leaves, a window at a time."""

    def __init__(
        self,
        network: Callable[..., nn.Module],
        overrides: Mapping[str, Any],
        seed: int,
        device: str,
    ) -> None:
        self.settings: dict[str, Any] = {**DEFAULTS, **overrides}
        self.seed, self.device = seed, device
        sizes = {name: self.settings[name] for name in ("n_state", "members")}
        if network is CRCNN:
            sizes["n_branches"] = self.settings["n_branches"]
        net = network(n_features=1, n_known=1, gated=True, seed=seed, **sizes)
        self.net: Any = net.float().to(device)

    def fit(self, values: Tensor, profile: Tensor) -> None:
        """Learn from gaps of up to one reach, planted near the middle of random windows."""
        rng = np.random.default_rng(self.seed)
        observed = values.isfinite().nonzero()
        rows, series = observed[rng.integers(len(observed), size=N_EXAMPLES)].T
        rest, _ = _in_own_units(values - profile)
        whole = _windows(rest, rows, series)

        length = rng.integers(1, REACH + 1, size=(N_EXAMPLES, 1, 1))
        middle = rng.integers(REACH, 2 * REACH, size=(N_EXAMPLES, 1, 1))
        into_gap = np.arange(WINDOW)[:, None] - (middle - length // 2)
        gap = torch.from_numpy((into_gap >= 0) & (into_gap < length))
        past, hidden = whole.masked_fill(gap, torch.nan), whole.masked_fill(~gap, torch.nan)

        centre = past.nanmean(dim=1, keepdim=True)  # after hiding, or it would hint at the answer
        known = _windows(_slope(profile), rows, series).nan_to_num()
        examples = Examples((past - centre).float(), None, known.float(), (hidden - centre).float())
        with torch.enable_grad():
            train(
                self.net,
                examples.to(self.device),
                steps=self.settings["steps"],
                lr=self.settings["lr"],
                error="absolute",
                past_weight=0,
                optimizer="rotated",
                seed=self.seed,
            )

    def fill(self, values: Tensor, profile: Tensor, wanted: Tensor) -> Tensor:
        """Guess the values that the mask ``wanted`` marks; NaN where a window sees nothing."""
        rest, unit = _in_own_units(values - profile)
        slope = _slope(profile)
        # Cut time into stretches of one reach, and fill each as the middle of a window.
        stretches = pad(wanted, (0, 0, 0, -len(values) % REACH)).unflatten(0, (-1, REACH))
        guess = values.new_full(stretches.shape, torch.nan)
        to_fill = stretches.any(dim=1).nonzero()
        for first in range(0, len(to_fill), WINDOWS_AT_ONCE):
            stretch, series = to_fill[first : first + WINDOWS_AT_ONCE].T
            past = _windows(rest, stretch * REACH, series)
            known = _windows(slope, stretch * REACH, series).nan_to_num()
            centre = past.nanmean(dim=1, keepdim=True)
            history = (past - centre).float().to(self.device)
            members = self.net(history, known=known.float().to(self.device)).fitted
            window = members.mean(dim=0).cpu() + centre
            guess[stretch, :, series] = window[:, REACH : 2 * REACH, 0]
        return profile + unit * guess.flatten(0, 1)[: len(values)]


def _windows(values: Tensor, rows: Tensor, series: Tensor) -> Tensor:
    """Gather [window, time, 1], from one reach before each row; NaN beyond the ends."""
    padded = pad(values, (0, 0, REACH, 2 * REACH), value=torch.nan)
    return padded.unfold(0, WINDOW, 1)[rows, series, :, None]


def _slope(profile: Tensor) -> Tensor:
    """The profile's change at each step, which tells the network where in the season it is."""
    slope, _ = _in_own_units(profile.diff(dim=0, prepend=profile[:1]))
    return slope


def _in_own_units(values: Tensor) -> tuple[Tensor, Tensor]:
    """Divide each series by how far it strays within a window, and return that unit too."""
    deviations = [window - window.nanmean(dim=0) for window in values.split(WINDOW)]
    unit = HEADROOM * torch.cat(deviations).abs().nanmean(dim=0)
    unit = unit.where(unit > 0, 1.0)  # a constant series
    return values / unit, unit
