"""Results as data frames, charts and reports. Each displays in Jupyter."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from . import _native
from .errors import InputError
from .selection import Names, as_flag, listed

if TYPE_CHECKING:
    import pandas as pd

# CSV puts an apostrophe before text that a spreadsheet would take for a formula.
ESCAPED_FORMULA = r"^'(?=[=+\-@\t\r])"


class LookOptions(TypedDict, total=False):
    """Which rows charts show, and how. `at` chooses a point of a sweep by its values."""

    policies: Names | None
    at: Mapping[str, object] | None
    title: str | None
    width: int | None
    height: int | None
    theme: Literal["light", "dark"]
    log_axis: bool


@dataclass
class Look:
    charts: list[str]
    policies: list[str]
    at: list[tuple[str, str]]
    title: str | None
    width: int | None
    height: int | None
    is_dark: bool
    log_axis: bool

    @classmethod
    def of(cls, options: LookOptions, charts: Names | None = None) -> "Look":
        if unknown := sorted(options.keys() - LookOptions.__annotations__.keys()):
            raise TypeError(
                f"unexpected keyword {unknown[0]!r}; a chart takes {', '.join(LookOptions.__annotations__)}"
            )
        if options.get("theme", "light") not in ("light", "dark"):
            raise InputError("`theme` is `light` or `dark`")
        return cls(
            charts=listed(charts),
            policies=listed(options.get("policies")),
            at=[(key, as_flag(value)) for key, value in (options.get("at") or {}).items()],
            title=options.get("title"),
            width=options.get("width"),
            height=options.get("height"),
            is_dark=options.get("theme") == "dark",
            log_axis=options.get("log_axis", False),
        )


class Chart:
    def __init__(self, native: _native.Chart) -> None:
        self._native = native
        self.name = native.name
        self.svg = native.svg

    def png(self) -> bytes:
        return self._native.png()

    def save(self, path: str | PathLike[str]) -> None:
        """As SVG or PNG, by the name's ending."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".svg", ".png"):
            raise InputError(f"{path} must end in .svg or .png")
        Path(path).write_bytes(self.png() if suffix == ".png" else self.svg.encode())

    def __repr__(self) -> str:
        return f"<retrystorm.Chart {self.name}>"

    def _repr_svg_(self) -> str:
        return self.svg


class Document:
    """What a command other than `run` gives. `passed` is whether it would exit with 0."""

    def __init__(self, native: _native.Document) -> None:
        self._native = native
        self.passed = native.passed
        self.markdown = native.markdown
        self.scenario = native.scenario
        """The text of the scenario that the command has made, if any, which every function takes."""
        self.charts = [Chart(chart) for chart in native.charts]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints; empty for a command that has no such format."""
        data: dict[str, Any] = json.loads(self._native.json or "{}")
        return data

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes the files of `--out`."""
        self._native.save(folder)

    def __repr__(self) -> str:
        return self._native.text

    def _repr_markdown_(self) -> str:
        return self.markdown


class Result:
    """A run's figures. In its frames, a varied quantity is a number: in seconds, per second, or a share of 1."""

    def __init__(self, native: _native.Results, warnings_of_code: Sequence[str] = ()) -> None:
        self._native = native
        self.passed = native.passed()
        """Whether the requirements are met."""
        self.failures = native.failures()
        """A sentence for each of the first few that are not."""
        self.warnings = [*native.warnings(), *warnings_of_code]

    @property
    def headline(self) -> str:
        """The two or three sentences that open its report."""
        return self._native.headline()

    def summary(self) -> "pd.DataFrame":
        """A line for each row and metric, with its mean, spread and percentiles, as in `summary.csv`."""
        return self._frame(self._native.render("csv").encode())

    def means(self, *metrics: str) -> "pd.DataFrame":
        """A line for each row, and a column for each of these metrics, or of all."""
        table: Any = self.table().xs("mean", axis="columns", level=1)
        if unknown := [metric for metric in metrics if metric not in table.columns]:
            raise InputError(f"this result has no metric `{unknown[0]}`; it has {', '.join(table.columns)}")
        means: pd.DataFrame = table.loc[:, list(metrics or table.columns)]
        return means

    def table(self) -> "pd.DataFrame":
        """A line for each row, with columns such as `("rejected", "p95")`."""
        import pandas as pd

        summary = self.summary()
        labels = list(summary.columns[: list(summary.columns).index("metric")])
        by_metric = summary.groupby("metric", sort=False)
        return pd.concat(
            {name: rows.drop(columns="metric").set_index(labels) for name, rows in by_metric}, axis="columns"
        )

    def trials(self) -> "pd.DataFrame":
        """A line for each row and trial, as in `trials.csv`. Trials of equal number are paired."""
        if self._native.trials is None:
            raise InputError(
                "this result holds no trials; load the folder that has its trials.csv, or run it again"
            )
        return self._frame(self._native.trials)

    def timeline(self, **options: Unpack[LookOptions]) -> "pd.DataFrame":
        """A line for each step of each trial that the charts show, as in `timeline.csv`."""
        return self._frame(self._native.timeline(Look.of(options)))

    def chart(self, name: str = "comparison", **options: Unpack[LookOptions]) -> Chart:
        charts, warnings = self._native.charts(Look.of(options, name))
        if not charts:
            raise InputError("; ".join(warnings))
        return Chart(charts[0])

    def charts(self, **options: Unpack[LookOptions]) -> dict[str, Chart]:
        """Every chart that suits the result, by name."""
        charts, _ = self._native.charts(Look.of(options))
        return {chart.name: Chart(chart) for chart in charts}

    def report(self, **options: Unpack[LookOptions]) -> "Report":
        """The page with every chart, as in `report.html`."""
        return Report(self._native.html(Look.of(options)))

    def save(self, folder: str | PathLike[str], **options: Unpack[LookOptions]) -> None:
        """Writes the files of `--out`."""
        self._native.save(folder, Look.of(options))

    def to_json(self) -> str:
        return self._native.render("json")

    def to_dict(self) -> dict[str, Any]:
        """The layout of `result.json`."""
        data: dict[str, Any] = json.loads(self.to_json())
        return data

    def __repr__(self) -> str:
        return self._native.render("table")

    def _repr_markdown_(self) -> str:
        return self._native.render("markdown")

    def _frame(self, csv: bytes) -> "pd.DataFrame":
        import pandas as pd

        varied: dict[str, dict[str, float | None]] = {}
        for key, text, number in self._native.varied_values():
            varied.setdefault(key, {})[text] = number
        labels = ["policy", *varied]
        frame = pd.read_csv(
            io.BytesIO(csv),
            dtype=dict.fromkeys(labels, str),
            keep_default_na=False,
            na_values=[""],
        )
        for label in labels:
            frame[label] = frame[label].str.replace(ESCAPED_FORMULA, "", regex=True)
        for key, numbers in varied.items():
            if None not in numbers.values():
                whole = {
                    text: int(n) if n is not None and n.is_integer() else n for text, n in numbers.items()
                }
                frame[key] = frame[key].map(whole)
        return frame


@dataclass(repr=False)
class Report:
    html: str

    def __repr__(self) -> str:
        return "<retrystorm report>"

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" style="width: 100%; height: 80vh; border: 0"></iframe>'
