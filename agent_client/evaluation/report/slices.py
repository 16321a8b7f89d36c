"""Results by generator, or by any other column that the clips came with."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from agent_client.evaluation.run import Run
from agent_client.evaluation.transcripts import GradedEpisode

MAX_VALUES = 30  # Of one column. Rarer ones share a row.
MAX_COLUMNS = 20
OTHERS = "(all others)"
_FIRST = ("generator", "generator_seen", "channel", "label")


def columns(run: Run) -> list[str]:
    """Those that divide the clips into groups: not the same for all, and not different for each."""
    clips = {id(o.clip): o.clip for cell in run.graded.values() for o in cell.values()}.values()
    names = {name for clip in clips for name in clip} - {"id", "file", "segment_ids", "speaker_is_named"}
    useful = [name for name in names if 1 < len({clip.get(name, "") for clip in clips}) < max(len(clips), MAX_VALUES)]
    return sorted(useful, key=lambda name: (_FIRST.index(name) if name in _FIRST else len(_FIRST), name))[:MAX_COLUMNS]


def sliced(agents: Sequence[Sequence[GradedEpisode]], column: str) -> dict[str, list[list[GradedEpisode]]]:
    """For each value of a column, each agent's outcomes."""
    counts = Counter(_value(o, column) for outcomes in agents for o in outcomes)
    kept = set(sorted(counts, key=lambda value: (-counts[value], value))[:MAX_VALUES])
    groups: dict[str, list[list[GradedEpisode]]] = defaultdict(lambda: [[] for _ in agents])
    for place, outcomes in enumerate(agents):
        for o in outcomes:
            value = _value(o, column)
            groups[value if value in kept else OTHERS][place].append(o)
    return {value: groups[value] for value in sorted(groups, key=lambda value: (value == OTHERS, value))}


def _value(outcome: GradedEpisode, column: str) -> str:
    return outcome.clip.get(column) or f"({outcome.clip_label}, no {column})"
