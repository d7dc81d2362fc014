"""Rewrite what an earlier release saved in today's terms, with the same forecasts."""

from typing import Any

import torch
from torch import Tensor

Saved = tuple[dict[str, Any], dict[str, Tensor]]


def from_format_1(facts: dict[str, Any], tensors: dict[str, Tensor]) -> Saved:
    """Format 1 had a linear base, symmetric intervals, and a floor under any positive series."""
    settings, model = facts["layout"]["settings"], facts["model"]
    hybrid = "engine.weight" in tensors
    linear = "engine.base." if hybrid else "engine." if model == "linear" else None
    settings.update(
        base="linear" if linear else None,
        long_season=max(settings["seasons"], default=1),
        memory=0,
        tuning_steps=0,
    )
    if hybrid:
        facts["overrides"]["base"] = "linear"  # so that a refit gives the same kind of model
    facts["stages"] = ["naive", "format 1 base", "networks"]
    if not hybrid and settings["recipe"] == "default":
        facts["stages"], tensors["held_out_mae"] = facts["stages"][:2], tensors["held_out_mae"][:2]
    facts["too_short"] = False

    half_widths = tensors.pop("intervals.quantiles")  # of the intervals of 0%, 1%, ... 99%
    n_series, beyond = (
        half_widths.shape[2],
        torch.linspace(0, 0.99, 100, dtype=torch.float64)[1:] / 2,
    )
    intervals = f"{linear or 'engine.'}intervals."
    renamed = {
        name.replace("engine.linear.", "engine.base.").replace(".encoder.", ".features."): tensor
        for name, tensor in tensors.items()
    }
    offsets = [-half_widths[1:].flip(0), torch.zeros_like(half_widths[:1]), half_widths[1:]]
    renamed[intervals + "levels"] = 0.5 + torch.cat([-beyond.flip(0), beyond.new_zeros(1), beyond])
    renamed[intervals + "quantiles"] = torch.cat(offsets)
    renamed[intervals + "typical"] = renamed.pop("intervals.typical")
    renamed[intervals + "growth"] = half_widths.new_zeros(n_series)  # no wider after a gap
    renamed[intervals + "skip_flat_start"] = torch.tensor(False)
    renamed["rests"] = renamed["floor"] == 0

    no_limit = half_widths.new_full((n_series,), torch.inf)  # spikes were kept
    if linear:
        renamed[linear + "choice"] = torch.zeros(n_series, dtype=torch.int64)  # the last value
        renamed[linear + "limit"] = no_limit
    if hybrid:
        renamed["engine.features.limit"] = no_limit
    return facts, renamed


MIGRATIONS = {1: from_format_1}  # each leads to the next version
