"""The linear model: the best simple forecast, plus a ridge regression on its errors.

Each series has its own regression, from a long window to the whole horizon (chapter 11).
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crcnn_lib.forecasting.engines.effects import known_effects
from crcnn_lib.forecasting.engines.evidence import count_blocks, earned_weight
from crcnn_lib.forecasting.engines.interface import Job, Panel, Parts, Stages, declare
from crcnn_lib.forecasting.engines.intervals import PointEngine
from crcnn_lib.forecasting.engines.ridge import cross_validated_ridge
from crcnn_lib.forecasting.engines.rows import around, fill
from crcnn_lib.forecasting.engines.spikes import spike_limit, without_spikes
from crcnn_lib.forecasting.engines.volatility import TINY
from crcnn_lib.forecasting.settings import Settings
from crcnn_lib.progress import with_progress

SIMPLE = "the last value", "the last season", "the mean", "the median"
MOST_PHASES = 168  # a longer season has neighbouring phases pooled
POOL_GROWTH = 1.5  # each pool of old lags is this much longer than the one before
CHUNK = 2_000_000  # values of windows in memory at once


class Windows(NamedTuple):
    """One series before each origin. All but ``last`` are measured from ``last``."""

    last: Tensor  # [origin, 1]
    features: Tensor  # [origin, feature]: lags, the window's size, then the fixed anchors
    simple: Tensor  # [SIMPLE, origin, step]


class Linear(PointEngine):
    """forecast = a simple forecast + features @ coefficients + the effect of known inputs."""

    group: Tensor  # for each lag of the window, the feature that it is averaged into
    choice: Tensor  # for each series, its entry of SIMPLE
    coefficients: Tensor  # [series, feature, horizon]
    effect: Tensor  # [known input, series]
    limit: Tensor  # a value that stands out by more is a spike, and is left out
    centre: Tensor
    size: Tensor

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        declare(self, "group", "choice", "coefficients", "effect", "limit", "centre", "size")

    def fit(self, panel: Panel, origins: Tensor) -> Stages:
        """See :class:`Engine`."""
        settings, horizon = self.settings, self.settings.horizon
        self.group = lag_groups(settings)
        self.limit = spike_limit(panel.values)
        tamed = without_spikes(panel.values, self.limit, settings.season)
        self.effect = known_effects(panel.values, panel.known, settings.seasons)
        rest = tamed - panel.known[: len(tamed)] @ self.effect
        self.centre = rest.nanmean(dim=0)
        self.size = (rest - self.centre).abs().nanmean(dim=0)

        filled, waves = self._filled(panel), panel.waves(settings.slow_cycles)
        fits = []
        for series in with_progress(range(rest.shape[1]), "regressions"):
            windows = self._windows(filled, waves, series, origins, horizon)
            # Windows that end before the series starts hold invented values, and teach nothing.
            start = rest[:, series].isfinite().int().argmax()
            started = origins[:, None] >= start + settings.season
            actual = around(rest[:, series], origins, 0, horizon).where(started, torch.nan)
            fits.append(self._fit_series(windows, actual, origins, series))
        choice, coefficients, simple, whole = map(torch.stack, zip(*fits, strict=True))
        self.choice, self.coefficients = choice, coefficients
        effect = around(panel.known @ self.effect, origins, 0, horizon)
        return {"simple": simple.movedim(0, 2) + effect, "ridge": whole.movedim(0, 2) + effect}

    def forward(self, panel: Panel, origins: Tensor, steps: int) -> Parts:
        """See :class:`Engine`."""
        filled, waves = self._filled(panel), panel.waves(self.settings.slow_cycles)
        columns = []
        for series, coefficients in enumerate(self.coefficients):
            last, features, simple = self._windows(filled, waves, series, origins, steps)
            columns.append(last + simple[self.choice[series]] + features @ coefficients[:, :steps])
        effect = around(panel.known @ self.effect, origins, 0, steps)
        return Parts.without_network(torch.stack(columns, dim=2) + effect)

    def _fit_series(
        self, windows: Windows, actual: Tensor, origins: Tensor, series: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the choice and the coefficients, and held-out forecasts without and with them."""
        last, features, simple = windows
        choice = (actual - last - simple).abs().nansum(dim=(1, 2)).argmin()
        errors = actual - last - simple[choice]

        n_lags = int(self.group.max()) + 1
        # Trusting a fixed mean ruins a series that wanders. A random walk crosses its mean about
        # √n times, so the anchors are only for a series that does so far more often.
        side = (last - self.centre[series]).sign()
        returns = (side[1:] != side[:-1]).sum() > 2 * len(side) ** 0.5
        usable = torch.arange(features.shape[1]) <= (features.shape[1] if returns else n_lags)
        scale = features[:, n_lags] + 0.02 * self.size[series] + TINY
        coefficients, correction = cross_validated_ridge(features * usable, errors, scale, origins)

        n_blocks = count_blocks(origins, self.settings.horizon)
        weight = earned_weight(errors[..., None], correction[..., None], n_blocks)
        chosen = last + simple[choice]
        return choice, weight * coefficients, chosen, chosen + weight * correction

    def _filled(self, panel: Panel) -> Tensor:
        """Return the series without their inputs' effect, spikes or gaps, after a window's lead."""
        rest = panel.values - panel.known[: len(panel.values)] @ self.effect
        rest = without_spikes(rest, self.limit, self.settings.season)
        return fill(rest, self.settings.season, self.settings.lookback)

    def _windows(
        self, filled: Tensor, waves: Tensor, series: int, origins: Tensor, steps: int
    ) -> Windows:
        lookback, season = self.settings.lookback, self.settings.season
        sliding = filled[:, series].contiguous().unfold(0, lookback, 1)
        last, counts = sliding[origins, -1:], self.group.bincount()
        same_phase = torch.arange(steps) % season - season
        lags, simple = [], []
        for rows in origins.split(CHUNK // lookback + 1):
            window = sliding[rows] - sliding[rows, -1:]
            sums = window.new_zeros(len(rows), len(counts)).index_add(1, self.group, window)
            reach = window.abs().mean(dim=1, keepdim=True)  # a push that grows with the series
            lags.append(torch.cat([sums / counts, reach], dim=1))
            mean, median = window.mean(dim=1, keepdim=True), window.median(1, keepdim=True).values
            guesses = window[:, -1:], window[:, same_phase], mean, median
            simple.append(torch.stack(torch.broadcast_tensors(*guesses)))
        size = self.size[series]
        anchors = [last - self.centre[series], size.expand_as(last), size * waves[origins]]
        features = torch.cat([torch.cat(lags), *anchors], dim=1)
        return Windows(last, features, torch.cat(simple, dim=1))


def lag_groups(settings: Settings) -> Tensor:
    """Recent lags stand alone. Older ones pool by phase of the season, or in growing blocks."""
    lag, own = np.arange(settings.lookback)[::-1], settings.own_lags
    pool = np.log(np.maximum(lag, own) / own) // np.log(POOL_GROWTH)
    for number, season in enumerate(settings.seasons):
        phase = lag % season * min(season, MOST_PHASES) // season
        # A longer season takes over at the lags from which it reaches into the horizon.
        applies = lag + settings.horizon >= season if number else True
        pool = np.where(applies, number * MOST_PHASES + phase, pool)
    label = np.where(lag < own, lag, own + pool)
    return torch.from_numpy(np.unique(label, return_inverse=True)[1])
