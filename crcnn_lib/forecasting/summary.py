"""Say in words what a fit found, what it used, what it left out, and what each part is worth."""

import textwrap
from collections.abc import Hashable, Sequence

import numpy as np
from torch import Tensor

from crcnn_lib.forecasting.fitted import Fitted

PARTS = {
    "repeating": "repeating the past",
    "mean": "the mean of the training data",
    "simple": "the best of the last value, the last season, the mean and the median",
    "ridge": "plus a ridge regression on its errors",
    "zero-shot": "the pretrained model, as it comes",
    "fine-tuning": "fine-tuned on this data",
    "linear": "combined with the linear model",
    "networks": "plus the networks",
    "format 1 base": "the model without any network",
}
MOST_NAMED = 6  # series or inputs in one sentence
WIDTH = 88


class Summary(str):
    """Text that a notebook shows as it is, with no quotation marks."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def summarise(name: str, fitted: Fitted) -> Summary:
    """Describe a fitted model, whose kind is called ``name``."""
    found = [_data(name, fitted), _seasons(fitted), *_floors(fitted), *_inputs(fitted)]
    caution = (
        "These errors also chose the weights, so they flatter a little: compare() is the test."
    )
    paragraphs = [textwrap.fill(text, WIDTH) for text in (" ".join(found), caution)]
    return Summary("\n\n".join([paragraphs[0], _worth(fitted), paragraphs[1]]))


def _data(name: str, fitted: Fitted) -> str:
    layout = fitted.layout
    end = layout.index(layout.end - 1, layout.end).astype(str)[0]
    n_series, horizon = len(layout.columns), layout.settings.horizon
    return f"{name}, fitted on {n_series:,} series up to {end}, with a horizon of {horizon}."


def _seasons(fitted: Fitted) -> str:
    settings = fitted.layout.settings
    lengths = sorted({*settings.seasons, settings.long_season} - {1})
    if not lengths:
        return "No season was offered to it."
    return f"It was offered a season of {' and of '.join(map(str, lengths))} steps."


def _floors(fitted: Fitted) -> list[str]:
    floored = fitted.floor_for(fitted.recent) == 0
    if not floored.any():
        return []
    return [f"It will not go below zero for {_some(fitted.layout.columns, floored)}."]


def _inputs(fitted: Fitted) -> list[str]:
    layout, sentences = fitted.layout, []
    effects = [x for name, x in fitted.engine.named_buffers() if name.endswith("effect") and len(x)]
    if layout.known_columns and not effects:
        seen_by = "only by the networks" if "networks" in fitted.stages else "by no part"
        return [f"The known inputs are used {seen_by}."]
    for name, effect in zip(layout.known_columns, effects[0] if effects else [], strict=True):
        sizes = [
            f"{size:+.3g} to {series!r}"
            for series, size in zip(layout.columns, effect.tolist(), strict=True)
            if size
        ]
        adds = f"adds {_listed(sizes)}" if sizes else "showed no effect beyond chance"
        sentences.append(f"One more of the input {name!r} {adds}.")
    return sentences


def _worth(fitted: Fitted) -> str:
    """One line a part: the error with it, and what it changed."""
    errors = fitted.held_out_mae.numpy()
    scored = (errors > 0).all(axis=0)
    if not scored.any():
        return "No part could be scored: the series are too short, or forecast without error."
    relative = np.exp(np.log(errors[:, scored] / errors[0, scored]).mean(axis=1))
    season = fitted.layout.settings.season
    naive = "the last season" if season > 1 else "the last value"
    lines = [f"Error on held-out parts of the data, where repeating {naive} scores 1:"]
    for row, stage in enumerate(fitted.stages[1:], start=1):
        text = PARTS[stage]
        if row > 1:
            changed = ~np.isclose(errors[row], errors[row - 1], rtol=1e-9, atol=0, equal_nan=True)
            text += ": " + _change(fitted, 1 - relative[row] / relative[row - 1], changed)
        start = f"  {relative[row]:5.2f}  "
        lines.append(textwrap.fill(start + text, WIDTH, subsequent_indent=" " * len(start)))
    return "\n".join(lines)


def _change(fitted: Fitted, gain: float, changed: np.ndarray) -> str:
    if changed.any():
        size = f"{abs(gain):.1%} {'less' if gain >= 0 else 'more'} error"
        return f"{size}; used for {_some(fitted.layout.columns, changed)}"
    if fitted.too_short:
        return "left out, since the history is too short to show that it helps"
    return "left out, since it did not clearly help"


def _some(columns: Sequence[Hashable], chosen: np.ndarray | Tensor) -> str:
    names = [repr(name) for name, is_chosen in zip(columns, chosen, strict=True) if is_chosen]
    if len(names) == len(columns) > 1:
        return "both series" if len(names) == 2 else f"all {len(names):,} series"
    return _listed(names)


def _listed(items: list[str]) -> str:
    more = len(items) - MOST_NAMED
    return ", ".join(items[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
