"""Lay a frame on its regular grid of times, or say why it does not fit."""

import numpy as np
import pandas as pd

from crcnn_lib.data.frames import check_size
from crcnn_lib.forecasting.timeline import Timeline

LEAST_OBSERVED = 4


def regular(frame: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    """Add a row of NaN for each absent time."""
    first, last = checked_positions(frame.index, timeline)[[0, -1]]
    check_size(int(last - first) + 1, frame.shape[1], "with its absent times, the data")
    return frame.reindex(timeline.times(np.arange(first, last + 1)).rename(frame.index.name))


def checked_positions(index: pd.Index, timeline: Timeline) -> np.ndarray:
    """Number the times along the grid, after making sure that no date is mistyped."""
    positions, n = timeline.positions(index), len(index)
    steps, span = np.diff(positions), int(positions[-1] - positions[0]) + 1
    if span == n:
        return positions
    if n > 8 and steps.min() > 1:
        raise ValueError(
            f"the rows are at least {steps.min()} steps apart, counted at the spacing that the "
            "model was fitted on; resample them, or fit a new model"
        )
    # A mistyped year strands a few rows far from the rest, or makes up most of the span.
    n_beyond = np.minimum(np.arange(1, n), np.arange(n - 1, 0, -1))
    stranded = (steps > 10 * n_beyond) & (steps >= timeline.cycles().get("year", 100))
    if stranded.any() or steps.max() > max(span / 2, 100) or span > 10 * n:
        at = stranded.argmax() if stranded.any() else steps.argmax()
        raise ValueError(
            f"the times jump {steps[at]:,} steps from {index[at]} to {index[at + 1]}, and "
            f"{n:,} of {span:,} are present. Is a date mistyped? If the gap is real, keep the "
            "rows after it, or add its rows as NaN with frame.reindex()"
        )
    return positions


def check_columns(frame: pd.DataFrame) -> None:
    """Refuse columns that are too empty to learn from, or that never overlap."""
    observed = frame.notna().to_numpy()
    if sparse := list(frame.columns[observed.sum(axis=0) < LEAST_OBSERVED]):
        raise ValueError(
            f"the columns {sparse} are empty or have fewer than {LEAST_OBSERVED} values; "
            f"drop them: frame.dropna(axis=1, thresh={LEAST_OBSERVED})"
        )
    first, last = observed.argmax(axis=0), len(frame) - 1 - observed[::-1].argmax(axis=0)
    if first.max() > last.min():
        raise ValueError(
            f"the series never overlap: {frame.columns[last.argmin()]!r} ends at "
            f"{frame.index[last.min()]}, before {frame.columns[first.argmax()]!r} starts at "
            f"{frame.index[first.max()]}. Fit each on its own: frame[name].dropna()"
        )
