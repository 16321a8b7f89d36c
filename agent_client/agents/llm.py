"""A language model as the investigator."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agent_client.agents.action_parsing import Action, action_in_call, actions_in_text, check_one_verdict
from agent_client.agents.base import Agent
from agent_client.agents.chat import Chat, Reply, UnsupportedRequest
from agent_client.agents.llm_settings import LlmSettings
from agent_client.agents.prompts import (
    MAX_MISTAKES,
    VERDICT_ONLY,
    prompt_hash,
    response_format,
    system_prompt,
    tool_definitions,
)
from agent_client.agents.recorder import EpisodeRecorder
from agent_client.agents.scripts import scripted_actions
from agent_client.agents.usage import Usage
from voiceenv.errors import ActionError
from voiceenv.specs import TaskSpec
from voiceenv.verdicts import CLASSIFY

# The ways to ask for an action, best first. Each episode finds for itself the first that the server can do.
TOOLS, SCHEMA, PLAIN = range(3)


class Llm(Agent):
    """The model chooses every action."""

    name, give_up_after = "llm", 10
    scripted = False

    def __init__(self, settings: LlmSettings, specs: Sequence[TaskSpec]) -> None:
        self.llm, self._specs, self._chat = settings, specs, Chat(settings)

    @property
    def title(self) -> str:
        return self.llm.model

    @property
    def settings(self) -> dict[str, Any]:
        kept = {name: getattr(self.llm, name) for name in ("model", "temperature", "max_tokens", "tools")}
        return {"api_base_url": self.llm.address, **kept, "prompt": prompt_hash(self._specs)}

    async def play(self, recorder: EpisodeRecorder) -> None:
        if self.scripted:
            for action in scripted_actions(recorder.spec, recorder.observation):
                await recorder.step(action)
        await _Conversation(self._chat, self.llm, recorder, self.scripted).run()

    async def close(self) -> None:
        await self._chat.close()


class ScriptedLlm(Llm):
    """The standard steps are taken for the model, which gives only the verdict."""

    name, scripted = "llm-scripted", True


class _Conversation:
    def __init__(self, chat: Chat, settings: LlmSettings, recorder: EpisodeRecorder, verdict_only: bool) -> None:
        self._chat, self._settings, self._recorder, self._verdict_only = chat, settings, recorder, verdict_only
        self._output_mode = TOOLS if settings.tools else SCHEMA
        self._calls = self._mistakes = 0
        self._spec = recorder.spec
        self._usage = recorder.usage = Usage()
        opening = recorder.observation.to_text() + (f"\n{VERDICT_ONLY}" if verdict_only else "")
        self._messages: list[dict[str, Any]] = [
            {"role": "system", "content": system_prompt(recorder.spec)},
            {"role": "user", "content": opening},
        ]

    async def run(self) -> None:
        while not self._recorder.done and self._mistakes <= MAX_MISTAKES:
            reply = await self._ask()
            self._usage.add_request(dict(zip(("prompt", "completion"), reply.tokens or (), strict=False)), 0, "", None)
            await (self._answer_calls(reply) if reply.calls else self._answer_text(reply))

    async def _ask(self) -> Reply:
        allowed = [CLASSIFY] if self._verdict_only else self._recorder.observation.available_actions
        while True:
            try:
                return await self._chat.complete(self._messages, **_options(self._spec, self._output_mode, allowed))
            except UnsupportedRequest:
                if self._output_mode == PLAIN:
                    raise
                self._output_mode += 1

    async def _answer_text(self, reply: Reply) -> None:
        try:
            actions = actions_in_text(reply.text, self._spec)
        except ActionError as error:
            if self._output_mode == TOOLS and not self._calls:  # The server may be one that ignores tools.
                self._output_mode = SCHEMA
            answer = self._refuse(error, reply)
        else:
            answer = ("\n".join if self._spec.case else lambda answers: answers[-1])(await self._take(actions, reply))
        self._messages += [{"role": "assistant", "content": reply.text or "..."}, {"role": "user", "content": answer}]

    async def _answer_calls(self, reply: Reply) -> None:
        calls = [self._for_history(call) for call in reply.calls]
        try:
            actions = [action_in_call(call["function"], self._spec) for call in reply.calls]
            check_one_verdict(actions)
        except ActionError as error:
            answers = [self._refuse(error, reply)]
        else:
            answers = await self._take(actions, reply)
        answers += ["Not run, because of the error above."] * (len(calls) - len(answers))
        self._messages.append({"role": "assistant", "content": reply.text, "tool_calls": calls})
        for call, answer in zip(calls, answers, strict=True):
            self._messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer})

    async def _take(self, actions: list[Action], reply: Reply) -> list[str]:
        """What each action shows, up to the first that is refused or ends the episode."""
        recorder, answers = self._recorder, list[str]()
        for action in actions:
            if self._verdict_only and action["action_type"] != CLASSIFY:
                return [*answers, self._refuse(ActionError(f"only {CLASSIFY} is allowed now"), reply)]
            if isinstance(action.get("reasoning"), str):  # Decoding may have uncovered a key that was escaped.
                action["reasoning"] = self._settings.redact(action["reasoning"])
            try:
                await recorder.step(action, "" if answers else _whole(reply))
            except ActionError as error:
                self._mistakes += 1
                return [*answers, f"Error: {error}" + (f"\n{answers[-1]}" if answers and not reply.calls else "")]
            answers.append(recorder.observation.to_text(only_new=True))
            if recorder.done:
                break
        return answers

    def _refuse(self, error: ActionError, reply: Reply) -> str:
        if reply.cut_short:
            error = ActionError(f"{error} (the reply was cut off at the token limit)")
        self._mistakes += 1
        self._recorder.refuse(error, _whole(reply))
        return f"Error: {error}"

    def _for_history(self, call: dict[str, Any]) -> dict[str, Any]:
        """A call as a server takes it back: with an id, and with arguments that parse. Its own fields are kept."""
        self._calls += 1
        arguments = call["function"].get("arguments")
        with suppress(ValueError, TypeError, RecursionError):
            arguments = json.loads(arguments)
        function = {
            "name": str(call["function"].get("name")),
            "arguments": json.dumps(arguments if isinstance(arguments, dict) else {}),
        }
        return call | {"id": call.get("id") or f"call{self._calls:05}", "type": "function", "function": function}


def _options(spec: TaskSpec, mode: int, allowed: list[str]) -> dict[str, Any]:
    if mode == TOOLS:
        return {"tools": tool_definitions(spec, allowed)}
    return {"response_format": response_format(spec, allowed)} if mode == SCHEMA else {}


def _whole(reply: Reply) -> str:
    """All that the model said, for the transcript."""
    calls = [f"{call['function'].get('name')}({call['function'].get('arguments') or ''})" for call in reply.calls]
    return "\n".join(filter(None, [reply.thinking and f"<think>{reply.thinking}</think>", reply.text, *calls]))
