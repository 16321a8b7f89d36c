"""The tables of eval, compare and grade, as plain text that no terminal's width cuts short."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from agent_client.evaluation.formatting import format_interval, format_value, metric_words
from agent_client.evaluation.log_lines import one_line
from agent_client.evaluation.run import Run
from agent_client.evaluation.suites import SUITES
from agent_client.evaluation.summary import Result

_TEXT_COLUMNS = ("task", "agent", "finding")


def results_table(run: Run, results: Sequence[Result]) -> str:
    settings, (headline, *others) = run.settings, run.main_metrics
    rows = [
        {
            "task": result["task"],
            "agent": result["agent"],
            metric_words(headline): format_value(headline, result[headline]),
            "95% interval": format_interval(headline, result["intervals"][headline]),
            **{metric_words(name): format_value(name, result[name]) for name in others},
            "episodes": result["episodes"],
            "no verdict": result["forfeited"] + result["truncated"],
            "failed": result["errors"],
            "tokens": (result["prompt_tokens"] or 0) + (result["completion_tokens"] or 0),
        }
        for result in sorted(results, key=lambda result: settings.tasks.index(result["task"]))
    ]
    for column in ("no verdict", "failed", "tokens"):
        if not any(row[column] for row in rows):
            for row in rows:
                del row[column]
    speakers = max(result["speakers"] for result in results)
    dataset = f"{run.dataset['name'] or 'Dataset'} ({settings.dataset_fingerprint})"
    lines = [one_line(f"{dataset}, {settings.split} split, speakers: {speakers}"), "", _table(rows), ""]
    lines.append(SUITES[run.game].note)
    return "\n".join(lines)


def comparison_tables(rows: Sequence[dict[str, Any]], runs: Sequence[Run], paths: Sequence[Path]) -> str:
    parts, metric = [], metric_words(runs[0].headline)
    for agents, group in groupby(rows, key=lambda row: (row["first_agent"], row["second_agent"])):
        sides = zip(("first: ", "second:"), runs, agents, paths, strict=True)
        parts.append("\n".join(one_line(f"{side} {run.title(agent)} in {path}") for side, run, agent, path in sides))
        table = [
            {
                "task": row["task"],
                "pairs": row["pairs"],
                **{side: format_value("skill", row[row["metric"]][side]) for side in ("first", "second", "difference")},
                "95% interval": format_interval("skill", row[row["metric"]]["interval"]),
                "p": "-" if row["p_value"] is None else f"{row['p_value']:.3f}",
                "finding": row["finding"] + (f" ({row['unpaired']} unpaired)" if row["unpaired"] else ""),
            }
            for row in group
        ]
        parts.append(_table(table))
    return "\n\n".join(
        [
            *parts,
            f"The figures are {metric}. Each task's p allows for the number of tasks; its interval does not.",
        ]
    )


def grades_table(results: Sequence[dict[str, Any]], metrics: Sequence[str]) -> str:
    return _table(
        [
            {"agent": result["agent"], "task": result["task"]}
            | {metric_words(name): format_value(name, result[name]) for name in metrics}
            | {"episodes": result["episodes"], "failed": result["errors"], "changed": result["changed"]}
            for result in results
        ]
    )


def _table(rows: Sequence[dict[str, Any]]) -> str:
    columns = []
    for name in rows[0]:
        cells = [name, *(f"{row[name]:,}" if isinstance(row[name], int) else one_line(row[name]) for row in rows)]
        width = max(map(len, cells))
        cells.insert(1, "-" * width)
        columns.append([cell.ljust(width) if name in _TEXT_COLUMNS else cell.rjust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
