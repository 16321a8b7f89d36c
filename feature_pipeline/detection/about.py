"""States what a case set knows, for every output of the detector."""

from collections.abc import Sequence
from os import PathLike, fspath

from feature_pipeline.detection.results import About
from voiceenv.dataset.case_sets.reading import CaseSet

_BUNDLED = (
    "The bundled case set knows no modern voice-cloning system, and is near chance on them. To fit on your own "
    "recordings, run `voiceenv build SOURCE --out DIR --cases`, and then pass `--data DIR`."
)


def describe_knowledge(case_set: CaseSet, data: str | PathLike[str] | None, tools: Sequence[str]) -> About:
    fitted = (row for row in case_set.segments() if row["split"] == "train" and row["label"] == "fake")
    generators = tuple(sorted({row["generator"] for row in fitted} - {""}))
    known = f"these generators: {', '.join(generators)}" if generators else "the fakes in its train split"
    notice = f"This detector knows only {known}. No sign of synthesis is not proof that a voice is human."
    if not generators:
        notice += " The case set does not name their generators."
    if data is None:
        notice += f" {_BUNDLED}"
    return About("bundled" if data is None else fspath(data), case_set.fingerprint, generators, tuple(tools), notice)
