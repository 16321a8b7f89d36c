import json
import shutil
from pathlib import Path

import datasets
import pytest

from agent_client import TextEnv
from tests.agent_client.agents.stand_in import StandIn, calls, fails, in_turn, says, verdict
from tests.processes import run_voiceenv

RELEASED_RUN = Path(__file__).parents[2] / "fixtures" / "run-format-1"


@pytest.fixture(scope="module")
def run(case_services, tmp_path_factory):
    """A model's train episodes: one with a mistake, one that failed, a forfeit, and verdicts of real on a pair."""
    folder, neural = tmp_path_factory.mktemp("export") / "run", {"tool": "neural", "segment": 1}
    both = calls(("measure", neural), ("measure", neural | {"segment": 2}))
    replies = [calls(("measure", {"tool": "ears"})), both, calls(verdict(1, 0.5, "Ünsure.")), fails(500)]
    replies += [*[says("Hello.")] * 8, calls(verdict(0, 0.9))]
    flags = ["--agent=llm", "--task=whole_call", "--split=train", "--episodes=6", "--concurrency=1", "--retries=0"]
    with StandIn(in_turn(*replies)) as server:
        run_voiceenv("eval", *flags, "--target", case_services.env, "--out", folder, env=server.env)
    return folder


def exported(*arguments):
    done = run_voiceenv("export", *arguments)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def assert_replays(chat, env, headline):
    messages, tools = env.reset(chat["seed"], task_name=chat["task"])
    for reply in (message for message in chat["messages"] if message["role"] == "assistant"):
        answers, _, done, info = env.step(reply)
        messages += [reply] if done else [reply, *answers]
    assert (messages, tools, info[headline]) == (chat["messages"], chat["tools"], chat[headline])


def test_each_chat_is_what_the_env_shows_and_holds_no_mistake(run, case_data):
    chats, notes = exported(run)
    assert [chat["seed"] for chat in chats] == [0, 4, 5]
    assert notes == "Exported 3 of llm's episodes; left out: 2 with no verdict, 1 failed or not played.\n"
    assert [m["role"] for m in chats[0]["messages"]] == ["system", "user", *["assistant", "tool"] * 2, "assistant"]
    last_arguments = [chat["messages"][-1]["tool_calls"][0]["function"]["arguments"] for chat in chats[:2]]
    assert last_arguments == [{"label": 1, "confidence": 0.5, "reasoning": "Ünsure."}, {"label": 0, "confidence": 0.9}]
    for chat in chats:
        assert_replays(chat, TextEnv(data=case_data), "net_skill")


def test_min_skill_keeps_the_good_episodes(run):
    (chat,), notes = exported(run, "--min-skill", 0)
    assert chat["net_skill"] == pytest.approx(0.96) and "2 with net skill under 0" in notes


def test_datasets_loads_the_file_with_nothing_changed(run, tmp_path):
    chats, _ = exported(run)
    assert exported(run, "--out", tmp_path / "new" / "chats.jsonl")[0] == []
    (file,) = (tmp_path / "new").iterdir()
    assert datasets.Dataset.from_json(str(file), cache_dir=str(tmp_path)).to_list() == chats


def test_the_order_of_play_and_repeated_lines_change_nothing(run, tmp_path):
    lines = (shutil.copytree(run, tmp_path / "run") / "transcripts.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "run" / "transcripts.jsonl").write_text("".join([*lines[::-1], *lines, lines[0][:50]]))
    assert exported(tmp_path / "run", "--agent=planner")[0] == exported(run, "--agent=planner")[0]


def test_a_classic_run_replays_and_its_test_split_gets_a_warning(evaluate, data, tmp_path):
    evaluate("--agent=tally", "--episodes=2", "--out", tmp_path)
    chats, notes = exported(tmp_path)
    assert len(chats) == 2 and notes.startswith("Warning: these episodes are from the test split")
    for chat in chats:
        assert_replays(chat, TextEnv(data=data, split="test"), "skill")


def test_a_run_of_the_first_release_is_exported(data):
    (chat, *_), _ = exported(RELEASED_RUN, "--agent=blind")
    messages, tools = TextEnv(chat["task"], data=data).reset(0)
    assert (chat["messages"][:2], chat["tools"]) == (messages, tools)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--agent=planer", 'did you mean "planner"'),
        ("--task=spliced_call", "allowed: whole_call"),
        ("--min-skill=nan", "it must be a number"),
        ("--min-skill=1", "no episode of llm to export; left out: 3 with net skill under 1"),
        ("--out={run}/transcripts.jsonl", "is part of a run"),
        ("--out={run}", "cannot write"),
    ],
)
def test_a_wrong_flag_is_explained_and_the_old_file_is_kept(run, tmp_path, flag, words):
    (out := tmp_path / "chats.jsonl").write_text("old")
    done = run_voiceenv("export", run, "--out", out, flag.format(run=run))
    assert (done.returncode, out.read_text()) == (1, "old") and words in done.stderr
