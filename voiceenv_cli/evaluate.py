"""The flags of voiceenv eval, compare and grade."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from voiceenv.limits import MAX_SEED
from voiceenv_cli.server_options import Data

Json = Annotated[bool, Option("--json", help="Print one JSON document in place of the table.")]
_LLM = "Language models"


def evaluate(
    agent: Annotated[
        list[str] | None,
        Option(
            help="A reference agent, llm, llm-scripted or MODULE:CLASS. Repeatable. By default the reference agents."
        ),
    ] = None,
    suite: Annotated[
        str | None,
        Option(help="classic or cases. By default the suite of --task, or else classic."),
    ] = None,
    task: Annotated[
        list[str] | None, Option(help="Repeatable. By default VOICE_TASK, or else the whole suite.")
    ] = None,
    episodes: Annotated[
        int | None, Option(min=1, max=10**7, help="For each agent and task. By default one pass of the split.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=MAX_SEED, help="The first seed; the rest follow it.")] = 0,
    split: Annotated[str, Option(help="The part of the dataset to play.")] = "test",
    data: Data = None,
    target: Annotated[
        str | None,
        Option(help="An env service's HOST:PORT or a gateway's URL. By default ENV_SERVER_URL, or its own services."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="Keep transcripts, CSV and a report in this folder, or go on with the run in it.")
    ] = None,
    concurrency: Annotated[int, Option(min=1, max=1024, help="Episodes at once, for a model or your own agent.")] = 8,
    as_json: Json = False,
    log: Annotated[bool, Option("--log", help="Print each episode as START, STEP and END lines.")] = False,
    model: Annotated[str | None, Option(help="By default MODEL_NAME.", rich_help_panel=_LLM)] = None,
    api_base_url: Annotated[str | None, Option(help="By default API_BASE_URL.", rich_help_panel=_LLM)] = None,
    temperature: Annotated[float, Option(help="For sampling.", rich_help_panel=_LLM)] = 0.0,
    max_tokens: Annotated[
        int | None, Option(min=1, help="For each reply. By default the endpoint's limit.", rich_help_panel=_LLM)
    ] = None,
    no_tools: Annotated[
        bool, Option("--no-tools", help="Ask for JSON replies without trying tool calls.", rich_help_panel=_LLM)
    ] = False,
    timeout: Annotated[float, Option(help="Seconds for each request.", rich_help_panel=_LLM)] = 120.0,
    retries: Annotated[int, Option(min=0, max=100, help="After a 429, a 5xx or a time-out.", rich_help_panel=_LLM)] = 5,
) -> None:
    """Play agents on the tasks, and show who can tell human from synthetic."""
    names = list(dict.fromkeys(agent or ()))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # More threads only slow down matrices this small.

    from agent_client.agents.llm_settings import DEFAULT_BASE_URL, DEFAULT_MODEL, LlmSettings
    from voiceenv_cli.evaluation_job import EvaluationJob

    def llm() -> list[LlmSettings]:
        where = (api_base_url or _setting("API_BASE_URL", DEFAULT_BASE_URL)).strip()
        which = (model or _setting("MODEL_NAME", DEFAULT_MODEL)).strip()
        return [LlmSettings(where, which, temperature, max_tokens, not no_tools, timeout, retries)]

    EvaluationJob(
        agents=names,
        llm=llm,
        suite=suite,
        tasks=[name.strip() for name in task or ()],
        default_tasks=[name.strip() for name in _setting("VOICE_TASK", "").split(",") if name.strip()],
        split=split,
        first_seed=seed,
        episodes=episodes,
        data=data,
        target=target or (None if data else _setting("ENV_SERVER_URL", "") or None),
        out=out,
        concurrency=concurrency,
        as_json=as_json,
        log=log,
    ).run()


def _setting(name: str, default: str) -> str:
    return os.environ.get(name, "").strip() or default


def compare(
    first: Annotated[Path, Argument(help="A run folder.")],
    second: Annotated[Path, Argument(help="Another, or the same with two agents.")],
    agent: Annotated[list[str] | None, Option(help="Once for both runs, or twice: the first's, the second's.")] = None,
    as_json: Json = False,
) -> None:
    """Pair two runs by seed, and say whether their skill differs by more than noise."""
    from agent_client.evaluation import comparison
    from agent_client.evaluation.folder import read_run
    from voiceenv_cli.result_tables import comparison_tables

    runs = read_run(first), read_run(second)
    rows = comparison.compare(*runs, agent or ())
    print(json.dumps({"results": rows}, indent=2) if as_json else comparison_tables(rows, runs, (first, second)))


def grade(
    file: Annotated[Path, Argument(help="A transcripts.jsonl, or the run folder that holds it.")],
    grader: Annotated[str | None, Option(help="A grader's HOST:PORT. By default it grades in this process.")] = None,
    as_json: Json = False,
) -> None:
    """Grade saved transcripts again, and count the grades that changed. The file is left as it is."""
    from contextlib import closing

    from agent_client.evaluation.folder import TRANSCRIPTS
    from agent_client.evaluation.regrading import Regrading, open_grader
    from voiceenv_cli.result_tables import grades_table

    with closing(open_grader(grader)) as transport:
        graded = Regrading(file / TRANSCRIPTS if file.is_dir() else file, transport)
    if graded.torn_line:
        print(f"Line {graded.torn_line}, the last, is cut off and was left out.", file=sys.stderr)
    results = graded.results()
    print(
        json.dumps({"results": results, "episodes": graded.episodes}, indent=2)
        if as_json
        else grades_table(results, graded.metrics)
    )


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate)
    app.command()(compare)
    app.command()(grade)
