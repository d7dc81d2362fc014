"""The times and names that a model was fitted with, and the way from frames to its tensors."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from crcnn_lib.forecasting.engines.interface import Panel
from crcnn_lib.forecasting.grid import checked_positions
from crcnn_lib.forecasting.settings import Settings
from crcnn_lib.forecasting.timeline import Timeline


@dataclass(frozen=True)
class Layout:
    """Where the training data lay. A *position* numbers a time along the timeline."""

    timeline: Timeline
    settings: Settings
    columns: list[Hashable]
    known_columns: list[Hashable]
    index_name: Hashable
    end: int  # the position after the last row

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Layout":
        """Undo ``dataclasses.asdict``, and JSON's turning of tuples into lists."""
        return cls(
            Timeline(**saved["timeline"]),
            Settings(**{name: _tuples(value) for name, value in saved["settings"].items()}),
            list(_tuples(saved["columns"])),
            list(_tuples(saved["known_columns"])),
            _tuples(saved["index_name"]),
            saved["end"],
        )

    def index(self, start: int, stop: int) -> pd.Index:
        """Return the times at a range of positions."""
        try:
            return self.timeline.times(np.arange(start, stop)).rename(self.index_name)
        except pd.errors.OutOfBoundsDatetime as error:
            raise ValueError(
                "the horizon runs past the last date that the index can hold; shorten it, or "
                "use frame.index.as_unit('s')"
            ) from error

    def frame(self, values: Tensor, index: pd.Index) -> pd.DataFrame:
        """Return a copy of [time, series] with its times and names."""
        return pd.DataFrame(values.numpy(), index, pd.Index(self.columns), copy=True)

    def tail(self, frame: pd.DataFrame) -> tuple[Tensor, int]:
        """Return the rows that a forecast reads, a season at least, and the position after them."""
        positions = checked_positions(frame.index, self.timeline)
        end = int(positions[-1]) + 1
        start = end - int(np.clip(end - positions[0], self.settings.season, self.settings.reach))
        values = _place(frame, positions - start, end - start)
        # A series that fell silent before these rows brings its last value along.
        for column in values.isnan().all(dim=0).nonzero()[:, 0].tolist():
            seen = frame.iloc[:, column].dropna()
            if seen.empty:
                raise ValueError(f"column {self.columns[column]!r} is empty; it needs a value")
            values[0, column] = seen.iloc[-1]
        return values, end

    def known_values(self, known: pd.DataFrame | None, start: int, stop: int) -> Tensor:
        """Look up the known inputs at a range of positions; NaN where there are none."""
        if known is None:
            shape = stop - start, len(self.known_columns)
            return torch.full(shape, torch.nan, dtype=torch.float64)
        return _place(known, self.timeline.positions(known.index, "known") - start, stop - start)

    def require(self, known: Tensor, needed: Tensor, start: int, stop: int) -> None:
        """Refuse known inputs, from position ``start`` on, that lack a value that is needed."""
        if len(lacking := (known.isnan() & needed).nonzero()):
            (row, column), times = lacking[0].tolist(), self.index(start, stop)
            raise ValueError(
                f"the known input {self.known_columns[column]!r} has no value at {times[row]}; "
                f"pass known= with rows from {times[0]} to {times[-1]}"
            )

    def panel(self, values: Tensor, known: Tensor, end: int) -> Panel:
        """Join values that stop before ``end`` to their clock and their known inputs, bridged."""
        if known.isnan().any():
            known = torch.tensor(pd.DataFrame(known.numpy()).ffill().bfill().to_numpy().copy())
        positions = np.arange(end - len(values), end + self.settings.horizon)
        return Panel(values, known, torch.tensor(self.timeline.clock(positions)))


def _place(frame: pd.DataFrame, rows: np.ndarray, n_rows: int) -> Tensor:
    """Put each of the frame's rows where ``rows`` says, if that is in range; NaN elsewhere."""
    first, stop = rows.searchsorted([0, n_rows])
    values = np.full((n_rows, frame.shape[1]), np.nan)
    values[rows[first:stop]] = frame.to_numpy()[first:stop]
    return torch.from_numpy(values)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
