import os
import subprocess
import sys

LOOP = """
from pulseward.core.compiling import compiled
from ward import (
    scale,
)
from ward.steps import step

@compiled
def loop(value):
    return step(value) * scale.FACTOR
"""
STEP = """
from pulseward.core.compiling import compiled
from .offset import OFFSET

@compiled
def step(value):
    return value {} OFFSET
"""


def test_a_loop_is_compiled_once_and_again_when_anything_that_it_uses_changes(tmp_path):
    (package := tmp_path / "ward").mkdir()

    def result_after(**sources):
        for name, source in sources.items():
            (package / f"{name}.py").write_text(source)
            # An image or a wheel may give every version of a file the same time.
            os.utime(package / f"{name}.py", (1, 1))
        script = "from ward.loops import loop; print(loop(10), len(loop.stats.cache_hits))"
        done = subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, check=True)
        return tuple(map(int, done.stdout.split()))

    first = {"__init__": "", "loops": LOOP, "steps": STEP.format("+"), "offset": "OFFSET = 1", "scale": "FACTOR = 2"}
    assert result_after(**first) == (22, 0)
    assert result_after(unrelated="FACTOR = 9") == (22, 1)
    assert result_after(scale="FACTOR = 3") == (33, 0)
    assert result_after(steps=STEP.format("-")) == (27, 0)
    assert result_after(offset="OFFSET = 2") == (24, 0)
