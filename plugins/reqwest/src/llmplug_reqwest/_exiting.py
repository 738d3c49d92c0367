"""Keeps Python from shutting down while Rust's thread is waking an event loop.

The loop's `call_soon_threadsafe` frees the GIL, and a short program can reach its end before that
thread has it back. Python would then end the thread, which aborts the process.
"""

import atexit
import sys
import time
from types import FrameType

_LONGEST_WAIT = 2.0


@atexit.register
def _wait_for_wakes() -> None:
    end = time.monotonic() + _LONGEST_WAIT
    while any(map(_is_waking, sys._current_frames().values())) and time.monotonic() < end:
        time.sleep(0.001)


def _is_waking(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code.co_name != "call_soon_threadsafe":
        frame = frame.f_back
    return frame is not None
