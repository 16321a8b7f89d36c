"""What the committed starter dataset promises."""

import re
from collections import Counter

import numpy as np
import pytest

from voiceenv.dataset.reading import STARTER, open_dataset
from voiceenv.features import CONDITIONS, SLOT

SPLITS = ("train", "test")


@pytest.fixture(scope="module")
def dataset():
    return open_dataset()


@pytest.fixture(scope="module")
def clips(dataset):
    return list(dataset.clips())


def column(clips, name, **wanted):
    return Counter(clip.get(name) for clip in clips if wanted.items() <= clip.items())


def test_each_class_has_at_least_250_distinct_clips(clips):
    assert len(column(clips, "id", label="real")) >= 250
    assert len(column(clips, "id", label="fake")) >= 250
    assert max(column(clips, "id").values()) == 1


def test_it_is_one_version_under_2_mb_with_no_audio(dataset):
    files = [path for path in STARTER.rglob("*") if path.is_file() and STARTER / "cases" not in path.parents]
    assert sum(path.stat().st_size for path in files) < 2_000_000
    assert [path.name for path in (STARTER / "versions").iterdir()] == [dataset.fingerprint]
    assert {path.suffix for path in files} <= {"", ".bin", ".csv", ".html", ".json", ".jsonl", ".npy"}


def test_it_is_the_released_version(dataset):
    assert dataset.fingerprint == "cc99565350162fbe"


def test_every_condition_has_possible_values(dataset):
    assert set(dataset.conditions) >= set(CONDITIONS)
    for condition in dataset.conditions.values():
        assert np.isfinite(condition.features).all()
        assert (condition.features[:, [SLOT["jitter"], SLOT["shimmer"], SLOT["rms"]]] > 0).all()


@pytest.mark.parametrize("name", ["speaker", "language", "pair"])
def test_the_splits_share_no(clips, name):
    train, test = (set(column(clips, name, split=split)) for split in SPLITS)
    assert train and test and not train & test


def test_the_test_split_has_several_speakers_and_a_short_pass(dataset, clips):
    assert len(column(clips, "speaker", split="test", label="real")) >= 8
    assert 200 <= len(dataset.orders["test"]) <= 300


def test_there_are_six_generators_and_one_is_held_out(clips):
    train, test = (set(column(clips, "generator", split=split, label="fake")) for split in SPLITS)
    assert train | test == {"kokoro", "piper", "espeak-ng", "flite", "world", "griffin-lim"}
    assert test - train == {"piper"}


@pytest.mark.parametrize("generator", ["world", "griffin-lim"])
def test_a_vocoded_copy_keeps_the_speaker_of_its_human(clips, generator):
    human = {clip["pair"]: clip["speaker"] for clip in clips if clip["label"] == "real"}
    copies = [clip for clip in clips if clip.get("generator") == generator and clip["pair"] in human]
    assert copies and all(clip["speaker"] == human[clip["pair"]] for clip in copies)


@pytest.mark.parametrize("name", ["language", "source", "pair"])
@pytest.mark.parametrize("split", SPLITS)
def test_both_classes_have_the_same_mix_of(clips, split, name):
    real, fake = (column(clips, name, split=split, label=label) for label in ("real", "fake"))
    unmatched = (real - fake) + (fake - real)  # The build may skip one clip of a pair.
    assert len(real) > 1 and unmatched.total() <= 0.02 * real.total()


def test_the_audit_finds_no_shortcut_and_no_shared_recording(dataset):
    audit = dataset.manifest["audit"]
    accuracies = {shortcut["name"]: shortcut["accuracy"] for shortcut in audit["shortcuts"]}
    assert {"sample_rate", "bandwidth", "codec", "duration"} <= set(accuracies)
    assert max(accuracies.values()) < 0.6, accuracies
    assert [overlap["recordings"] for overlap in audit["overlap"]] == [0]
    assert audit["warnings"] == []


@pytest.mark.parametrize(("section", "name"), [("recordings", "source"), ("generators", "generator")])
def test_provenance_credits_and_licenses_everything_used(dataset, clips, section, name):
    entries = dataset.manifest["provenance"][section]
    assert {entry["name"] for entry in entries} == set(column(clips, name, label="fake"))
    assert all(entry["from"] and entry["credit"] and entry["licence"] for entry in entries)


def test_it_names_no_folder_of_the_machine_that_made_it(dataset):
    for name in ("manifest.json", "clips.jsonl"):
        assert not re.search(r"""["' ]/\w+/""", (dataset.folder / name).read_text("utf-8"))
