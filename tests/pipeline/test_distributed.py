"""A collective operation must tolerate a large delay between processes."""

import subprocess
import sys

import pytest
from helpers import find_free_port

# Two processes, with torch's default timeout reduced to 1 s. One of them sleeps for 1.5 s.
SCRIPT = """
import os, sys, time
from datetime import timedelta
import torch
from textattack_dala.inference.distributed import gather_json
from textattack_dala.inference.runtime import get_process_state

torch.distributed.distributed_c10d.default_pg_timeout = timedelta(seconds=1)
child = os.fork()
rank = str(int(not child))
os.environ.update(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=sys.argv[1], CUDA_VISIBLE_DEVICES="")
get_process_state()
time.sleep(0 if child else 1.5)
assert gather_json(rank) == ["0", "1"]
group = torch.distributed.group.WORLD._get_backend(torch.device("cpu"))
assert group.options._timeout >= timedelta(days=1)
if child:
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_the_collective_timeout_exceeds_the_torch_default():
    command = [sys.executable, "-c", SCRIPT, str(find_free_port())]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr[-3000:]
