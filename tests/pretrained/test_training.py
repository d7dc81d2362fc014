"""The simulator, the loss, and pretraining with its resumption."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from crcnn_lib.pretrained import QUANTILES, Mixer, load_mixer, pretraining
from crcnn_lib.pretrained.dice import autoregress
from crcnn_lib.pretrained.simulator import CALENDARS, Simulator
from crcnn_lib.pretrained.training import pinball_loss


def test_autoregress_is_scipys_filter():
    shocks = np.random.default_rng(0).normal(size=(1, 50))
    expected = signal.lfilter([1], [1, -1.1, 0.4], shocks)
    assert_allclose(autoregress(shocks, np.array([[1.1]]), np.array([[-0.4]])), expected)


@pytest.mark.parametrize("calendar", CALENDARS, ids=lambda each: f"{each.seasons}-{each.rows}")
def test_the_simulator_is_seeded_and_varied(calendar):
    one, other = (
        Simulator(np.random.default_rng(0), calendar, 200, calendar.rows).draw() for _ in range(2)
    )
    assert_array_equal(one, other)
    assert one.shape == (200, calendar.rows) and not np.isinf(one).any()
    for trait in np.isnan(one), one == 0, one < 0:
        assert 0.02 < trait.any(axis=1).mean() < 0.6


def test_the_true_quantiles_are_where_the_loss_comes_to_rest():
    actual = torch.tensor(stats.gamma(3).ppf(np.linspace(0, 1, 20_001)[1:-1]))[:, None]
    truth = torch.tensor(stats.gamma(3).ppf(QUANTILES))
    slopes = []
    for shift in 0, 0.2:
        quantiles = (truth + shift).requires_grad_()
        pinball_loss(quantiles.expand(len(actual), 1, -1), actual).backward()
        slopes.append(quantiles.grad)
    assert (slopes[1] > 0).all() and (slopes[0].abs() < 0.2 * slopes[1]).all()


def test_a_missing_outcome_teaches_nothing():
    quantiles = torch.arange(17.0).repeat(2, 1, 1).requires_grad_()
    pinball_loss(quantiles, torch.tensor([[3.0], [torch.nan]])).backward()
    assert quantiles.grad[0].any() and not quantiles.grad[1].any()


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(pretraining, "ROUND", 10)
    monkeypatch.setattr(pretraining, "BATCH", 128)


def test_pretraining_learns_and_resumes_to_the_same_weights(tiny, tmp_path, monkeypatch):
    checkpoint, batches = tmp_path / "checkpoint.pt", pretraining.batches
    pretraining.pretrain(tmp_path / "straight", checkpoint, steps=30)

    def interrupted(*arguments, **options):
        for number, batch in enumerate(batches(*arguments, **options)):
            if number == 15:
                raise KeyboardInterrupt
            yield batch

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pretraining, "batches", interrupted)
        pretraining.pretrain(tmp_path / "resumed", checkpoint, steps=30)
    assert torch.load(checkpoint)["done"] == 10
    with pytest.raises(ValueError, match="other steps or seed; delete it"):
        pretraining.pretrain(tmp_path / "resumed", checkpoint, steps=40)
    pretraining.pretrain(tmp_path / "resumed", checkpoint, steps=30)
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "straight").read_bytes()
    assert not checkpoint.exists()

    features, actual = next(batches(Mixer().bank, seed=99))
    with torch.no_grad():
        untrained, brief, shipped = (
            (net(features)[..., QUANTILES.index(0.5)] - actual).abs().log1p().nanmean()
            for net in (Mixer(), load_mixer(tmp_path / "straight"), load_mixer())
        )
    assert shipped < brief < untrained
