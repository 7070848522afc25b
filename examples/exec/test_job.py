"""Twenty minutes of `job.py`, in a few seconds. Run it with `pytest`."""

import os
import subprocess
import sys
from pathlib import Path


def test_the_job_survives_a_ten_minute_limit():
    done = subprocess.run(
        [sys.executable, "-m", "retrystorm", "exec", "ten-minute-limit.toml", "--", sys.executable, "job.py"],
        cwd=Path(__file__).parent,
        env={**os.environ, "OPENAI_BASE_URL": "https://127.0.0.1:8429/v1", "OPENAI_API_KEY": "dummy"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
