"""Time the public calls on a small and a large input: python benchmarks/calls.py"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from timing import in_fresh_process, median_ms, peak_mb

from crcnn_lib import Forecaster, backtest, compare, read_series, write_table
from crcnn_lib.data import Scaler, windows


def hourly(n_rows: int) -> pd.DataFrame:
    """Four daily cycles with slow noise, and one value in a hundred missing."""
    rng, hour = np.random.default_rng(0), np.arange(n_rows)[:, None]
    noise = pd.DataFrame(rng.normal(size=(n_rows, 4))).ewm(alpha=0.1).mean().to_numpy()
    values = (np.sin(2 * np.pi * hour / 24 + np.arange(4)) + 2 * noise).round(4)
    values[rng.random(values.shape) < 0.01] = np.nan
    return pd.DataFrame(values, pd.date_range("1900", periods=n_rows, freq="h"), list("abcd"))


def once_ms(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def measure(n_rows: int) -> dict[str, float]:
    Forecaster("crcnn", 2, steps=1).fit(hourly(100))  # loads the kernel
    frame, model = hourly(n_rows), Forecaster("crcnn", 24)
    ms = {"fit crcnn": once_ms(lambda: model.fit(frame))}
    ms["peak memory so far (MB)"] = peak_mb()
    for name in "pretrained", "linear", "naive":
        ms[f"fit {name}"] = once_ms(partial(Forecaster(name, 24).fit, frame))
    ms["fit zero-shot"] = once_ms(partial(Forecaster("pretrained", 24, steps=0).fit, frame))
    with tempfile.TemporaryDirectory() as folder:
        table, saved = Path(folder, "table.csv"), Path(folder, "model.safetensors")
        quick: dict[str, Callable[[], object]] = {
            "predict()": model.predict,
            "predict(frame)": lambda: model.predict(frame),
            "sensitivity": lambda: model.sensitivity("a"),
            "plot, drawn": lambda: model.predict().plot().canvas.draw(),
            "save": lambda: model.save(saved),
            "load": lambda: Forecaster.load(saved),
            "Scaler.fit, transform, windows": lambda: windows(
                Scaler.fit(frame).transform(frame), 48
            ),
        }
        slow: dict[str, Callable[[], object]] = {
            "fill_gaps": lambda: model.fill_gaps(frame),
            "backtest linear": lambda: backtest(Forecaster("linear", 24), frame),
            "compare linear": lambda: compare(Forecaster("linear", 24), frame),
            "write_table": lambda: write_table(frame, table),
            "read_series": lambda: read_series(table),
        }
        ms |= {name: median_ms(call, seconds=0.5) for name, call in quick.items()}
        plt.close("all")
        return ms | {name: once_ms(call) for name, call in slow.items()}


if __name__ == "__main__":
    times = {f"{n:,} rows (ms)": in_fresh_process(measure, n) for n in (900, 1_000_000)}
    print(pd.DataFrame(times).round(1).to_string())
