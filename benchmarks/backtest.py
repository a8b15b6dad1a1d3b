"""Times a backtest against its floor: pandas reading the same input, and writing the same output.

python benchmarks/backtest.py FILE
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd


def main(file: str) -> None:
    with TemporaryDirectory() as folder:
        began = time.monotonic()
        subprocess.run([Path(sys.executable).with_name("pulseward"), "backtest", file, "--out", folder], check=True)
        wall, used = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu, least = used.ru_utime + used.ru_stime, floor(file, Path(folder))
    print(f"backtest: {wall:.1f} s, {cpu:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB")
    print(f"pandas: {least:.1f} s of CPU; the backtest takes {cpu / least:.1f} times that")


def floor(file: str, out: Path) -> float:
    results = {path: pd.read_csv(path) for path in out.iterdir()}
    began = time.process_time()
    pd.read_csv(file)
    for path, table in results.items():
        table.to_csv(path, index=False)
    return time.process_time() - began


if __name__ == "__main__":
    main(sys.argv[1])
