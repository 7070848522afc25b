"""Summaries of the times at which clients tried, as `least/mean/greatest/count` for each wait."""

import statistics
from itertools import pairwise


def summary(values: list[float]) -> str:
    figures = (min(values), statistics.fmean(values), max(values))
    return "/".join(f"{figure:.4g}" for figure in figures) + f"/{len(values)}"


def waits(runs: list[list[float]]) -> str:
    gaps = [[after - before for before, after in pairwise(times)] for times in runs]
    longest = max(map(len, gaps))
    return " ".join(summary([run[n] for run in gaps if len(run) > n]) for n in range(longest))
