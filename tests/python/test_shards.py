"""A sweep sharded with GNU parallel. $RETRYSTORM names the binary."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("RETRYSTORM") or ROOT / "target/release/retrystorm").resolve()
SWEEP = [
    *("run", "herd", "--trials", "10", "--require", "lost == 0"),
    *("--vary", "workload.clients=30..70:10", "--vary", "server.limit.requests.rate=10/s,20/s"),
]
POINTS = 10
POLICIES = 5


def rows(folder):
    return json.loads((folder / "result.json").read_bytes())["rows"]


@pytest.mark.parametrize("count", [2, 3])
def test_merged_shards_equal_the_unsharded_result(tmp_path, count):
    def call(*command):
        subprocess.run(command, cwd=tmp_path, check=True, timeout=120)

    numbers = [str(number) for number in range(1, count + 1)]
    shard = [BINARY, *SWEEP, "--threads", "1", "--shard", f"{{}}/{count}", "--out", "shard-{}"]
    call("parallel", "--quote", "--jobs", "2", *shard, ":::", *numbers)
    folders = [tmp_path / f"shard-{number}" for number in numbers]
    call(BINARY, "merge", *reversed(folders), "--out", "merged")
    call(BINARY, *SWEEP, "--out", "whole")

    sizes = [len(rows(folder)) for folder in folders]
    assert min(sizes) > 0
    assert sum(sizes) == len(rows(tmp_path / "whole")) == POINTS * POLICIES
    assert (tmp_path / "merged/result.json").read_bytes() == (tmp_path / "whole/result.json").read_bytes()
