"""Find lone wild values, such as a 9999 for "no reading", which would wreck a regression."""

import torch
from torch import Tensor
from torch.nn.functional import pad

WILD = 10  # times a large move: the one that nine in ten moves stay below


def spike_limit(values: Tensor) -> Tensor:
    """Return how far a value of each series may stand out."""
    moves = values.diff(dim=0).abs()
    large = moves.where(moves > 0, torch.nan).nanquantile(0.9, dim=0)
    return WILD * large.nan_to_num(torch.inf)


def without_spikes(values: Tensor, limit: Tensor, season: int) -> Tensor:
    """Blank each value that is beyond the limit from both neighbours and from its last season.

    The newest value has no neighbour after it yet. It stays, since it may start a new level.
    """

    def distance(lag: int) -> Tensor:
        earlier = pad(values, (0, 0, lag, 0), value=torch.nan)[: len(values)]
        return (values - earlier).abs()

    from_previous = distance(1)
    from_next = from_previous.roll(-1, dims=0)
    repeats_season = distance(season) <= limit
    is_spike = (from_previous > limit) & (from_next > limit) & ~repeats_season
    return values.masked_fill(is_spike, torch.nan)
