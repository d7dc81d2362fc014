"""Progress bars for long calls. A quick call shows none, and a finished one leaves none."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
DELAY = 2  # seconds before a bar appears


def with_progress(
    items: Iterable[T], label: str, total: int | None = None, show: bool = True
) -> Iterable[T]:
    """Yield the items, under a bar if a person is watching."""
    hidden = not (show and _interactive())
    return tqdm(items, label, total, leave=False, delay=DELAY, disable=hidden)


def _interactive() -> bool:
    """Whether this is a terminal, or a kernel whose front end can take input."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return sys.stderr.isatty() or getattr(getattr(shell, "kernel", None), "_allow_stdin", False)
