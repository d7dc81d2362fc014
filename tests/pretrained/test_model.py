"""The smoothers against least squares, and what the shipped network promises."""

import numpy as np
import pytest
import torch
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from crcnn_lib.pretrained import QUANTILES, Reading, forecast, inference, load_mixer
from crcnn_lib.pretrained.features import LONG, NONE, SHORT, encode
from crcnn_lib.pretrained.history import credibility
from crcnn_lib.pretrained.network import LOWER, MEDIAN, UPPER, WEIGHTS


@pytest.fixture(scope="module")
def net():
    return load_mixer()


def seasonal(n_rows, n_series=1):
    rng, time = np.random.default_rng(0), np.arange(n_rows)[:, None]
    level = 30 + 0.1 * time + 4 * np.sin(2 * np.pi * time / 6)
    return torch.tensor(level + rng.normal(size=(n_rows, n_series)))


@pytest.mark.parametrize("in_logs", [False, True])
@pytest.mark.parametrize(
    "which, season, decay, gaps",
    [(NONE, 1, 0.9, False), (NONE, 1, 1, True), (SHORT, 6, 1, True), (LONG, 18, 1, True)],
)
def test_a_smoother_is_weighted_least_squares(which, season, decay, gaps, in_logs):
    values = seasonal(100)[:, 0]
    values[[20, 21, 77] if gaps else []] = nan
    bank = torch.tensor([[which, decay, in_logs, False]], dtype=torch.float64)
    targets = torch.arange(100, 125)
    x = encode(values[None], (6, 18), torch.tensor([[100]]), targets[None, None], bank)
    with_drift = x.levels[0, 0, :, 3] + (0 if in_logs else x.drifts[0, 0, :, 1])
    found = x.anchor[0] + x.unit[0] * with_drift

    rows = values.isfinite().nonzero()[:, 0].numpy()
    root = np.sqrt(credibility(values.numpy(), 6, 18)[rows] * decay ** (99.0 - rows))
    design = np.c_[np.eye(season)[rows % season], rows]
    y = np.log(values.numpy()[rows]) if in_logs else values.numpy()[rows]
    *intercepts, slope = np.linalg.lstsq(design * root[:, None], y * root)[0]
    expected = np.array(intercepts)[targets % season] + slope * (99 if in_logs else targets.numpy())
    assert_allclose(found, np.exp(expected) if in_logs else expected, rtol=1e-5)


def test_an_outlier_is_doubted_but_a_shift_and_a_yearly_peak_come_to_be_believed():
    values = np.random.default_rng(0).normal(size=200)
    values[40] = values[[70, 82]] = 500
    values[150:] += 500
    values[5] = nan
    weights = credibility(values, 12, 12)
    assert np.flatnonzero(weights < 0.01).tolist() == [5, 40, 70, 150]
    assert np.median(weights) > 0.99


def test_nothing_at_or_after_an_origin_is_read(net):
    values, changed = seasonal(80), seasonal(80)
    changed[50:] = -1e6
    one, other = (
        forecast(net, Reading((6,)), x, torch.tensor([50, 51]), 9) for x in (values, changed)
    )
    assert_array_equal(one[:, 0], other[:, 0])
    assert (one[:, 1] != other[:, 1]).any()


@pytest.mark.parametrize("scale", [1e-60, 1e-6, 1e9, 1e90])
def test_any_scale_gives_the_same_forecast(net, scale):
    origins = torch.tensor([4, 60])
    plain, scaled = (forecast(net, Reading((6,)), x * seasonal(60), origins, 8) for x in (1, scale))
    assert_allclose(scaled / scale, plain, rtol=1e-4, atol=1e-3)


def test_pieces_do_not_change_the_result(net, monkeypatch):
    arguments = net, Reading((6,)), seasonal(90, 5), torch.arange(10, 91, 4), 7
    whole = forecast(*arguments)
    monkeypatch.setattr(inference, "PIECE", 30)
    assert_allclose(forecast(*arguments), whole, rtol=1e-4, atol=1e-3)
    assert (whole.diff(dim=0) > 0).all()


@pytest.mark.parametrize("kept", [0, 0.6, 1])
def test_it_nears_the_exact_answer_for_an_autoregression(net, kept):
    """The true quantiles are known, and the network has to work out ``kept`` from the data."""
    values = np.random.default_rng(0).normal(size=(400, 200))
    for t in range(1, 400):
        values[t] += kept * values[t - 1]
    quantiles = forecast(net, Reading(), torch.tensor(values), torch.tensor([400]), 4)[:, 0].numpy()
    steps = np.arange(4)[:, None]
    centre, spread = kept ** (steps + 1) * values[-1], np.sqrt((kept ** (2 * steps)).cumsum(axis=0))
    assert np.mean(abs(quantiles[MEDIAN] - centre) / spread) < 0.2
    width = np.mean((quantiles[UPPER] - quantiles[LOWER]) / spread)
    assert width == pytest.approx(2 * stats.norm.ppf(0.9), rel=0.1)


def test_the_weights_are_small_and_loading_them_draws_no_random_numbers():
    before = torch.get_rng_state()
    assert load_mixer().bank.shape[1] == 4 and torch.equal(torch.get_rng_state(), before)
    assert WEIGHTS.stat().st_size <= 2_000_000
    assert list(QUANTILES) == sorted(QUANTILES)
