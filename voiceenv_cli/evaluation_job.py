"""Runs `voiceenv eval`: it starts the services, opens the run folder, plays the agents and prints the results."""

import hashlib
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from agent_client.agents.base import Agent
from agent_client.agents.catalogue import agents_named, reference_agents
from agent_client.agents.llm import Llm
from agent_client.agents.llm_settings import LlmSettings
from agent_client.async_client import AsyncClient
from agent_client.evaluation.folder import REPORT, RunFolder
from agent_client.evaluation.frontier import play_frontier
from agent_client.evaluation.log_lines import one_line
from agent_client.evaluation.outputs import write_outputs
from agent_client.evaluation.run import Run
from agent_client.evaluation.runner import Runner, plan_run
from agent_client.evaluation.suites import BLIND, SUITES, select_tasks
from agent_client.evaluation.summary import summarise
from agent_client.evaluation.transcripts import FORFEITED, Transcript, forfeit_cause
from voiceenv.errors import VoiceEnvError
from voiceenv.rpc import loops
from voiceenv.specs import TaskSpec
from voiceenv_cli.episode_output import EpisodeLog, ProgressBar
from voiceenv_cli.result_tables import results_table
from voiceenv_cli.stack import local_services

_CAUSES_SHOWN = 3


@dataclass
class EvaluationJob:
    """One `voiceenv eval` command. The fields are its flags, and `llm` is called only if a language model plays."""

    agents: list[str]
    llm: Callable[[], Sequence[LlmSettings]]
    suite: str | None
    tasks: list[str]
    default_tasks: list[str]
    split: str
    first_seed: int
    episodes: int | None
    data: Path | None
    target: str | None
    out: Path | None
    concurrency: int
    as_json: bool
    log: bool

    def run(self) -> None:
        stdout = sys.stdout
        with ExitStack() as held:
            held.enter_context(redirect_stdout(sys.stderr))  # What a user's agent prints is no part of the results.
            with ExitStack() as services:
                target = self.target or services.enter_context(local_services(self.data))
                log_stream = (sys.stderr if self.as_json else stdout) if self.log else None
                run, folder = loops.run(self._evaluate(target, held, log_stream))
            results = summarise(run)
            if folder:
                write_outputs(folder, results)
        if self.as_json:
            about = {"settings": run.settings.to_json(), "dataset": run.dataset, "out": folder and str(folder.path)}
            print(json.dumps(about | {"results": results}, indent=2))
        else:
            print(results_table(run, results), file=sys.stderr if self.log else stdout)
        stdout.flush()
        if folder:
            _say(f"Report: {folder.path / REPORT}")
        _check_complete(run, resumable=folder is not None)

    async def _evaluate(self, target: str, held: ExitStack, log_stream: TextIO | None) -> tuple[Run, RunFolder | None]:
        """Plan the run and play it. The run folder stays locked for as long as `held` is open."""
        async with AsyncExitStack() as opened:
            client = await opened.enter_async_context(AsyncClient(target, data=self.data if self.target else None))
            description = await client.describe()
            offered = [TaskSpec.from_message(spec) for spec in description.task_specs]
            specs = await select_tasks(client, offered, self.suite, self.tasks, self.default_tasks)
            game = specs[0].game
            names = self.agents or SUITES[game].default_agents
            agents = agents_named(names, specs, self.llm)
            for agent in agents:
                opened.push_async_callback(agent.close)
            models = [agent for agent in agents if isinstance(agent, Llm)]
            beside = SUITES[game].report_baselines if self.out or models else (BLIND,)
            baselines = [reference_agents(game)[name]() for name in beside if name not in names]
            run = plan_run(description.dataset, specs, agents, baselines, self.split, self.first_seed, self.episodes)
            path = self.out or (_default_folder(run, models[0].title) if models else None)
            folder = held.enter_context(closing(RunFolder(path, run))) if path else None
            _announce(run, folder, models)
            with ProgressBar(run) as bar:
                log = EpisodeLog(run, agents, folder, log_stream, bar) if log_stream else None
                on_episode = _EpisodeSink([*agents, *baselines], folder, log, bar).add
                runner = Runner(client, specs, run, on_episode, self.concurrency, keep_text=bool(folder))
                try:
                    for agent in (*agents, *baselines):
                        agent.notify = bar.say
                        bar.now_playing(agent.name)
                        if not await runner.play(agent):
                            bar.say(f"Stopped {agent.name}: {agent.give_up_after} episodes in a row failed.")
                finally:
                    if log:
                        log.finish()
            if folder:
                await play_frontier(client, specs, run, [*agents, *baselines])
                folder.save_settings()
            return run, folder


class _EpisodeSink:
    """Saves, logs and counts each episode as it ends."""

    def __init__(
        self, agents: Sequence[Agent], folder: RunFolder | None, log: EpisodeLog | None, bar: ProgressBar
    ) -> None:
        self._folder, self._log, self._bar = folder, log, bar
        self._cheap_to_replay = {agent.name for agent in agents if agent.reference}
        self._have_forfeited: set[str] = set()

    def add(self, record: Transcript) -> None:
        agent = record["agent"]
        if self._folder:
            self._folder.append(record, durable=agent not in self._cheap_to_replay)
        if self._log:
            self._log.add(record)
        if record["status"] == FORFEITED and agent not in self._have_forfeited:
            self._have_forfeited.add(agent)
            self._bar.say(f"First forfeit of {agent}: {forfeit_cause(record)}")
        self._bar.add(record)


def _default_folder(run: Run, model: str) -> Path:
    """A model's episodes cost money, so they are always saved, in a folder that the same command will find again."""
    digest = hashlib.sha256(json.dumps(run.settings.to_json(), sort_keys=True).encode()).hexdigest()[:8]
    name = re.sub(r"[^A-Za-z0-9._]+", "-", model.rpartition("/")[2]).strip(".-")[:60]
    return Path("runs", f"{name or 'model'}-{digest}")


def _announce(run: Run, folder: RunFolder | None, models: list[Llm]) -> None:
    settings = run.settings
    for agent in models:
        key = f"the key in {agent.llm.key_variable}" if agent.llm.key else "no key"
        episodes = settings.episodes * len(settings.tasks)
        _say(f"{agent.name}: {episodes} episodes of {agent.llm.model} at {agent.llm.address}, with {key}.")
    if folder and (done := sum(map(len, run.graded.values()))):
        _say(f"Going on from {folder.path}: {done} of {settings.episodes * len(settings.cells)} episodes are done.")
    elif folder:
        _say(f"Writing to {folder.path}. If the run stops, the same command goes on from there.")


def _check_complete(run: Run, resumable: bool) -> None:
    causes = Counter(cause for cell in run.settings.cells for _, cause in sorted(run.failed[cell].items()))
    if not causes:
        return
    (most_common, _), *others = causes.most_common(_CAUSES_SHOWN)
    for cause, count in others:
        _say(f"{count} failed with: {cause}")
    advice = " (the same command plays them again)" if resumable else ""
    raise VoiceEnvError(one_line(f"{causes.total()} episodes failed and were not scored{advice}: {most_common}"))


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr)
