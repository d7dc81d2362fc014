"""Everything that a fit produces: an engine, its held-out errors, and the end of the data."""

from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from crcnn_lib.data.frames import as_frame
from crcnn_lib.forecasting.defaults import choose_origins
from crcnn_lib.forecasting.engines.baselines import repeat
from crcnn_lib.forecasting.engines.evidence import ENOUGH_BLOCKS, count_blocks
from crcnn_lib.forecasting.engines.interface import Job, Panel, declare, last
from crcnn_lib.forecasting.engines.kinds import Kind
from crcnn_lib.forecasting.engines.rows import around
from crcnn_lib.forecasting.floor import heads_through_zero, never_negative, rests_on_zero
from crcnn_lib.forecasting.forecast import Forecast
from crcnn_lib.forecasting.layout import Layout


class Fitted(nn.Module):
    """A module, so that its ``state_dict`` holds every number that must be saved."""

    recent: Tensor
    recent_known: Tensor
    floor: Tensor  # 0 for a series that was never negative in training, else -inf
    rests: Tensor  # whether the training data showed that floor to be real
    held_out_mae: Tensor  # [stage, series]

    def __init__(self, kind: Kind, layout: Layout, seed: int, device: str) -> None:
        super().__init__()
        self.layout = layout
        sizes = len(layout.columns), len(layout.known_columns)
        self.engine = kind.engine(Job(layout.settings, *sizes, seed, device))
        self.stages: list[str] = []  # the naive forecast, then each part that the engine adds
        self.too_short = False  # for costly parts to be tried
        declare(self, "recent", "recent_known", "floor", "rests", "held_out_mae")

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Take a saved ``state_dict``. Buffers get their shapes from it; weights must fit."""
        for name, _ in list(self.named_buffers()):
            owner, _, attribute = name.rpartition(".")
            if name in tensors:
                setattr(self.get_submodule(owner), attribute, tensors[name])
        self.load_state_dict(tensors)

    @torch.no_grad()
    def fit(self, frame: pd.DataFrame, known: pd.DataFrame | None) -> None:
        """Fit the engine to a regular frame, and calibrate the intervals on its held-out errors."""
        layout, settings, end = self.layout, self.layout.settings, self.layout.end
        values, start = torch.from_numpy(frame.to_numpy().copy()), end - len(frame)
        layout.index(end, end + settings.horizon)  # refuses a horizon that has no dates
        inputs = layout.known_values(known, start, end + settings.horizon)
        # Gaps in an input are bridged, unless they are most of it.
        past, observed = inputs[: len(values)], values.isfinite().any(dim=1)
        mostly_absent = past[observed].isnan().double().mean(dim=0) > 0.5
        layout.require(past, observed[:, None] & mostly_absent, start, end)

        self.recent = layout.tail(frame)[0]
        self.recent_known = inputs[-len(self.recent) - settings.horizon :].clone()
        floored = never_negative(values) & (settings.nonnegative is not False)
        self.floor = values.new_zeros(len(floored)).where(floored, -torch.inf)
        self.rests = rests_on_zero(values)
        panel = layout.panel(values, inputs, end)
        # Empty rows at the end would leave the newest held-out block with nothing to score.
        self._learn(panel.head(max(int(observed.nonzero().max()) + 1, settings.season + 2)))
        # Training can diverge. That must fail now, while the earlier fit is still in place.
        if settings.steps or settings.tuning_steps:
            known_at_end = panel.known[-len(self.recent_known) :]
            self.forecast(layout.panel(self.recent, known_at_end, end), end)

    def _learn(self, panel: Panel) -> None:
        settings, values = self.layout.settings, panel.values
        origins = choose_origins(settings, *values.shape)
        naive = repeat(values, origins, settings.horizon, settings.season)
        stages = {"naive": naive} | self.engine.fit(panel, origins)

        # Score every stage on the same forecasts: those of a series that has begun, and held out.
        scored = naive.isfinite() & last(stages).isfinite()
        actual = around(values, origins, 0, settings.horizon).where(scored, torch.nan)
        floor = self.floor_for(values)
        errors = [actual - forecasts.maximum(floor) for forecasts in stages.values()]
        self.held_out_mae = torch.stack([error.abs().nanmean(dim=(0, 1)) for error in errors])
        self.stages = list(stages)
        self.too_short = count_blocks(origins, settings.horizon) < ENOUGH_BLOCKS
        self.engine.calibrate(panel, origins, errors[-1])

    def floor_for(self, values: Tensor) -> Tensor:
        """Return the floor of each series, given a history that may be newer than the fit."""
        settings, floored = self.layout.settings, never_negative(values)
        if settings.nonnegative is None:
            real = self.rests | rests_on_zero(values)
            floored &= real | ~heads_through_zero(values, settings.horizon)
        return self.floor.where(floored, -torch.inf)

    def panel(self, data: Any, known: Any) -> tuple[Panel, int]:
        """Return the end of ``data``, or of the training data, and the position after it."""
        layout = self.layout
        if known is not None and not layout.known_columns:
            raise ValueError("this model was fitted without known inputs; pass known= to fit too")
        values, end = self.recent, layout.end
        if data is not None:
            values, end = layout.tail(as_frame(data, layout.columns))
        if known is not None:
            known = as_frame(known, layout.known_columns, "known")
        return layout.panel(values, self._known(known, values, end), end), end

    @torch.no_grad()
    def forecast(self, panel: Panel, end: int) -> Forecast:
        """Forecast from the end of a panel."""
        n, layout, floor = len(panel.values), self.layout, self.floor_for(panel.values)
        parts, (levels, offsets) = self.engine.predict(panel)
        quantiles = parts.point + offsets
        finite = quantiles.isfinite().flatten(0, 1).all(dim=0)
        if not finite.all():
            raise FloatingPointError(
                f"the forecast of {layout.columns[int(finite.int().argmin())]!r} is not finite: "
                "its values are too large, or the model has diverged; rescale the data, or fit "
                "again with a lower lr="
            )
        index = layout.index(end - n, end + layout.settings.horizon)
        return Forecast(
            point=layout.frame(parts.point[0].maximum(floor), index[n:]),
            base=layout.frame(parts.base[0].maximum(floor), index[n:]),
            retro=layout.frame(parts.retro[0], index[n:]),
            members=(parts.base + parts.added)[:, 0].maximum(floor).numpy(),
            history=layout.frame(panel.values, index[:n]),
            _levels=levels.numpy(),
            _quantiles=quantiles.numpy(),
            _floor=floor.numpy(),
        )

    def _known(self, known: pd.DataFrame | None, values: Tensor, end: int) -> Tensor:
        """Merge the inputs given now with those kept from the fit, around position ``end``."""
        layout, horizon = self.layout, self.layout.settings.horizon
        start, stop, kept_from = end - len(values), end + horizon, layout.end - len(self.recent)
        given = layout.known_values(known, start, stop)
        kept = around(self.recent_known, torch.tensor([end - kept_from]), len(values), horizon)[0]
        inputs = given.where(given.isfinite(), kept)

        # A past gap is bridged. Observed times that no table of inputs reached are not a gap.
        at = torch.arange(start, stop)
        given_from = stop if known is None else int(layout.timeline.positions(known.index[:1])[0])
        needed = (at < given_from) & ((at < kept_from) | (at >= layout.end))
        needed[: len(values)] &= values.isfinite().any(dim=1)
        needed[len(values) :] = True
        layout.require(inputs, needed[:, None], start, stop)
        return inputs
