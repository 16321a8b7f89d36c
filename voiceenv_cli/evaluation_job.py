"""Carries out `voiceenv eval`: the services, the run folder, progress and output."""

import hashlib
import json
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TextIO

from agent_client.agents.base import Agent
from agent_client.agents.catalogue import agents_named, reference_agents
from agent_client.agents.llm import Llm
from agent_client.agents.llm_settings import LlmSettings
from agent_client.async_client import AsyncClient
from agent_client.evaluation.folder import REPORT, RunFolder
from agent_client.evaluation.log_lines import one_line
from agent_client.evaluation.outputs import write_outputs
from agent_client.evaluation.run import Run
from agent_client.evaluation.runner import Runner, plan_run
from agent_client.evaluation.summary import summarise
from agent_client.evaluation.transcripts import FORFEITED, Transcript
from voiceenv.errors import VoiceEnvError
from voiceenv.games import CLASSIC, offline_spec
from voiceenv.rpc import loops
from voiceenv_cli.episode_output import EpisodeLog, ProgressBar
from voiceenv_cli.result_tables import results_table
from voiceenv_cli.stack import local_services

_CAUSES_SHOWN = 3


@dataclass
class EvaluationJob:
    agents: list[str]
    llm: Callable[[], LlmSettings]
    tasks: list[str]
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
            specs = [spec for spec in map(offline_spec, self.tasks) if spec]
            asked = agents_named(self.agents, specs, lambda: [self.llm()])
            with ExitStack() as services:
                target = self.target or services.enter_context(local_services(self.data))
                log = (sys.stderr if self.as_json else stdout) if self.log else None
                run, folder = loops.run(self._play(target, asked, held, log))
            results = summarise(run)
            if folder:
                write_outputs(folder, results)
        if self.as_json:
            about = {"settings": asdict(run.settings), "dataset": run.dataset, "out": folder and str(folder.path)}
            print(json.dumps(about | {"results": results}, indent=2))
        else:
            print(results_table(run, results), file=sys.stderr if self.log else stdout)
        stdout.flush()
        if folder:
            _say(f"Report: {folder.path / REPORT}")
        _check_complete(run, resumable=folder is not None)

    async def _play(
        self, target: str, asked: list[Agent], held: ExitStack, log_to: TextIO | None
    ) -> tuple[Run, RunFolder | None]:
        models = [agent for agent in asked if isinstance(agent, Llm)]
        beside = ("blind", "learned") if self.out or models else ("blind",)
        baselines = [reference_agents(CLASSIC)[name]() for name in beside if name not in self.agents]
        try:
            async with AsyncClient(target, data=self.data if self.target else None) as client:
                game = await client.describe()
                run = plan_run(game, asked, baselines, self.tasks, self.split, self.first_seed, self.episodes)
                path = self.out or (_default_folder(run, models[0].title) if models else None)
                folder = held.enter_context(closing(RunFolder(path, run))) if path else None
                _announce(run, folder, models)
                with ProgressBar(run) as bar:
                    log = EpisodeLog(run, asked, folder, log_to, bar) if log_to else None
                    forfeits: set[str] = set()

                    def on_episode(record: Transcript) -> None:
                        if folder:
                            folder.append(record, durable=record["agent"] not in reference_agents(CLASSIC))
                        if log:
                            log.add(record)
                        if record["status"] == FORFEITED and record["agent"] not in forfeits:
                            forfeits.add(record["agent"])
                            bar.say(f"First forfeit of {record['agent']}: {record['steps'][-2]['error']}")
                        bar.add(record)

                    runner = Runner(client, game.dataset, run, on_episode, self.concurrency, keep_text=bool(folder))
                    try:
                        for agent in (*asked, *baselines):
                            bar.now_playing(agent.name)
                            if not await runner.play(agent):
                                bar.say(f"Stopped {agent.name}: {agent.give_up_after} episodes in a row failed.")
                    finally:
                        if log:
                            log.finish()
                return run, folder
        finally:
            for agent in asked:
                await agent.close()


def _default_folder(run: Run, model: str) -> Path:
    """A model's episodes cost money, so they are always kept: where the same command will find them again."""
    digest = hashlib.sha256(json.dumps(asdict(run.settings), sort_keys=True).encode()).hexdigest()[:8]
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
    (commonest, _), *others = causes.most_common(_CAUSES_SHOWN)
    for cause, count in others:
        _say(f"{count} failed with: {cause}")
    advice = " (the same command plays them again)" if resumable else ""
    raise VoiceEnvError(one_line(f"{causes.total()} episodes failed and were not scored{advice}: {commonest}"))


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr)
