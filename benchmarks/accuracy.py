"""Score the default models out of sample, on the bundled data or on a file.

python benchmarks/accuracy.py [--seed 0] [--models NAME ...]
    [--file PATH HORIZON SEASON [COLUMN ...]]

A model is fitted on the first 80% and forecasts from up to 60 origins in the rest. A column's
score is its MAE over the seasonal naive forecast's, and columns combine by geometric mean.
"""

import argparse

import numpy as np
import pandas as pd

from crcnn_lib import Forecaster, backtest, datasets, read_series
from crcnn_lib.forecasting import score

BUNDLED = {  # horizon, and the naive forecast's season
    "us_macro": (8, 1),
    "us_employment": (6, 1),
    "sunspots": (11, 1),
    "el_nino": (12, 12),
    "oil_prices": (12, 1),
    "seattle_weather": (14, 1),
    "co2": (100, 52),
    "airport_weather": (96, 24),
    "solar": (24, 24),
}


def relative_mae(
    frame: pd.DataFrame, horizon: int, season: int, seed: int, kinds: list[str]
) -> dict[str, float]:
    models = {name: Forecaster(name, horizon, seed=seed) for name in kinds}
    naive = Forecaster("seasonal_naive", horizon, seasons=[season] if season > 1 else [])
    scores = score(backtest(models | {"naive": naive}, frame, level=0.8), frame)
    ratios = np.log(scores["mae"].unstack("model").div(scores["mae"]["naive"], axis=0))
    return {
        **np.exp(ratios[list(models)].mean()),
        f"{kinds[0]} covers": scores["coverage"][kinds[0]].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--file", nargs="+")
    parser.add_argument("--models", nargs="+", default=["crcnn", "pretrained", "linear"])
    args = parser.parse_args()
    if args.file:
        path, horizon, season, *columns = args.file
        tasks = {path: (read_series(path, columns=columns or None), int(horizon), int(season))}
    else:
        tasks = {name: (getattr(datasets, name)(), *task) for name, task in BUNDLED.items()}
    table = pd.DataFrame(
        {name: relative_mae(*task, args.seed, args.models) for name, task in tasks.items()}
    ).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
