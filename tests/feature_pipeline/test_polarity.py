"""Whether 0 or 1 is fake, in every kind of source that can have numbers for labels."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from feature_pipeline.sources.opening import open_source
from feature_pipeline.sources.polarity import LabelReader
from voiceenv.errors import DatasetError

TRUTH = {"a.wav": 0, "b.wav": 1}


def write(folder, kind, labels, attacks=("-", "-")):
    """A source of a real a.wav and a fake b.wav."""
    rows = [{"file": file, "label": label, "attack": a} for file, label, a in zip(TRUTH, labels, attacks, strict=True)]
    path = folder / f"list.{kind}"
    for file in TRUTH:
        (folder / file).touch()
    if kind == "parquet":
        rows = [row | {"audio": {"bytes": b"sound", "path": row["file"]}} for row in rows]
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        line = {"csv": "{file},{label},{attack}", "txt": "ann {file} {attack} {label}"}.get(kind)
        lines = [line.format(**row) if line else json.dumps(row) for row in rows]
        path.write_text("\n".join(["file,label,attack"] * (kind == "csv") + lines))
    return path


def read(path, **options):
    source = open_source(str(path), **options)
    return {recording.name: recording.label for recording in source.recordings}, " ".join(source.notes)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "txt", "parquet"])
def test_bare_numbers_get_a_warning_or_a_stop_until_the_user_says_which_is_fake(tmp_path, kind):
    found, notes = read(write(tmp_path, kind, (0, 1), ("-", "A01")))
    assert found == TRUTH and "bare numbers" in notes and "--fake-label" in notes
    assert read(tmp_path / f"list.{kind}", fake_label=1) == (TRUTH, "")

    swapped = write(tmp_path, kind, (1, 0), ("-", "A01"))
    for limit in (None, 1):
        with pytest.raises(DatasetError, match=r'real rows that name an attack .*"A01".*--fake-label 0'):
            read(swapped, limit=limit)
    assert read(swapped, fake_label=0) == (TRUTH, "")
    assert "may be swapped" in read(swapped, fake_label=1)[1]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "txt", "parquet"])
def test_words_are_believed_whatever_the_option_but_a_contradiction_is_noted(tmp_path, kind):
    assert read(write(tmp_path, kind, ("bonafide", "spoof")), fake_label=0) == (TRUTH, "")
    assert "may be swapped" in read(write(tmp_path, kind, ("bonafide", "spoof"), ("A01", "-")))[1]


def check(of_zeros, of_ones, rows=20):
    labels = LabelReader()
    for number in range(rows):
        for text, cells in (("0", of_zeros), ("1", of_ones)):
            columns = dict(cells[number % len(cells)])
            labels.read(text, columns.pop("file", "x.wav"), columns)
    return labels.check()


@pytest.mark.parametrize(
    ("of_fakes", "of_reals"),
    [
        ([{"generator": "A01"}], [{"generator": "bonafide"}]),
        ([{"generator": "A01"}, {"generator": ""}, {"generator": ""}], [{"generator": "N/A"}]),
        ([{"attack_type": "7"}], [{"attack_type": "0"}]),
        ([{"vocoder": "melgan"}], [{"vocoder": "gt"}]),
        ([{"type": "Spoof"}], [{"type": "bona-fide"}]),
        ([{"is_fake": "True"}], [{"is_fake": "False"}]),
        ([{"is_real": "0"}], [{"is_real": "1"}]),
        ([{"file": "deepfake/fake/1.wav"}], [{"file": "deepfake\\Real\\1.wav"}]),
        ([{"file": "piper/1.wav"}], [{"file": "bonafide/1.wav"}]),
        ([{"file": "fake_01.wav"}], [{"file": "01.wav"}]),
    ],
)
def test_any_column_or_path_that_names_the_class_can_contradict_the_numbers(of_fakes, of_reals):
    assert len(check(of_reals, of_fakes)) == 1
    with pytest.raises(DatasetError, match="seem to use 1 for real"):
        check(of_fakes, of_reals)


@pytest.mark.parametrize(
    ("of_zeros", "of_ones"),
    [
        ([{"generator": "librispeech"}], [{"generator": "piper"}]),
        ([{"file": "deepfake/1.wav"}], [{"file": "deepfake/2.wav"}]),
        ([{"file": "real_1.wav"}], [{"file": "real_1_converted.wav"}]),
        ([{"microphone": "SM58"}], [{"microphone": ""}]),
        ([{"text": "Fake!"}, {"text": "hello"}, {"text": "bye"}], [{"text": "hello"}]),
    ],
)
def test_what_does_not_tell_the_classes_apart_stops_nothing(of_zeros, of_ones):
    [note] = check(of_zeros, of_ones)
    assert "bare numbers" in note


def test_the_end_of_a_long_table_counts_too():
    with pytest.raises(DatasetError, match="A07"):
        check([{}] * 9000 + [{"generator": "A07"}] * 1000, [{}], 10_000)


def test_folders_named_0_and_1_are_classes_only_when_the_user_says_which_is_fake(tmp_path):
    for name in ("train/0/a.wav", "train/1/b.wav"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    with pytest.raises(DatasetError, match=r"folders 0 and 1 .* --fake-label"):
        read(tmp_path)
    assert read(tmp_path, fake_label=0) == ({"train/0/a.wav": 1, "train/1/b.wav": 0}, "")
