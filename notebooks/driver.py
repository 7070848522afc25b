"""Runs the retrystorm binary and loads what it prints.

A `scenario` is a shipped scenario's name or the text of a scenario file. `flags` are written as in a shell.
"""

import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd


def binary() -> str:
    """$RETRYSTORM, else `retrystorm` on PATH, else this checkout's release build."""
    built = Path(__file__).resolve().parent.parent / "target" / "release" / "retrystorm"
    wanted = os.environ.get("RETRYSTORM")
    found = shutil.which(wanted) if wanted else shutil.which("retrystorm") or shutil.which(built)
    if found:
        return found
    if wanted:
        raise FileNotFoundError(f"RETRYSTORM is {wanted!r}, which is not a program; give an absolute path")
    raise FileNotFoundError("retrystorm not found: run `cargo build --release`, or set RETRYSTORM")


def output(subcommand: str, scenario: str, flags: str = "") -> str:
    """What a subcommand prints. Warnings are passed on, and any exit status but 0 raises."""
    with tempfile.TemporaryDirectory() as folder:
        if "=" in scenario:
            file = Path(folder, "scenario.toml")
            file.write_text(scenario, encoding="utf-8")
            scenario = str(file)
        command = [binary(), subcommand, scenario, *shlex.split(flags)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    messages = done.stderr.replace(folder + os.sep, "")
    if done.returncode != 0:
        raise RuntimeError(f"retrystorm exited with status {done.returncode}:\n{messages or done.stdout}")
    if messages:
        sys.stderr.write(messages)
    return done.stdout


def run(scenario: str, flags: str = "") -> pd.DataFrame:
    """A line for each policy and sweep point, with columns such as `("rejected", "p95")`."""
    table = pd.read_csv(io.StringIO(output("run", scenario, f"{flags} --format csv")))
    labels = list(table.columns[: list(table.columns).index("metric")])
    by_metric = {
        name: rows.drop(columns="metric").set_index(labels) for name, rows in table.groupby("metric")
    }
    return pd.concat(by_metric, axis="columns")


def means(result: pd.DataFrame, *metrics: str) -> pd.DataFrame:
    """The means of some metrics of a `run`, rounded for display."""
    return pd.DataFrame({metric: result[metric, "mean"] for metric in metrics}).round(1)


def attempts(scenario: str, flags: str = "") -> pd.DataFrame:
    """Every attempt of one trial: sent at `start_s`, and ended at `time_s` with `answer`."""
    text = output("trace", scenario, f"{flags} --format csv")
    events = pd.read_csv(io.StringIO(text), dtype={"answer": str}, low_memory=False)
    return events[events["event"] == "attempt"]


def tune(scenario: str, flags: str) -> dict[str, Any]:
    """The result of a search, as parsed JSON."""
    result: dict[str, Any] = json.loads(output("tune", scenario, f"{flags} --format json"))
    return result
