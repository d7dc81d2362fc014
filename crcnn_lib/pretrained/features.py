"""What the network reads: the smoothers' forecasts and track records, free of any unit."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

NONE, SHORT, LONG = 0, 1, 2


class Smoother(NamedTuple):
    """One row of the bank."""

    season: int  # NONE, SHORT or LONG
    decay: float  # the weight that a value keeps after one season
    in_logs: bool = False  # where growth and seasons multiply
    stubborn: bool = False


# The rows only need to cover the range: the network learns which to believe.
BANK = (
    *(Smoother(NONE, decay) for decay in (0.3, 0.6, 0.82, 0.94, 0.995)),
    *(Smoother(SHORT, decay) for decay in (0.02, 0.45, 0.75, 0.96)),
    *(Smoother(LONG, decay) for decay in (0.1, 0.55, 0.88)),
    *(Smoother(NONE, decay, in_logs=True) for decay in (0.7, 0.96)),
    *(Smoother(SHORT, decay, in_logs=True) for decay in (0.02, 0.6, 0.92)),
    Smoother(LONG, 0.75, in_logs=True),
    Smoother(SHORT, 0.85, stubborn=True),
    Smoother(SHORT, 0.8, in_logs=True, stubborn=True),
)
FARTHEST = 300.0  # in units: what any one number can claim
STEEPEST = 3.0  # in units a step


class Features(NamedTuple):
    """Everything about some series, origins and steps. Forecasts are (y - anchor) / unit."""

    history: Tensor  # [series, origin, fact]: how the series behaves, and each smoother's errors
    step: Tensor  # [series, origin, step, fact]: how far ahead, and the errors at that phase
    levels: Tensor  # [series, origin, step, candidate]: forecasts that leave out further drift
    drifts: Tensor  # [series, origin, step, candidate]: what a trend would add to them
    floor: Tensor  # [series, origin]: where zero is, if the series has rested on it; else -inf
    anchor: Tensor  # [series, origin]: the last credible value; NaN before the first
    unit: Tensor  # [series, origin]: the recent mean move


def encode(
    series: Tensor, seasons: tuple[int, ...], origins: Tensor, targets: Tensor, bank: Tensor
) -> Features:
    """Describe each series at each origin, from the rows before it alone.

    Args:
        series: [series, time] in float64, with NaN for a gap.
        seasons: The season lengths on offer. The shortest and the longest are used.
        origins: [series, origin]: numbers of rows seen, in rising order.
        targets: [series, origin, step]: the rows to forecast.
        bank: The table of smoothers.
    """
    from crcnn_lib.pretrained import history, smoothers  # these load Numba, so not before now

    short, long = min(seasons, default=1), max(seasons, default=1)
    values, seen, wanted = (x.contiguous().numpy() for x in (series, origins, targets))
    weights = np.stack([history.credibility(row, short, long) for row in values])
    described = [history.describe(values[s], weights[s], short, seen[s]) for s in range(len(seen))]
    stands, lags, facts = (torch.from_numpy(np.stack(x)) for x in zip(*described, strict=True))
    smoothed = smoothers.run_bank(
        values, weights, bank.numpy(), (1, short, long), seen, wanted, stands.numpy()
    )
    candidates, drifts, phase_errors, records = map(torch.from_numpy, smoothed)
    anchor, unit, lowest, last_row = stands.unbind(dim=2)

    divisor = unit + 1e-300
    lags = _bounded((lags - anchor[..., None]) / divisor[..., None])
    height = (anchor / divisor).nan_to_num().clamp(-1e4, 1e4).float()
    never_negative = lowest >= 0
    floor = torch.where(lowest == 0, -height, -torch.inf)
    whole_series = [
        squash(height).where(never_negative, 0) / 2,
        never_negative.float(),
        (lowest == 0).float(),
        torch.full_like(height, np.log(min(short, 100)) / 2),
        torch.full_like(height, np.log(min(long / short, 52)) / 2),
    ]
    errors, residuals = records[..., :-3].flatten(2), records[..., -3:].flatten(2)
    past = [
        torch.stack(whole_series, dim=2),
        facts.float(),
        squash(lags),
        _log_size(errors),
        squash(_bounded(residuals)),
    ]

    # After a gap, a forecast reaches as much further as the last value is old.
    ahead = (targets - last_row[..., None]).float()
    angle = 2 * torch.pi * ahead / short
    distance = [
        ahead.clamp(max=2000).log() / 2 - 1,
        1 / ahead,
        (ahead / short).clamp(max=3),
        (ahead / long).clamp(max=3),
        angle.cos(),
        angle.sin(),
    ]
    step = torch.cat([torch.stack(distance, dim=3), _log_size(phase_errors)], dim=3)

    zero = torch.zeros_like(ahead)[..., None]  # the anchor itself, and no drift
    newest = lags[:, :, None, :1].clamp(-30, 30).expand_as(zero)  # credible or not
    levels = torch.cat([zero, newest, _bounded(candidates.flatten(3))], dim=3)
    limit = FARTHEST + STEEPEST * ahead[..., None]
    drifts = torch.cat([zero, drifts.nan_to_num().clamp(-limit, limit)], dim=3)
    return Features(torch.cat(past, dim=2), step, levels, drifts, floor, anchor, unit)


def _bounded(x: Tensor) -> Tensor:
    return x.nan_to_num().clamp_(-FARTHEST, FARTHEST).float()


def _log_size(error: Tensor) -> Tensor:
    return (_bounded(error) + 0.002).log_() / 2


def squash(x: Tensor) -> Tensor:
    """Like x near zero, and like its logarithm far from it."""
    return x.abs().log1p_().copysign_(x)
