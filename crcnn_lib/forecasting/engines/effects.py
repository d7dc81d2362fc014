"""What a unit of each known input adds to each series. An engine forecasts what is left."""

import torch
from torch import Tensor

from crcnn_lib.forecasting.engines.volatility import TINY, mean_move


def known_effects(values: Tensor, known: Tensor, seasons: tuple[int, ...]) -> Tensor:
    """Return [input, series]. Changes are regressed on changes, so trends do not mislead."""
    effects = values.new_zeros(known.shape[1], values.shape[1])
    if not known.shape[1]:
        return effects
    known = known[: len(values)]
    # Changes over one step or over a season, whichever leaves the series calmer.
    lags = [1, *(season for season in seasons if 2 * season <= len(values))]
    calmest = torch.stack([mean_move(values, lag) for lag in lags]).nan_to_num(torch.inf).argmin(0)
    for series, column in enumerate(values.T):
        lag = lags[calmest[series]]
        change, moves = column[lag:] - column[:-lag], known[lag:] - known[:-lag]
        seen = change.isfinite()
        if seen.sum() > 2 * (known.shape[1] + 1):
            effects[:, series] = _slopes(moves[seen], change[seen])
    return effects


def _slopes(x: Tensor, y: Tensor) -> Tensor:
    """Least squares, with each slope shrunk by the share of it that chance could explain."""
    x, y = x - x.mean(dim=0), y - y.mean()
    unit = x.square().mean(dim=0).sqrt() + TINY
    x = x / unit
    n_rows, n_inputs = x.shape
    inverse = torch.linalg.inv(x.T @ x + 1e-6 * n_rows * torch.eye(n_inputs))
    slopes = inverse @ x.T @ y
    noise = (y - x @ slopes).square().sum() / (n_rows - n_inputs - 1)
    # A second solve, in which a slope's prior variance is its square less that of its error.
    # Inputs that move together then share their effect, and do not all lose it.
    prior = (slopes.square() - noise / n_rows).clamp(min=0)
    system = prior[:, None] * (x.T @ x) + (noise + TINY) * torch.eye(n_inputs)
    return torch.linalg.lstsq(system, (prior * (x.T @ y))[:, None]).solution[:, 0] / unit
