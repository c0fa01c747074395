"""Progress on standard error, for work that lasts long enough to need it."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(label: str | None, total: float) -> Any:
    """A bar that appears after two seconds. Without a label it never does."""
    return tqdm(
        desc=label,
        total=total,
        delay=2,
        mininterval=0.2 if sys.stderr.isatty() else 5,  # a log file needs fewer lines
        miniters=0,
        leave=False,
        disable=label is None,
        bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed}, about {remaining} left",
    )
