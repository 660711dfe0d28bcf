"""Progress output and disk caching for the embeddings that a command computes."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from hpopt.proteins.esm import configure_embedding

_UPDATE_INTERVAL_SECONDS = 3


def show_embedding_progress(write_line: Callable[[str], None]) -> AbstractContextManager[None]:
    last_update = -math.inf

    def on_progress(completed: int, total: int) -> None:
        nonlocal last_update
        if completed == total or time.monotonic() - last_update > _UPDATE_INTERVAL_SECONDS:
            last_update = time.monotonic()
            write_line(f"Embedding sequences: {completed:,} of {total:,}")

    return configure_embedding(on_progress)
