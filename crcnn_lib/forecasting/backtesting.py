"""Judge models as they would have been used: forecast from past origins, seeing nothing later."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from crcnn_lib.checks import check_count, check_number
from crcnn_lib.data.frames import as_frame
from crcnn_lib.forecasting import metrics
from crcnn_lib.forecasting.forecaster import Forecaster
from crcnn_lib.forecasting.grid import regular
from crcnn_lib.forecasting.seasons import find_seasons
from crcnn_lib.forecasting.timeline import Timeline
from crcnn_lib.progress import with_progress

MOST_ORIGINS = 60  # by default
ABOUT_THE_DATA = "seasons", "slow_cycles", "nonnegative"  # settings that baselines must share
Models = Forecaster | Sequence[Forecaster] | Mapping[str, Forecaster]


def backtest(
    model: Models,
    data: Any,
    known: Any = None,
    *,
    start: float | int = 0.8,
    stride: int | None = None,
    refit: int = 0,
    level: float | None = None,
) -> pd.DataFrame:
    """Forecast from rolling origins, and set each forecast beside what happened.

    A fresh copy of the model is fitted on the rows before the first origin, so it does not
    matter whether ``model`` has seen the data. Fits go through joblib: inside
    ``joblib.parallel_config(backend="dask")`` they spread over a cluster, with the same results.

    Args:
        model: A Forecaster; or a list or dict of them, which adds a ``model`` column.
        data: The series, as for :meth:`Forecaster.fit`.
        known: Known inputs over the same times.
        start: The rows before the first origin, as a share (a float) or a count (an int).
        stride: The steps between origins. By default up to 60 origins are spread evenly.
        refit: Fit again at every ``refit``-th origin: ``True`` or 1 at each, 0 never.
        level: Add the columns ``lower``, ``upper`` and ``level`` for this interval, such as 0.8.

    Returns:
        A tidy table: ``origin`` (the last time seen), ``time``, ``step``, ``series``, ``actual``
        and ``forecast``.

    Example:
        >>> from crcnn_lib import datasets
        >>> backtest(Forecaster("naive", horizon=2), datasets.el_nino(), start=730)
              origin       time  step       series  actual  forecast
        0 2010-10-01 2010-11-01     1  temperature   20.44     19.73
        1 2010-10-01 2010-12-01     2  temperature   22.07     19.73
    """
    models, frame = _named(model), _regular(data)
    known = None if known is None else as_frame(known, name="known")
    horizon = max(each.horizon for each in models.values())
    origins = _origins(len(frame), horizon, start, stride)
    every = check_count("refit", int(refit) if isinstance(refit, bool) else refit, least=0)
    every = every or len(origins)
    if level is not None:
        check_number("level", level, 0.01, 0.99)
    jobs = [
        (name, origins[i : i + every]) for name in models for i in range(0, len(origins), every)
    ]
    tasks = [delayed(_run)(models[name].clone(), frame, known, run, level) for name, run in jobs]
    tables = Parallel()(with_progress(tasks, "backtest"))
    if not isinstance(model, Forecaster):
        for (name, _), table in zip(jobs, tables, strict=True):
            table.insert(0, "model", name)
    return pd.concat(tables, ignore_index=True)


def score(
    table: pd.DataFrame,
    data: Any,
    by: str | Sequence[str] = ("model", "series"),
    *,
    season: int | None = None,
    level: float | None = None,
) -> pd.DataFrame:
    """Score a backtest: MAE, RMSE and MASE, and with intervals their coverage and pinball loss.

    MAE, RMSE and pinball are in the series' units. To average over series, read MASE.

    Args:
        table: From :func:`backtest`.
        data: The series. Only the rows up to the first origin are used, for MASE's unit.
        by: Any of ``"model"``, ``"series"``, ``"step"`` and ``"origin"``.
        season: The season of the naive forecast in MASE's unit; by default the calendar's.
        level: The level of the intervals, for a table with no ``level`` column; by default 0.8.

    Example:
        >>> from crcnn_lib import datasets
        >>> data = datasets.el_nino()
        >>> score(backtest(Forecaster("naive", horizon=2), data), data, by="step").shape
        (2, 3)
    """
    keys = [key for key in ([by] if isinstance(by, str) else by) if key != "model" or key in table]
    if unknown := [key for key in keys if key not in table]:
        raise ValueError(f"by must name columns of the table, {list(table)}, got {unknown}")
    frame = _regular(data).loc[: table["origin"].min()]
    if season is None:
        cycles = Timeline.infer(frame.index).cycles()
        season = min(find_seasons(frame.to_numpy(), cycles), default=1)
    unit = dict(zip(frame.columns, metrics.naive_error(frame, season), strict=True))
    if absent := [name for name in table["series"].unique() if name not in unit]:
        raise ValueError(f"data lacks the columns {absent}; pass the data that was backtested")
    tail = (1 - _level_of(table, level)) / 2

    def scores(rows: pd.DataFrame) -> dict[str, float]:
        actual, forecast, size = rows["actual"], rows["forecast"], rows["unit"]
        result = {
            "mae": metrics.mae(actual, forecast),
            "rmse": metrics.rmse(actual, forecast),
            "mase": metrics.mae(actual / size, forecast / size),
        }
        if "lower" in rows:
            quantiles = {tail: rows["lower"], 0.5: forecast, 1 - tail: rows["upper"]}
            result["coverage"] = metrics.coverage(actual, rows["lower"], rows["upper"])
            result["pinball"] = np.mean(
                [metrics.pinball(actual, x, q) for q, x in quantiles.items()]
            )
        return result

    # A series that never changed has no unit, and is left out of MASE.
    table = table.assign(unit=[unit[name] or np.nan for name in table["series"]], all="all")
    groups = table.groupby(keys or ["all"], sort=False)
    return pd.DataFrame([scores(rows) for _, rows in groups], groups.size().index)


def compare(
    model: Models,
    data: Any,
    known: Any = None,
    *,
    by: str | Sequence[str] = "model",
    **options: Any,
) -> pd.DataFrame:
    """Backtest and score models beside the naive, seasonal naive and linear baselines.

    The baselines get the ``seasons``, ``slow_cycles`` and ``nonnegative`` of the first model that
    sets each.

    Args:
        model: A Forecaster, or a list or dict of them with one horizon.
        data: The series.
        known: Known inputs over the same times.
        by: As for :func:`score`; the model is always among the keys.
        **options: Passed to :func:`backtest`. The interval's ``level`` is 0.8 by default.

    Example:
        >>> from crcnn_lib import datasets
        >>> table = compare(Forecaster("linear", horizon=6), datasets.el_nino())
        >>> table["mase"].idxmin()
        'linear'
    """
    models, options = _named(model), {"level": 0.8, **options}
    first = next(iter(models.values()))
    if len(horizons := {each.horizon for each in models.values()}) > 1:
        raise ValueError(f"the models must share one horizon, got {sorted(horizons)}")
    shared: dict[str, Any] = {}
    for each in models.values():
        given = {name: each.overrides[name] for name in ABOUT_THE_DATA if name in each.overrides}
        shared = given | shared
    for name in "linear", "seasonal_naive", "naive":
        models.setdefault(name, Forecaster(name, first.horizon, **shared))
    keys = dict.fromkeys(["model", *([by] if isinstance(by, str) else by)])
    season = min(shared["seasons"], default=1) if "seasons" in shared else None
    table = backtest(models, data, known, **options)
    return score(table, data, list(keys), season=season)


def _run(
    model: Forecaster,
    frame: pd.DataFrame,
    known: pd.DataFrame | None,
    origins: np.ndarray,
    level: float | None,
) -> pd.DataFrame:
    """One job for joblib: fit before the first of these origins, and forecast from each."""
    model.fit(frame.iloc[: origins[0]], known)
    tables = []
    for origin in with_progress(origins, "forecasts"):
        # Passing only what the model reads keeps the work in step with the number of origins.
        recent = frame.iloc[max(origin - model.settings.reach, 0) : origin]
        history = recent if recent.notna().any().all() else frame.iloc[:origin]
        inputs = known
        if known is not None:
            first, stop = known.index.searchsorted(frame.index[[origin - len(recent), origin]])
            inputs = known.iloc[max(first - 1, 0) : stop + model.horizon]
        table = model.predict(history, inputs).to_frame(level or 0.8)
        table.insert(0, "origin", frame.index[origin - 1])
        table.insert(4, "actual", frame.iloc[origin : origin + model.horizon].to_numpy().ravel())
        tables.append(table)
    table = pd.concat(tables)
    return table.assign(level=level) if level else table.drop(columns=["lower", "upper"])


def _level_of(table: pd.DataFrame, given: float | None) -> float:
    levels = set(table["level"].dropna()) if "level" in table else set()
    if given is not None:
        levels.add(check_number("level", given, 0.01, 0.99))
    if len(levels) > 1:
        raise ValueError(
            f"the intervals must have one level, got {sorted(levels)}; score each level's rows "
            "on their own, and leave out level="
        )
    return levels.pop() if levels else 0.8


def _origins(n_rows: int, horizon: int, start: float | int, stride: int | None) -> np.ndarray:
    if isinstance(start, float):
        start = int(check_number("start, as a share,", start, 0, 1) * n_rows)
    first, last = check_count("start", start), n_rows - horizon
    if first > last:
        raise ValueError(
            f"the first origin is after row {first} of {n_rows}, which leaves less than the "
            f"horizon of {horizon} to score; pass start={max(last, 1)} or less"
        )
    if stride is not None:
        return np.arange(first, last + 1, check_count("stride", stride))
    return np.unique(np.linspace(first, last, MOST_ORIGINS).round().astype(int))


def _named(model: Models) -> dict[str, Forecaster]:
    listed = [model] if not isinstance(model, list | tuple) else model
    models: Sequence[Any] = list(model.values()) if isinstance(model, Mapping) else listed
    if not models or not all(isinstance(each, Forecaster) for each in models):
        raise TypeError(f"model must be a Forecaster, or a list or dict of them, got {model!r}")
    if isinstance(model, Mapping):
        return dict(model)
    named = {getattr(each.model, "__name__", str(each.model)): each for each in models}
    if len(named) < len(models):
        raise ValueError("two models are of one kind; name them: {'small': ..., 'large': ...}")
    return named


def _regular(data: Any) -> pd.DataFrame:
    frame = as_frame(data)
    return regular(frame, Timeline.infer(frame.index))
