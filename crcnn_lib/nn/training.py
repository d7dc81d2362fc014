"""One training loop for the HCNN and the CRCNN, on a whole history or on windows."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from crcnn_lib.checks import check_choice, check_count, check_number, check_shape
from crcnn_lib.nn.losses import gap_loss, horizon_loss, mirror_loss, past_loss
from crcnn_lib.nn.mirroring import FutureBias
from crcnn_lib.nn.models import HCNN
from crcnn_lib.nn.rotated import RotatedAdam
from crcnn_lib.nn.stopping import EarlyStopping
from crcnn_lib.nn.threads import threads_to_kernel
from crcnn_lib.progress import with_progress

N_CHECKS = 20
OPTIMIZERS: dict[str, Any] = {
    "adam": partial(torch.optim.AdamW, fused=True),
    "rotated": RotatedAdam,
}


class Examples(NamedTuple):
    """Windows to train or validate on. A whole history is a single window.

    Attributes:
        past: [window, time, feature]; NaN where nothing was observed.
        future: What followed, as [window, horizon, feature], for a loss on the horizon.
        known: The known inputs, as [window, time + horizon, n_known].
        hidden: Values withheld from ``past``, in its shape and NaN elsewhere, for a gap loss.

    Example:
        >>> windows = torch.zeros(100, 35, 2)
        >>> Examples(past=windows[:, :30], future=windows[:, 30:]).take(slice(8)).past.shape
        torch.Size([8, 30, 2])
    """

    past: Tensor
    future: Tensor | None = None
    known: Tensor | None = None
    hidden: Tensor | None = None

    def to(self, device: str | torch.device) -> "Examples":
        """Return the windows on another device."""
        return Examples(self.past.to(device), *(x if x is None else x.to(device) for x in self[1:]))

    def take(self, rows: Tensor | slice) -> "Examples":
        """Return some of the windows."""
        rest = (None if part is None else part[rows] for part in self[1:])
        return Examples(self.past[rows], *rest)


@dataclass(frozen=True)
class TrainingLog:
    """The losses of a call to :func:`train`.

    Attributes:
        loss: The training loss, as [step, member].
        validation: The error of held-out forecasts, as [check, member]; no rows without any.
        checked_at: The number of steps taken at each check.

    Example:
        >>> train(HCNN(1, 4, members=2, seed=0), torch.ones(1, 9, 1), steps=3).loss.shape
        torch.Size([3, 2])
    """

    loss: Tensor
    validation: Tensor
    checked_at: list[int]


@threads_to_kernel()
def train(
    net: HCNN,
    data: Tensor | Examples,
    horizon: int | None = None,
    *,
    steps: int = 500,
    lr: float = 0.01,
    batch_size: int = 32,
    error: str = "squared",
    past_weight: float = 1.0,
    weight_decay: float = 0.0,
    optimizer: str = "adam",
    forcing: Callable[[float], float] | None = None,
    mirror: FutureBias | None = None,
    validation: Examples | None = None,
    patience: int = 5,
    progress: bool = True,
    seed: int = 0,
) -> TrainingLog:
    """Train ``net`` in place with Adam, and leave it in evaluation mode.

    The loss is ``past_weight`` times the past loss, plus the horizon loss if ``data`` has a
    future, the gap loss if it has hidden values, and the mirror loss if there is a ``mirror``.
    Members share only their batches.

    Args:
        net: The network.
        data: Histories as [window, time, feature], or :class:`Examples`.
        horizon: Taken from the future, the mirror or the validation data if left out, else 0.
        steps: The number of updates.
        lr: The peak learning rate. It rises over the first tenth of the steps, then falls to 0.
        batch_size: The most windows in one update.
        error: ``"squared"`` or ``"absolute"``.
        past_weight: The weight of the past loss.
        weight_decay: AdamW's decay.
        optimizer: ``"adam"``, or ``"rotated"`` for Adam along the principal axes of each
            matrix's gradients, which costs more for a step and needs far fewer.
        forcing: A schedule for partial teacher forcing: it maps progress, from 0 to 1, to
            ``net.forcing``. For example ``lambda progress: 1 - 0.5 * progress``.
        mirror: A table with a row for each window, trained beside the network.
        validation: Held-out examples with a future, forecast 20 times during training with
            mirroring off. Each member ends with the weights that forecast them best;
            the mirror's table is not wound back with them.
        patience: A member stops after this many checks without improvement.
        progress: Show a progress bar, in a terminal or a notebook only.
        seed: Fixes the order of the windows.

    Raises:
        FloatingPointError: If the loss becomes NaN or infinite.

    Example:
        >>> history = torch.sin(torch.arange(60.0) / 3).reshape(1, 60, 1) / 2
        >>> log = train(HCNN(1, 8, seed=0), history, steps=200)
        >>> bool(log.loss[-1] < log.loss[0] / 10)
        True
    """
    data = data if isinstance(data, Examples) else Examples(data)
    horizon = _check(data, horizon, mirror, validation)
    check_count("steps", steps)
    check_number("past_weight", past_weight, 0, math.inf)
    if not past_weight and data.future is None and data.hidden is None:
        raise ValueError("with past_weight=0 and no data.future there is nothing to learn from")
    batches = _shuffled(len(data.past), check_count("batch_size", batch_size), seed)
    check_choice("optimizer", optimizer, OPTIMIZERS)
    check_number("lr", lr, 0, math.inf)
    optimizers = [OPTIMIZERS[optimizer](net.parameters(), lr, weight_decay=weight_decay)]
    optimizers += [] if mirror is None else [mirror.optimizer(lr)]
    stopping = EarlyStopping(net, check_count("patience", patience))
    losses, checks = [], {}

    net.train()
    for step in with_progress(range(1, steps + 1), "training", show=progress):
        if forcing is not None:
            net.forcing = check_number("forcing(progress)", forcing(step / steps), 0, 1)
        rows = next(batches)
        stand_in = None if mirror is None else mirror(rows)
        loss = _loss(net, data.take(rows), horizon, stand_in, error, past_weight)
        _check_finite([loss], step, lr)
        for each in optimizers:
            each.zero_grad()
        loss.sum().backward()
        for each in optimizers:
            each.param_groups[0]["lr"] = lr * _one_cycle(step, steps)
            each.step()
        losses.append(loss.tolist())
        if validation is not None and step * N_CHECKS // steps > (step - 1) * N_CHECKS // steps:
            checks[step] = _held_out_error(net, validation, horizon, error)
            if stopping.update(checks[step]):
                break
    stopping.restore()
    _check_finite(net.parameters(), len(losses), lr)
    net.eval()
    held_out = torch.stack([*checks.values()]) if checks else torch.empty(0, len(losses[0]))
    return TrainingLog(torch.tensor(losses), held_out.cpu(), list(checks))


def _loss(
    net: HCNN, batch: Examples, horizon: int, mirror: Tensor | None, error: str, past_weight: float
) -> Tensor:
    out = net(batch.past, horizon, batch.known, mirror)
    terms = [past_weight * past_loss(out, batch.past, error)] if past_weight else []
    terms += [] if batch.future is None else [horizon_loss(out, batch.future, error)]
    terms += [] if batch.hidden is None else [gap_loss(out, batch.hidden, error)]
    terms += [] if mirror is None else [mirror_loss(out, mirror, error)]
    return sum(terms[1:], terms[0])


@torch.no_grad()
def _held_out_error(net: HCNN, validation: Examples, horizon: int, error: str) -> Tensor:
    net.eval()
    loss = _loss(net, validation, horizon, None, error, past_weight=0)
    net.train()
    return loss


def _check_finite(tensors: Iterable[Tensor], step: int, lr: float) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise FloatingPointError(
            f"training diverged at step {step}; scale the data to about ±1, or lower lr={lr}"
        )


def _one_cycle(step: int, steps: int) -> float:
    """A straight rise over the first tenth, times a cosine that falls towards zero."""
    return min(1, 10 * step / steps) * (1 + math.cos(math.pi * (step - 1) / steps)) / 2


def _shuffled(n: int, batch_size: int, seed: int) -> Iterator[Tensor]:
    """Yield batches of window numbers for ever, each pass in a new order."""
    rng = np.random.default_rng(seed)
    while True:
        yield from torch.from_numpy(rng.permutation(n)).tensor_split(math.ceil(n / batch_size))


def _check(
    data: Examples, horizon: int | None, mirror: FutureBias | None, validation: Examples | None
) -> int:
    """Refuse parts that do not fit together, and return the horizon."""
    check_shape("data", data.past, window=None, time=None, feature=None)
    if data.past.isnan().all():
        raise ValueError("data is all NaN, so there is nothing to learn from")
    for name, part in zip(data._fields[1:], data[1:], strict=True):
        if part is not None:
            check_shape(f"data.{name}", part, window=len(data.past), time=None, feature=None)
    horizons = {} if horizon is None else {"horizon": horizon}
    if data.future is not None:
        horizons["data.future"] = data.future.shape[1]
    if mirror is not None:
        if data.future is not None:
            raise ValueError("a mirror stands in for the future: pass data.future or mirror")
        if len(mirror.table) != len(data.past):
            raise ValueError(f"mirror has {len(mirror.table)} rows for {len(data.past)} windows")
        horizons["mirror"] = mirror.row_shape[1]
    if validation is not None:
        if not isinstance(validation, Examples) or validation.future is None:
            raise ValueError("validation must be Examples(past, future): it scores forecasts")
        if validation.future.isnan().all():
            raise ValueError("validation.future is all NaN, so there is nothing to score")
        horizons["validation.future"] = validation.future.shape[1]
    if len(set(horizons.values())) > 1:
        raise ValueError(f"these must all have the same horizon, got {horizons}")
    return next(iter(horizons.values()), 0)
