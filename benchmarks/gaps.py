"""Remove regular gaps from a file's series, fill them, and compare with a straight line.

python benchmarks/gaps.py PATH [COLUMN ...] [--length 12] [--every 103] [--seeds 3]

A column's score is the MAE of `fill_gaps` over the line's, as a mean of the seeds. Columns combine
by geometric mean. Keep `--every` out of step with the seasons, so that gaps fall at all phases.
"""

import argparse

import numpy as np
import pandas as pd
import torch

from crcnn_lib import CRCNN, HCNN, Forecaster, read_series
from crcnn_lib.forecasting.gaps import fill_gaps

NETWORKS = {"crcnn": CRCNN, "hcnn": HCNN, "linear": None}


def relative_mae(frame: pd.DataFrame, length: int, every: int, n_seeds: int) -> pd.DataFrame:
    into_gap = np.arange(len(frame)) % every - every // 2
    holed = frame.copy()
    holed.loc[(into_gap >= 0) & (into_gap < length)] = np.nan
    truth = frame.where(holed.isna())
    line_error = (holed.interpolate(limit_direction="both") - truth).abs().mean()

    # Forecaster.fill_gaps makes this call too, but would first train a forecaster for each seed.
    seasons = Forecaster("naive", horizon=1).fit(holed).settings.seasons
    values = torch.tensor(holed.to_numpy())
    scores = {}
    for name, network in NETWORKS.items():
        fills = [fill_gaps(values, seasons, network, {}, seed, "cpu") for seed in range(n_seeds)]
        errors = [(truth - fill.numpy()).abs().mean() for fill in fills]
        scores[name] = pd.DataFrame(errors).mean() / line_error
    table = pd.DataFrame(scores).T
    return table.assign(all=np.exp(np.log(table).mean(axis=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("columns", nargs="*")
    parser.add_argument("--length", type=int, default=12)
    parser.add_argument("--every", type=int, default=103)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    frame = read_series(args.path, columns=args.columns or None)
    print(relative_mae(frame, args.length, args.every, args.seeds).round(3).to_string())


if __name__ == "__main__":
    main()
