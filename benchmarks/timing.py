"""Measure a process's wall time and peak memory. As a script, it runs any `dala` command:

python benchmarks/timing.py score work/run
"""

import json
import os
import subprocess
import sys
import time


def time_python(*arguments, environment=None):
    """Run Python with `arguments`. Return `wall` in seconds, and the peak RSS as `gb`."""
    start_time = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, env=os.environ | (environment or {})
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Exit code {os.waitstatus_to_exitcode(status)} from: {' '.join(command)}")
    return {"wall": time.perf_counter() - start_time, "gb": usage.ru_maxrss / 2**20}


def time_dala(*arguments):
    return time_python("-m", "textattack_dala", *arguments)


def load_or_measure(path, measure):
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


if __name__ == "__main__":
    print("{wall:.1f} s, {gb:.2f} GB".format(**time_dala(*sys.argv[1:])))
