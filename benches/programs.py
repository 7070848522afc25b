"""Times a trial of `retrystorm exec`, beside the CPU time of the same program against `serve` on the real clock.

The programs are those of `examples/exec`, with more items. It needs Node, and openai and tenacity for Python.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from servers import HOST, RETRYSTORM, serve

EXAMPLES = Path(__file__).parent.parent / "examples/exec"
ITEMS = 3000
BURST, RATE = 1200, 900
ROUNDS = 3


def environment(port: int) -> dict[str, str]:
    url = f"http://{HOST}:{port}"
    return {**os.environ, "API_URL": url, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy"}


def cpu_seconds(command: list[str]) -> float:
    with serve(BURST, RATE) as port:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, env=environment(port), check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def trial_seconds(command: list[str]) -> float:
    flags = ["herd", f"--burst={BURST}", f"--rate={RATE}/s", "--set=server.latency=1ms", "--trials=1"]
    started = time.perf_counter()
    subprocess.run(
        [RETRYSTORM, "exec", *flags, "--", *command], env=environment(8429), check=True, capture_output=True
    )
    return time.perf_counter() - started


def main() -> None:
    print("| program | its own CPU time | a trial, with its start | ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for interpreter, name in [(sys.executable, "job.py"), ("node", "job.mjs")]:
            program = Path(folder, name)
            program.write_text((EXAMPLES / name).read_text().replace("60", str(ITEMS)))
            command = [interpreter, str(program)]
            rounds = [(cpu_seconds(command), trial_seconds(command)) for _ in range(ROUNDS)]
            own, trial = map(median, zip(*rounds, strict=True))
            print(f"| `{name}` | {own:.1f} s | {trial:.1f} s | {trial / own:.1f}× |")


if __name__ == "__main__":
    main()
