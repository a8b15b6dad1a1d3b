"""Python runs this at its start when this folder is in PYTHONPATH. It moves the wall clock, which then runs on."""

import os
import time

_SHIFT = int(os.environ["CLOCK_SHIFT_MS"]) * 10**6
_real_ns = time.time_ns

time.time_ns = lambda: _real_ns() + _SHIFT
time.time = lambda: time.time_ns() / 10**9
