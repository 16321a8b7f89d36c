import json
import random
from functools import partial

import pytest

from agent_client.agents import action_parsing
from voiceenv import ActionError
from voiceenv.games import offline_spec

action_in_call = partial(action_parsing.action_in_call, spec=offline_spec("clean_detection"))
actions_in_text = partial(action_parsing.actions_in_text, spec=offline_spec("clean_detection"))

VERDICT = {"action_type": "final_classify", "label": 1, "confidence": 0.8, "reasoning": "a {brace}"}
ARGUMENTS = {name: VERDICT[name] for name in ("label", "confidence", "reasoning")}
PLAIN, DECOY = json.dumps(VERDICT), json.dumps(VERDICT | {"label": 0})


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        f"```json\n{PLAIN}\n```",
        f"```\n{PLAIN}",
        f"Here's my answer: {PLAIN} That's all.",
        f"I won't say {DECOY}, but:\n```json\n{PLAIN}\n```",
        f"<think>Perhaps {DECOY}</think>\n{PLAIN}",
        f"{DECOY} is tempting.</think>{PLAIN}",
        f"[THINK]{DECOY}[/THINK]{PLAIN}",
        f"{PLAIN}\n{PLAIN}",
        f"[{PLAIN}]",
        json.dumps(PLAIN),
        repr(VERDICT),
        PLAIN[:-1] + ",}",
        json.dumps(ARGUMENTS),
        json.dumps({"action": VERDICT}),
        json.dumps({"action": "final_classify", "action_input": ARGUMENTS}),
        json.dumps({"name": "final_classify", "parameters": json.dumps(ARGUMENTS)}),
        json.dumps({"type": "function", "function": {"name": "final_classify", "arguments": ARGUMENTS}}),
        f"<tool_call>{json.dumps({'name': 'final_classify', 'arguments': ARGUMENTS})}</tool_call>",
        json.dumps(VERDICT | {"label": "Fake", "confidence": "80%"}),
        json.dumps(VERDICT | {"label": "1", "confidence": "0.8", "action_type": "FINAL_CLASSIFY"}),
        json.dumps({name.title(): value for name, value in VERDICT.items()}),
    ],
)
def test_a_verdict_is_read_however_a_model_wraps_it(text):
    assert actions_in_text(text) == [VERDICT]


@pytest.mark.parametrize("arguments", [ARGUMENTS, json.dumps(ARGUMENTS), json.dumps(json.dumps(ARGUMENTS))])
def test_a_calls_arguments_may_be_encoded_never_once_or_twice(arguments):
    assert action_in_call({"name": "functions.final_classify", "arguments": arguments}) == VERDICT


def test_a_request_needs_only_its_name():
    request = {"action_type": "request_comparison"}
    assert actions_in_text("`request_comparison`") == [request]
    assert actions_in_text(json.dumps(VERDICT | request)) == [request]
    assert action_in_call({"name": "request_comparison", "arguments": "not JSON"}) == request


def test_a_thinking_tag_or_a_line_break_inside_the_reasoning_is_kept():
    text = '{"label": 0, "confidence": 0.6, "reasoning": "a </think>\nb"}'
    assert actions_in_text(text)[0]["reasoning"] == "a </think>\nb"


@pytest.mark.parametrize(
    "text",
    ["", "I think it is fake.", "Do not request_comparison", f"<think>{PLAIN}", PLAIN[:-9], f"{DECOY} or {PLAIN}"],
)
def test_no_action_is_guessed_from_prose_unfinished_thought_or_two_verdicts(text):
    with pytest.raises(ActionError):
        actions_in_text(text)


@pytest.mark.parametrize("field", [{"label": "not fake"}, {"label": True}, {"confidence": 80}, {"confidence": "high"}])
def test_a_doubtful_value_is_left_for_the_environment_to_refuse(field):
    assert actions_in_text(json.dumps(VERDICT | field)) == [VERDICT | field]


def test_any_text_gives_actions_or_an_error_for_the_model():
    rng = random.Random(0)
    pieces = [
        *"{}[]\"':,\\\n\0",
        "```",
        "<think>",
        "</think>",
        '"action"',
        '"label"',
        "{'a':",
        "1e999",
        "9" * 5000,
        PLAIN,
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(2000)]
    read = 0
    for text in [*texts, '{"a":' * 10_000, "{'" * 10_000, '{"action":' * 500 + "1" + "}" * 500]:
        try:
            read += all("action_type" in action for action in actions_in_text(text))
        except ActionError as error:
            assert "\n" not in str(error)
    assert read > 100
