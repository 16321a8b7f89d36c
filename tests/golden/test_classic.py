"""The classic game is frozen: it shows and pays exactly what the release at commit 78b7aaa did."""

import copy

import pytest

from tests.golden import recording
from tests.golden.comparing import differences
from voiceenv import TASK_NAMES


@pytest.fixture(scope="module")
def golden():
    return recording.load(recording.FIXTURES / "golden-classic.json.xz")


@pytest.fixture(scope="module")
def served():
    with recording.servers(recording.CLASSIC_DATA) as stub_and_url:
        yield stub_and_url


@pytest.mark.parametrize("task", TASK_NAMES)
def test_episodes_are_as_released(golden, served, task):
    assert list(differences(recording.record_classic_task(served[0], task), golden["tasks"][task])) == []


def test_descriptions_keep_all_that_was_released_and_the_schema_is_unchanged(golden, served):
    found = recording.record_classic_descriptions(*served)
    assert list(differences(found["Describe"], golden["Describe"], may_gain_keys=True)) == []
    assert list(differences(found["/describe"], golden["/describe"], may_gain_keys=True)) == []
    assert list(differences(found["/schema"], golden["/schema"])) == []


def test_the_comparison_notices_a_changed_word_a_changed_number_and_a_new_key(golden):
    steps = golden["tasks"]["clean_detection"]["episodes"]["shaped, standard"]["python"]
    changed = copy.deepcopy(steps)
    changed[1]["observation"]["features"][42] *= 1 + 1e-9
    changed[4]["text"] = changed[4]["text"].replace("typical real", "typical fake")
    changed[5]["info"]["new"] = 0
    paths = [line.partition(":")[0] for line in differences(changed, steps)]
    assert paths == ["/1/observation/features/42", "/4/text", "/5/info"]
