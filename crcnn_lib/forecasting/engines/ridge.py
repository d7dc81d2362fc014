"""Ridge regression from windows to a horizon, with its penalty chosen on held-out blocks."""

import torch
from torch import Tensor

from crcnn_lib.forecasting.engines.rows import held_out_blocks

PENALTIES = torch.logspace(-5, 1, 7, dtype=torch.float64)  # times the features' mean square
N_FOLDS = 4
LEAST_ERROR = 0.3  # of the usual error, so that no window with a lucky fit takes over


def ridge(gram: Tensor, cross: Tensor, penalties: Tensor) -> Tensor:
    """Solve (XᵀX + λ I) w = Xᵀy for each penalty, as [penalty, feature, step]."""
    identity = torch.eye(len(gram), dtype=gram.dtype)
    unit = gram.diagonal().mean() + 1e-200
    systems = gram + penalties[:, None, None] * unit * identity
    return torch.stack([torch.linalg.solve(system, cross) for system in systems])


def cross_validated_ridge(
    x: Tensor, y: Tensor, scale: Tensor, origins: Tensor
) -> tuple[Tensor, Tensor]:
    """Return coefficients [feature, step], and forecasts that leave each origin's block out.

    ``x`` is [origin, feature], and ``y`` is [origin, step] with NaN where it is missing.
    ``scale`` is the size of each window, so that restless times do not outweigh calm ones.
    """
    horizon, seen = y.shape[1], y.isfinite()
    # A missing target counts as an error of 0, and its window for that much less.
    share_seen, targets = seen.double().mean(dim=1), y.nan_to_num()
    weighted = x * (share_seen / _error_size(x, targets, share_seen, scale))[:, None]

    guesses = y.new_zeros(len(PENALTIES), *y.shape)
    for fold in range(N_FOLDS):
        training, held_out = held_out_blocks(origins, fold, N_FOLDS, 1, horizon)
        rows = weighted[training].T
        guesses[:, held_out] = x[held_out] @ ridge(
            rows @ x[training], rows @ targets[training], PENALTIES
        )
    best = int(((guesses - y).abs() / scale[:, None]).nansum(dim=(1, 2)).argmin())
    return ridge(weighted.T @ x, weighted.T @ targets, PENALTIES[[best]])[0], guesses[best]


def _error_size(x: Tensor, y: Tensor, share_seen: Tensor, scale: Tensor) -> Tensor:
    """A first fit's error in each window. Squares divided by it are like absolute errors."""
    weighted = x * (share_seen / scale)[:, None]
    (first,) = ridge(weighted.T @ x, weighted.T @ y, PENALTIES.median()[None])
    error = (x @ first - y).abs().mean(dim=1)
    usual = scale * ((error / scale).mean() + 1e-6)
    return error + LEAST_ERROR * usual
