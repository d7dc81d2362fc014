"""Adam along the principal axes of a matrix's gradients, as chapter 7 builds it by hand."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

REFRESH = 50  # steps between new axes, which change slowly and are costly to find


class RotatedAdam(torch.optim.Optimizer):
    """AdamW that rescales each [member, n, n] matrix along its own axes, not entry by entry.

    The entries of a state are strongly correlated, so the loss has narrow valleys that lie
    askew to the weights. This is the idea of SOAP (Vyas and others, 2024). Parameters of other
    shapes are rescaled entry by entry, and members stay independent. With ``member_axis=False``
    the matrices are those of ordinary layers, [output, input].
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float = 0.0,
        member_axis: bool = True,
    ) -> None:
        matrix_ndim = 3 if member_axis else 2
        super().__init__(
            parameters, {"lr": lr, "weight_decay": weight_decay, "matrix_ndim": matrix_ndim}
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update every parameter that has a gradient."""
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    is_matrix = weight.ndim == group["matrix_ndim"]
                    move = _move(weight.grad, self.state[weight], is_matrix)
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(move, alpha=group["lr"])


def _move(gradient: Tensor, state: dict[str, Any], is_matrix: bool) -> Tensor:
    if not state:
        state.update(mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient), count=0)
    count = state["count"] = state["count"] + 1
    mean, recency = state["mean"].lerp_(gradient, 0.05), max(0.01, 1 / count)
    if not is_matrix:
        return mean / (state["square"].lerp_(gradient.square(), recency).sqrt() + 1e-10)
    for side, product in ("rows", gradient @ gradient.mT), ("columns", gradient.mT @ gradient):
        state[side] = state.get(side, product).lerp_(product, recency)
    if count % REFRESH == 1 or count in (5, 15):
        state["u"], state["v"] = _axes(state["rows"]), _axes(state["columns"])
    u, v = state["u"], state["v"]
    square = state["square"].lerp_((u.mT @ gradient @ v).square(), recency)
    move = u @ ((u.mT @ mean @ v) / (square.sqrt() + 1e-10)) @ v.mT
    return move.where(gradient != 0, 0)  # a rotation mixes all weights; masked ones must stay zero


def _axes(moments: Tensor) -> Tensor:
    return torch.linalg.eigh(moments.nan_to_num(0, 0, 0).double()).eigenvectors.to(moments.dtype)
