"""Whether two agents differ by more than noise, on the very same episodes."""

from collections.abc import Sequence
from typing import Any

from agent_client.evaluation.run import Run
from agent_client.evaluation.summary import bounds, rounded, sample_of
from agent_client.evaluation.transcripts import GradedEpisode
from voiceenv.errors import SetupError, quoted, unknown

ALL_TASKS = "all"
LEVEL = 0.05


def compare(first: Run, second: Run, agents: Sequence[str] = ()) -> list[dict[str, Any]]:
    """For each pair of agents, a row for each shared task and one for all. Differences are second less first."""
    check_comparable(first, second)
    rows = []
    for left, right in _agent_pairs(first, second, agents):
        tasks = {}
        for task in first.settings.tasks:
            ours, theirs = first.graded[left, task], second.graded[right, task]
            if seeds := sorted(ours.keys() & theirs.keys()):
                tasks[task] = [(ours[seed], theirs[seed]) for seed in seeds], len(ours.keys() ^ theirs.keys())
        found = [_row(first, task, *tasks[task]) for task in tasks]
        _adjust(found)
        if len(found) > 1:
            pooled = [pair for pairs, _ in tasks.values() for pair in pairs]
            found.append(_row(first, ALL_TASKS, pooled, sum(unpaired for _, unpaired in tasks.values())))
        rows += [{"first_agent": left, "second_agent": right} | row | {"finding": _finding(row)} for row in found]
    if not rows:
        raise SetupError("the runs share no graded episode: pairing needs the same task and seed in both")
    return rows


def check_comparable(first: Run, second: Run) -> None:
    """Raise unless a task and a seed mean the same episode, under the same rules, in both runs."""
    ours, theirs = first.settings, second.settings
    shared_tasks = [task for task in ours.tasks if task in theirs.tasks]
    for name, a, b in (
        ("the suite", first.game, second.game),
        ("dataset_fingerprint", ours.dataset_fingerprint, theirs.dataset_fingerprint),
        ("split", ours.split, theirs.split),
        *(("rules_version", ours.rules_version_of(task), theirs.rules_version_of(task)) for task in shared_tasks),
    ):
        if a != b:
            raise SetupError(f"the runs cannot be paired: one has {name} {quoted(a)}, the other {quoted(b)}")


def _agent_pairs(first: Run, second: Run, agents: Sequence[str]) -> list[tuple[str, str]]:
    if len(agents) > 2:
        raise SetupError("give --agent once for both runs, or twice: for the first, then for the second", field="agent")
    if agents:
        for run, agent in ((first, agents[0]), (second, agents[-1])):
            if agent not in (names := run.settings.all_agents):
                raise SetupError(unknown("agent", agent, names), field="agent")
        return [(agents[0], agents[-1])]
    ours, theirs = list(first.settings.agents), list(second.settings.agents)
    if len(ours) == len(theirs) == 1:
        return [(ours[0], theirs[0])]
    if shared := [(agent, agent) for agent in ours if agent in theirs]:
        return shared
    raise SetupError("the runs have no agent in common; choose one of each with --agent FIRST --agent SECOND")


def _row(run: Run, task: str, pairs: list[tuple[GradedEpisode, GradedEpisode]], unpaired: int) -> dict[str, Any]:
    sample = sample_of([a for a, _ in pairs])
    row: dict[str, Any] = {"task": task, "pairs": len(pairs), "unpaired": unpaired, "speakers": sample.speakers}
    row["metric"] = run.headline
    for name in run.main_metrics:
        if name != "accuracy" and run.specs[run.settings.tasks[0]].metrics[name].may_be_absent:
            continue
        ours, theirs = (
            [float(o.correct if name == "accuracy" else o.metrics[name]) for o in side]
            for side in zip(*pairs, strict=True)
        )
        estimate, p = sample.difference([b - a for a, b in zip(ours, theirs, strict=True)])
        row[name] = {
            "first": rounded(sum(ours) / len(ours)),
            "second": rounded(sum(theirs) / len(theirs)),
            "difference": rounded(estimate.value),
            "interval": bounds(estimate),
        }
        if name == run.headline:
            row["p_value"] = rounded(p)
    return row


def _adjust(rows: list[dict[str, Any]]) -> None:
    """Adjust the p-values by Holm's method, because each task is another chance of a false finding."""
    tested = sorted((row for row in rows if row["p_value"] is not None), key=lambda row: row["p_value"])
    floor = 0.0
    for rank, row in enumerate(tested):
        row["p_value"] = floor = max(floor, min(1.0, round((len(tested) - rank) * row["p_value"], 10)))


def _finding(row: dict[str, Any]) -> str:
    if row["p_value"] is None:
        return "too few speakers"
    if row["p_value"] >= LEVEL:
        return "within noise"
    return "second is better" if row[row["metric"]]["difference"] > 0 else "first is better"
