"""What the committed case set promises. No test here reads a reading of the test split."""

import re
from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pytest

from env_service.cases.assembly import case_lengths
from voiceenv.cases.tasks import BUILT_IN_TASKS, CHANNELS, DEFAULT_PRICES
from voiceenv.dataset.case_sets.reading import case_set_folder, open_case_set

SPLITS = ("train", "validation", "test")
COPIES = {"world", "griffin-lim", "lpcnet", "psola", "lpc", "rubberband"}


@pytest.fixture(scope="module")
def case_set():
    return open_case_set()


@pytest.fixture(scope="module")
def segments(case_set):
    return list(case_set.segments())


def values(segments, name, **wanted):
    return {segment[name] for segment in segments if wanted.items() <= segment.items()}


def test_it_is_one_version_under_3_mb_with_no_audio(case_set):
    files = [path for path in case_set_folder().rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 3_000_000
    assert [path.name for path in case_set.folder.parent.iterdir()] == [case_set.fingerprint]
    assert {path.suffix for path in files} <= {"", ".bin", ".csv", ".html", ".json", ".jsonl", ".npy"}


def test_it_has_enough_segments_and_human_speakers(segments):
    humans = {split: len(values(segments, "speaker", split=split, label="real")) for split in SPLITS}
    assert len(segments) >= 2000 and sum(humans.values()) >= 150
    assert humans["test"] >= 40 and humans["validation"] >= 30


@pytest.mark.parametrize("name", ["speaker", "original", "recording"])
def test_the_splits_share_no(segments, name):
    counts = Counter(value for split in SPLITS for value in values(segments, name, split=split) if value)
    assert set(counts.values()) == {1}


def test_validation_and_test_each_have_generators_of_their_own(segments):
    train, validation, test = (values(segments, "generator", split=split, label="fake") for split in SPLITS)
    assert train == {"world", "griffin-lim", "lpcnet", "psola", "kokoro", "espeak-ng", "flite"}
    assert validation - train == {"lpc", "diphone"}
    assert test - train == {"rubberband", "hts", "piper"}


def test_every_human_has_copies_that_are_tied_to_their_originals(segments):
    real = {segment["original"]: segment["speaker"] for segment in segments if segment["label"] == "real"}
    copies = [segment for segment in segments if segment["generator"] in COPIES]
    assert {copy["speaker"] for copy in copies} == values(segments, "speaker", label="real")
    by_clip = defaultdict(list)  # The files of a clip and its copies are named NUMBER.GENERATOR.wav.
    for segment in [*copies, *(segment for segment in segments if segment["label"] == "real")]:
        by_clip[segment["file"].rsplit(".", 2)[0]].append(segment)
    for first, second in (pair for related in by_clip.values() for pair in combinations(related, 2)):
        if min(first["end"], second["end"]) - max(first["start"], second["start"]) > 0.5:
            assert first["original"] == second["original"] != ""
    assert all(real.get(copy["original"], copy["speaker"]) == copy["speaker"] for copy in copies)


@pytest.mark.parametrize("split", SPLITS)
def test_both_tasks_have_calls_of_4_to_8_segments(case_set, split):
    assert {task: case_lengths(case_set, split, task) for task in BUILT_IN_TASKS} == dict.fromkeys(
        BUILT_IN_TASKS, (4, 5, 6, 7, 8)
    )


def test_it_has_the_built_in_tools_at_their_default_prices_in_every_channel(case_set, segments):
    assert {name: tool.price for name, tool in case_set.tools.items()} == DEFAULT_PRICES
    assert case_set.channels == CHANNELS
    validation = case_set.readings()[[segment["split"] == "validation" for segment in segments]]
    is_fake = np.array([segment["label"] == "fake" for segment in segments if segment["split"] == "validation"])
    assert np.isnan(validation).mean() < 0.01
    assert (np.nanmean(validation[is_fake], axis=0) > np.nanmean(validation[~is_fake], axis=0)).all()


def test_provenance_credits_and_licenses_everything_used(case_set, segments):
    provenance = case_set.manifest["provenance"]
    sources = {speaker.partition("-")[0] for speaker in values(segments, "speaker", label="real")}
    assert {entry["name"] for entry in provenance["recordings"]} == sources
    assert {entry["name"] for entry in provenance["generators"]} == values(segments, "generator", label="fake")
    entries = provenance["recordings"] + provenance["generators"]
    assert all(entry["from"] and entry["credit"] and entry["licence"] for entry in entries)


def test_it_names_no_folder_of_the_machine_that_made_it(case_set):
    for path in case_set.folder.iterdir():
        if path.suffix not in (".npy", ".bin"):
            assert not re.search(r"""["' ,>]/[a-z]+/[\w.-]+/""", path.read_text("utf-8")), path.name
