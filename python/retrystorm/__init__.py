"""A deterministic simulator of retry storms, which can run your real client code in simulated time.

result = retrystorm.run("herd", policies=["openai", "paced"])
result.means("rejected", "lost", "completion_s")
"""

from ._native import VERSION as __version__
from .commands import (
    advise,
    diff,
    explain,
    export,
    fit,
    listing,
    load,
    merge,
    presets,
    run,
    schema,
    tipping_points,
    trace,
    tune,
)
from .errors import CodeError, Error, FileError, InputError, RunawayError, ScenarioWarning
from .results import Chart, Document, Result
from .virtual.client import Call, Client, Reply

__all__ = [
    "Call",
    "Chart",
    "Client",
    "CodeError",
    "Document",
    "Error",
    "FileError",
    "InputError",
    "Reply",
    "Result",
    "RunawayError",
    "ScenarioWarning",
    "__version__",
    "advise",
    "diff",
    "explain",
    "export",
    "fit",
    "listing",
    "load",
    "merge",
    "presets",
    "run",
    "schema",
    "tipping_points",
    "trace",
    "tune",
]
