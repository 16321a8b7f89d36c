"""A dataset's description as one JSON document, and as the sections that the terminal and the page both show."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

TOP_FEATURES = 8
_MAX_NAMES = 20


class Section(NamedTuple):
    """One titled table of plain text, with a note above it."""

    title: str
    note: str
    rows: list[tuple[str, ...]]
    header: tuple[str, ...] = ()


def description(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parts of the manifest that describe the data. `audit` is null if it was written without one."""
    return {
        "fingerprint": manifest["fingerprint"],
        "format_version": manifest["format_version"],
        "clips": manifest["clips"],
        "splits": {
            name: {key: split[key] for key in ("real", "fake", "pass")} for name, split in manifest["splits"].items()
        },
        "conditions": list(manifest["conditions"]),
        "provenance": manifest.get("provenance", {}),
        "build": manifest.get("build"),
        "audit": manifest.get("audit"),
    }


def headline(described: Mapping[str, Any]) -> str:
    name = described["provenance"].get("name", "dataset")
    return f"{name}: {described['clips']:,} clips, fingerprint {described['fingerprint']}"


def sections(described: Mapping[str, Any]) -> Iterator[Section]:
    yield provenance_section(described["provenance"])
    audit = described["audit"]
    if not audit:
        rows = [(name, str(split["real"]), str(split["fake"])) for name, split in described["splits"].items()]
        yield Section("Splits", "This version was written without an audit.", list(rows), ("split", "real", "fake"))
        return
    yield _splits(audit)
    if audit["skipped"]:
        rows = [(cause, str(counts["real"]), str(counts["fake"])) for cause, counts in audit["skipped"].items()]
        yield Section("Skipped", "skipped.csv lists each with its reason.", list(rows), ("cause", "real", "fake"))
    if audit["tasks"]:
        yield _tasks(audit, described["build"]["adversarial"]["share"])
    yield Section(
        "Most informative features",
        "Clean audio, train split. AUC is the chance that a fake has the higher value; 0.5 says nothing.",
        [
            (f["name"], f"{f['auc']:.2f}", f["fakes_are"], f["typical_real"], f["typical_fake"])
            for f in audit["features"][:TOP_FEATURES]
        ],
        ("feature", "AUC", "fakes are", "typical real", "typical fake"),
    )
    yield Section(
        "Guessing without listening",
        "Balanced accuracy from one property of the file alone, cross-validated. A fair test stays near 0.50.",
        [
            (
                s["name"].replace("_", " "),
                format_accuracy(s),
                s["typical_real"],
                s["typical_fake"],
                "yes" if s["gives_away"] else "no",
            )
            for s in audit["shortcuts"]
        ],
        ("property", "accuracy", "typical real", "typical fake", "gives it away"),
    )


def printable(text: str) -> str:
    """Spell out the control characters in text from a source, so that it cannot send commands to a terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def provenance_section(provenance: Mapping[str, Any]) -> Section:
    shown = {key: value for key, value in provenance.items() if key != "name" and value != ""}
    return Section("Provenance", "", list(_flattened(shown)))


def list_generators(counts: Mapping[str, int], trained: Mapping[str, int]) -> str:
    names = [f"{name} {count}" + ("" if name in trained else " (unseen)") for name, count in counts.items()]
    if len(names) > _MAX_NAMES:
        names[_MAX_NAMES:] = [f"and {len(names) - _MAX_NAMES} more"]
    return ", ".join(names) or "-"


def _splits(audit: Mapping[str, Any]) -> Section:
    trained = audit["splits"]["train"]["generators"]
    rows: list[tuple[str, ...]] = []
    for name, split in audit["splits"].items():
        counts = (split["real"], split["fake"], split["speakers"] or "-")
        rows.append((name, *map(str, counts), list_generators(split["generators"], trained)))
    shared = [
        f"{' and '.join(o['splits'])} share {o['speakers']} named speakers and {o['recordings']} recordings"
        for o in audit["overlap"][:_MAX_NAMES]
    ]
    note = ("As the source gave them" if audit["split_by_source"] else "Made by the build") + f"; {'; '.join(shared)}."
    return Section("Splits", note, rows, ("split", "real", "fake", "speakers", "generators"))


def _tasks(audit: Mapping[str, Any], share: float) -> Section:
    note = (
        f"Logistic regression, fitted on train and scored on {audit['tested_on']}: balanced accuracy with a 95% "
        "interval, then with only the generators seen or unseen in train. Streaming is before its run-time "
        f"noise. Adversarial fakes moved {share:.0%} of the way to real."
    )
    rows: list[tuple[str, ...]] = [
        (
            name.removesuffix("_detection"),
            format_accuracy(t),
            f"{t['skill']:.2f}",
            format_accuracy(t["seen"]),
            format_accuracy(t["unseen"]),
        )
        for name, t in audit["tasks"].items()
    ]
    return Section("A plain classifier", note, rows, ("task", "accuracy", "skill", "seen", "unseen"))


def format_accuracy(result: Mapping[str, Any] | None) -> str:
    return "{:.2f} ({:.2f}-{:.2f})".format(result["accuracy"], *result["interval"]) if result else "-"


def _flattened(provenance: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    """Yield a row for each key, or for each item if the key holds a list."""

    def words(value: Any) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{key}: {words(item)}" for key, item in value.items() if item != "")
        if isinstance(value, list):
            return ", ".join(map(words, value))
        return value if isinstance(value, str) else json.dumps(value)

    for key, value in provenance.items():
        for number, item in enumerate(value if isinstance(value, list) else [value]):
            yield "" if number else key, words(item)
