"""The networks that a hybrid can use: the library's own, or a reader's, behind one interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from threading import RLock
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from crcnn_lib.checks import check_shape
from crcnn_lib.forecasting.settings import Settings
from crcnn_lib.nn import CRCNN, HCNN, LSTM, Output

Module = Callable[[int, int], nn.Module]  # (n_features, n_known) -> a reader's network
LSTM_COST = 12  # in sweeps of the same size; a reader's network is taken to cost as much
_GLOBAL_GENERATOR = RLock()  # the threads of a Dask worker share it


@dataclass(frozen=True)
class Network:
    """How to build and train one kind of network."""

    # (settings, n_features, n_known, members, seed) -> a module that is called like an HCNN
    build: Callable[..., Any]
    cost: Callable[[int], int]  # of a training step in sweeps, given n_branches
    sweep: type[HCNN] | None = None  # its class, if it is built on the sweep
    optimizer: str = "rotated"
    lr_factor: float = 1.0


def build_hcnn(settings: Settings, n_features: int, n_known: int, members: int, seed: int) -> HCNN:
    """The default recipe takes the gated form, and the published one does not."""
    gated = settings.recipe == "default"
    return HCNN(n_features, settings.n_state, members, n_known=n_known, gated=gated, seed=seed)


def build_crcnn(
    settings: Settings, n_features: int, n_known: int, members: int, seed: int
) -> CRCNN:
    """As :func:`build_hcnn`."""
    sizes = n_features, settings.n_state, settings.n_branches, members
    return CRCNN(*sizes, n_known=n_known, gated=settings.recipe == "default", seed=seed)


def build_lstm(
    settings: Settings, n_features: int, n_known: int, members: int, seed: int
) -> "Plugged":
    """One LSTM for each member."""
    sizes = n_features, n_known, settings.n_state
    return Plugged([LSTMForecast(*sizes, seed + i) for i in range(members)], seed)


def build_own(
    module: Module, settings: Settings, n_features: int, n_known: int, members: int, seed: int
) -> "Plugged":
    """One of a reader's modules for each member."""
    with _seeded(seed):
        modules = [module(n_features, n_known) for _ in range(members)]
    if not all(isinstance(each, nn.Module) and list(each.parameters()) for each in modules):
        raise TypeError(f"{module!r} must return an nn.Module with parameters, got {modules[0]!r}")
    return Plugged(modules, seed)


def ordinary(build: Callable[..., "Plugged"]) -> Network:
    """Describe a network of ordinary modules, which train with plain Adam."""
    return Network(build, lambda _: LSTM_COST, optimizer="adam", lr_factor=0.5)


def own(module: Module) -> Network:
    """Describe a reader's network."""
    return ordinary(partial(build_own, module))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Ordinary modules draw from PyTorch's global generator: seed it, and put it back after."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Plugged(nn.ModuleList):
    """Ordinary modules, each ``module(history, horizon, known) -> [batch, horizon, feature]``."""

    def __init__(self, modules: list[nn.Module], seed: int) -> None:
        super().__init__(modules)
        self.seed, self.n_batches = seed, 0

    def forward(self, history: Tensor, horizon: int, known: Tensor, mirror: None = None) -> Output:
        """Stack the members' forecasts. They get zeros for missing values, and give no fit."""
        batch, time, feature = history.shape
        self.n_batches += self.training  # so that dropout differs from batch to batch
        with _seeded(self.seed + self.training * self.n_batches):
            forecasts = [module(history.nan_to_num(), horizon, known) for module in self]
        for forecast in forecasts:
            check_shape(
                "the module's output", forecast, batch=batch, horizon=horizon, feature=feature
            )
        answer = pad(torch.stack(forecasts), (0, 0, time, 0))
        return Output(answer[None], answer, time)


class LSTMForecast(nn.Module):
    """An LSTM that reads the history, and then runs on over the horizon on known inputs alone."""

    def __init__(self, n_features: int, n_known: int, n_state: int, seed: int) -> None:
        super().__init__()
        self.lstm = LSTM(n_features + 1 + n_known, n_state, n_features, seed=seed)

    def forward(self, history: Tensor, horizon: int, known: Tensor) -> Tensor:
        """The output after step t is the forecast for step t + 1."""
        flagged = pad(pad(history, (0, 1), value=1), (0, 0, 0, horizon))
        return self.lstm.unroll(torch.cat([flagged, known], dim=2))[0][:, -horizon - 1 : -1]
