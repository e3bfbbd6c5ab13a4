"""Keeps Python's cycle collector out of bulk reads, where it would take longer than the parsing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():
                # This files the new objects under the oldest generation without visiting them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
