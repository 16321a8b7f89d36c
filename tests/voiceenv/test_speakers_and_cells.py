import pytest

from voiceenv.csv_cells import guard_formula
from voiceenv.speakers import speaker_key


@pytest.mark.parametrize("typed", ["O’Neil Ann", "o'neil  ann ", "Ｏ'NEIL\u00a0Ann"])
def test_a_name_is_one_speaker_however_it_was_typed(typed):
    assert speaker_key(typed) == "o'neil ann"


def test_a_blank_name_is_no_speaker():
    assert speaker_key(" \t") == ""


@pytest.mark.parametrize("text", ["=1+1", " +1", "-x", "@SUM(A1)", "＝1", "\t＠x"])
def test_a_formula_stays_text(text):
    assert guard_formula(text) == "'" + text


def test_other_text_is_unchanged():
    assert guard_formula("a=b") == "a=b"
