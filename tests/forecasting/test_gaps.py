import numpy as np
import pandas as pd
import pytest
import torch
from torch import nan
from torch.testing import assert_close

from crcnn_lib import CRCNN, HCNN, Forecaster, datasets
from crcnn_lib.forecasting.gap_guesses import straight_line
from crcnn_lib.forecasting.gaps import fill_gaps, gap_lengths

QUICK = {"steps": 60}


def fill(values, seasons=(), network=None, seed=0, **overrides):
    return fill_gaps(values, seasons, network, QUICK | overrides, seed, "cpu")


def with_gaps(values, length, every):
    gap = (torch.arange(len(values)) + every // 2) % every < length
    return values.masked_fill(gap[:, None], nan)


def against_the_line(filled, holed, truth):
    """The MAE in the gaps over the straight line's, by series."""
    line = torch.tensor(pd.DataFrame(holed.numpy()).interpolate(limit_direction="both").to_numpy())
    return (filled - truth).abs().nansum(dim=0) / (line - truth).abs().nansum(dim=0)


def noise(*shape):
    return torch.from_numpy(np.random.default_rng(0).normal(size=shape))


def wave(n_rows, period):
    return torch.sin(2 * torch.pi * torch.arange(n_rows).double() / period)[:, None]


@pytest.fixture(scope="module")
def weather():
    return torch.tensor(datasets.airport_weather().to_numpy())


@pytest.fixture(scope="module")
def jitter():
    """Noise about a level: a network soon learns to beat the line, which joins two errors."""
    return with_gaps(noise(1500, 1), length=3, every=29)


@pytest.mark.parametrize("network", [None, HCNN, CRCNN])
def test_two_hour_gaps_are_never_clearly_worse_than_the_line(weather, network):
    holed = with_gaps(weather, length=2, every=23)
    ratios = against_the_line(fill(holed, (24, 168), network), holed, weather)
    assert ratios.max() < 1.02
    assert ratios.min() < 0.95


def test_short_gaps_do_not_suffer_for_long_ones(weather):
    short = with_gaps(weather, length=1, every=47)
    holed = with_gaps(short, length=20, every=101)
    truth = weather.where(gap_lengths(holed.isnan()) == 1, nan)
    assert against_the_line(fill(holed, (24, 168), HCNN), holed, truth).max() < 1.02


@pytest.mark.parametrize("seasons", [(24, 168), (7, 364), (12,), (5000,)])
def test_a_false_season_does_no_harm(seasons):
    walks = noise(1000, 8).cumsum(dim=0)
    holed = with_gaps(walks, length=5, every=53)
    assert against_the_line(fill(holed, seasons), holed, walks).max() < 1.02


def test_each_series_earns_its_own_weight():
    truth = torch.cat([wave(1000, 24) + noise(1000, 1) / 20, noise(1000, 1).cumsum(dim=0)], dim=1)
    holed = with_gaps(truth, length=12, every=103)
    seasonal, walk = against_the_line(fill(holed, (24, 168)), holed, truth)
    assert seasonal < 0.15
    assert walk < 1.02


def test_an_hour_that_is_always_missing_is_no_worse_than_the_line():
    truth = wave(1000, 24) + noise(1000, 1) / 20
    holed = truth.clone()
    holed[6::24] = nan
    assert against_the_line(fill(holed, (24,)), holed, truth) < 1.02


@pytest.mark.parametrize("network", [HCNN, CRCNN])
def test_either_network_earns_a_weight_where_it_helps(jitter, network):
    assert against_the_line(fill(jitter, (), network), jitter, noise(1500, 1)) < 0.95


@pytest.mark.parametrize(
    "change",
    [
        {"members": 3},
        {"n_state": 8},
        {"n_branches": 5},
        {"steps": 80},
        {"lr": 0.01},
        {"seed": 1},
        {"network": HCNN},
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_setting_changes_the_result(jitter, change):
    changed = fill(jitter, **{"network": CRCNN} | change)
    assert not torch.equal(changed, fill(jitter, network=CRCNN))


def test_the_seed_fixes_the_result_and_other_settings_are_ignored(jitter):
    assert torch.equal(fill(jitter, (), HCNN), fill(jitter, (), HCNN, n_branches=5, lookback=9))


def test_no_steps_means_no_network(jitter):
    assert torch.equal(fill(jitter, (), CRCNN, steps=0), fill(jitter, (), None))


def test_the_forecaster_passes_its_settings_on(jitter):
    settings = {"members": 3, "n_state": 12, "steps": 50, "seed": 4}
    model = Forecaster("hcnn", 1, seasons=[5], **settings).fit(jitter.numpy())
    filled = torch.tensor(model.fill_gaps(jitter.numpy()).to_numpy())
    assert_close(filled, fill(jitter, (5,), HCNN, **settings))


def test_the_network_does_not_fill_the_ends(jitter):
    holed = jitter.clone()
    holed[:3] = holed[-3:] = nan
    ends = [0, 1, 2, -3, -2, -1]
    assert_close(fill(holed, (), CRCNN)[ends], straight_line(holed)[ends])


@pytest.mark.parametrize("n_rows", [2, 5, 40, 400])
def test_awkward_series_are_filled_and_observations_kept(n_rows):
    values = noise(n_rows, 5) * torch.tensor([1, 1, 0, 1e150, 1], dtype=torch.float64)
    values[1:, 0] = nan  # one observation
    values[1::2, 1:4] = nan  # every other one: ordinary, constant and huge
    before = values.clone()
    filled = fill(values, (24, 168), CRCNN, steps=3)
    assert filled.isfinite().all()
    assert_close(filled.where(values.isfinite(), nan), before, rtol=0, atol=0, equal_nan=True)
    assert_close(values, before, rtol=0, atol=0, equal_nan=True)


def test_gap_lengths():
    missing = torch.tensor([1, 1, 0, 1, 0, 0, 1, 1, 1]).bool()[:, None]
    assert gap_lengths(missing)[:, 0].tolist() == [2, 2, 0, 1, 0, 0, 3, 3, 3]
