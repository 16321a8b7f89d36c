"""The samples, tools, solver and scorer of the Inspect task.

A sample's store holds only its actions, which each tool call and the scorer play again from the seed. So any solver
may use the tools, a sample cut short by one of Inspect's limits is still graded, and no connection outlives a call.
"""

from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, mean, metric, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef, ToolError, ToolParams

from agent_client.agents.llm import MAX_MISTAKES
from agent_client.async_client import AsyncClient
from agent_client.env import VoiceAuthenticityEnv
from agent_client.progress import StepResult
from voiceenv.classic.actions import ACTION_TYPES, CLASSIFY, DESCRIPTIONS, argument_schema
from voiceenv.classic.text import PROMPT
from voiceenv.errors import ActionError, RequestError, quoted
from voiceenv.features import LABEL_NAMES
from voiceenv.speakers import speaker_of

_ACTIONS, _DONE = "voiceenv:actions", "voiceenv:done"  # Keys of a sample's store.
_RETRY_SECONDS = 30  # A new client would give up sooner, not knowing that the server has answered before.
_NUDGE = f"Call one of the tools. Only {CLASSIFY} gives a verdict."


def build_task(
    task_name: str, target: str | None, data: str | None, split: str, reward: str, episodes: int | None
) -> Task:
    if episodes is not None and (type(episodes) is not int or episodes < 1):
        raise RequestError(f"episodes is {quoted(episodes)}; it must be an integer from 1", field="episodes")
    with VoiceAuthenticityEnv(task_name, target=target, data=data, split=split, reward=reward) as env:
        opening = env.reset(seed=0).to_text()  # The same for every seed: it shows no evidence.
        description = env.describe()
    dataset = description.dataset
    episodes = episodes or next(part.pass_length for part in dataset.splits if part.name == split)
    setup = {"task_name": task_name, "split": split, "reward": reward, "fingerprint": dataset.fingerprint}
    return Task(
        dataset=[
            Sample(f"{PROMPT}\n\n{opening}", id=f"seed-{seed}", metadata={"episode": {**setup, "seed": seed}})
            for seed in range(episodes)
        ],
        setup=voiceenv_tools(target, data),
        solver=investigate(),
        scorer=voiceenv_grade(target, data),
        version=description.rules_version,
        metadata=setup,
    )


@solver
def voiceenv_tools(target: str | None, data: str | None) -> Solver:
    """Offers the five actions as tools."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.tools = [_tool(name, state, target, data) for name in ACTION_TYPES]
        return state

    return solve


@solver
def investigate() -> Solver:
    """Asks the model until the episode ends, or too many of its replies have taken no step."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        mistakes = 0
        while not (state.store.get(_DONE) or state.completed) and mistakes <= MAX_MISTAKES:
            if state.messages[-1].role == "assistant":
                state.messages.append(ChatMessageUser(content=_NUDGE))
            before = state.store.get(_ACTIONS)
            state = await generate(state, tool_calls="single")
            mistakes += state.store.get(_ACTIONS) == before
        return state

    return solve


@metric(name="stderr")
def stderr_by_speaker() -> Metric:
    """The speaker is known only once a sample is scored, and older Inspects pass on the metadata from before that."""
    clustered: Any = stderr(cluster="speaker")

    def with_speaker(sample: SampleScore) -> SampleScore:
        info: Any = sample.score.metadata
        return sample.model_copy(update={"sample_metadata": {"speaker": speaker_of(info["clip"], info["sample_id"])}})

    def compute(scores: list[SampleScore]) -> Value:
        error: Value = clustered([with_speaker(sample) for sample in scores])
        return error

    return compute


@scorer(metrics={name: [mean(), stderr_by_speaker()] for name in ("skill", "score", "accuracy", "reward")})
def voiceenv_grade(server: str | None, data: str | None) -> Scorer:
    """The grader's numbers. An episode left unfinished is forfeited."""

    async def score(state: TaskState, target: Target) -> Score:
        results = await _replay(state, state.store.get(_ACTIONS, []), server, data, finish=True)
        info = results[-1][3]
        return Score(
            value={
                "skill": info["skill"],
                "score": info["score"],
                "accuracy": float(info["correct"]),
                "reward": sum(result[1] for result in results),
            },
            answer="no verdict" if info["truncated"] else LABEL_NAMES[info["predicted_label"]],
            explanation=f"The voice is {LABEL_NAMES[info['true_label']]}.",
            metadata=info,
        )

    return score


def _tool(action_type: str, state: TaskState, target: str | None, data: str | None) -> Tool:
    async def act(**kwargs: Any) -> str:
        if state.store.get(_DONE):
            raise ToolError("the episode is over; call no more tools")
        actions = [*state.store.get(_ACTIONS, []), {**kwargs, "action_type": action_type}]
        try:
            observation, _, done, _ = (await _replay(state, actions, target, data))[-1]
        except ActionError as error:  # Any other is not the model's fault, and fails the sample.
            raise ToolError(str(error)) from None
        state.store.set(_ACTIONS, actions)
        state.store.set(_DONE, done)
        return observation.to_text()

    parameters = ToolParams(**argument_schema(action_type))
    return ToolDef(act, action_type, DESCRIPTIONS[action_type], parameters, parallel=False).as_tool()


async def _replay(
    state: TaskState, actions: list[dict[str, Any]], target: str | None, data: str | None, finish: bool = False
) -> list[StepResult]:
    async with AsyncClient(target, data=data, timeout=_RETRY_SECONDS) as client:
        episode = await client.reset(**state.metadata["episode"], include_clip=finish)
        results = [await episode.step(action) for action in actions]
        if finish and not episode.done:
            results.append(await episode.forfeit())
        return results
