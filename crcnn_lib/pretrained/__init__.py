"""A small recurrent forecaster, trained on simulated series only. Tensors in, tensors out.

Read ``smoothers.py``, ``features.py`` and ``network.py`` for the model, ``simulator.py`` for what
it believes, and ``training.py`` for how it learns. ``QUANTILES`` are the levels that it forecasts.

Example:
    >>> QUANTILES[0], len(QUANTILES)
    (0.005, 17)
"""

from crcnn_lib.pretrained.inference import Reading, forecast
from crcnn_lib.pretrained.network import QUANTILES, Mixer, load_mixer

__all__ = ["QUANTILES", "Mixer", "Reading", "forecast", "load_mixer"]
