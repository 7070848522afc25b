"""Runs a program's text under `retrystorm exec`."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from serving import RETRYSTORM

# Nothing listens there, and nothing is sent there.
URL = "https://127.0.0.1:8429"


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str

    def rows(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)["rows"]

    def means(self, *names):
        assert self.status == 0, self.stderr
        return [self.rows()[-1]["metrics"][name]["mean"] for name in names]


def write_program(folder, language, text):
    """Returns the command that runs it."""
    if language == "python":
        (folder / "job.py").write_text("import os\nURL = os.environ['URL']\n" + dedent(text))
        return [sys.executable, "job.py"]
    if not (folder / "node_modules").exists():
        (folder / "node_modules").symlink_to(Path(os.environ["RETRYSTORM_NODE_MODULES"]))
    (folder / "job.mjs").write_text("const { URL } = process.env;\n" + dedent(text))
    return ["node", "job.mjs"]


def execute(folder, command, scenario="", *flags, env=None, verb="exec", format="json"):
    (folder / "s.toml").write_text("trials = 1\n" + scenario)
    format_flags = [f"--format={format}"] if verb == "exec" else []
    done = subprocess.run(
        [RETRYSTORM, verb, "s.toml", *format_flags, *flags, "--", *command],
        cwd=folder,
        env={**os.environ, "URL": URL, "OPENAI_API_KEY": "dummy", "TMPDIR": str(folder), **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    return Done(done.returncode, done.stdout, done.stderr)
