"""Under one rules version, the case game always shows and pays the same."""

import pytest

from tests.golden import case_recording, recording
from tests.golden.comparing import differences


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    data = case_recording.write_data(tmp_path_factory.mktemp("golden"))
    with recording.servers(data) as (stub, url):
        yield stub, url, data


@pytest.mark.parametrize("task", case_recording.TASKS)
def test_cases_are_as_recorded(served, task):
    found, golden = case_recording.record_task(*served, task), recording.load(case_recording.GOLDEN)[task]
    assert list(differences(found.pop("spec"), golden.pop("spec"), may_gain_keys=True)) == []
    assert list(differences(found, golden)) == []
