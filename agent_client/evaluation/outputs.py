"""Writes the files of a run folder that are computed from its transcripts."""

from collections.abc import Sequence

from agent_client.evaluation.csv_export import write_episodes, write_results
from agent_client.evaluation.folder import EPISODES, REPORT, RESULTS, RunFolder
from agent_client.evaluation.report.page import page
from agent_client.evaluation.summary import Result


def write_outputs(folder: RunFolder, results: Sequence[Result]) -> None:
    with folder.replacing(RESULTS) as file:
        write_results(file, results)
    with folder.replacing(EPISODES) as file:
        write_episodes(file, folder.run, folder.transcripts())
    with folder.replacing(REPORT) as file:
        file.write(page(folder.run, results, folder.transcripts()))
