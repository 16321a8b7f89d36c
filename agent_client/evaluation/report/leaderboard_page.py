"""A leaderboard as one HTML page."""

from collections.abc import Sequence

from agent_client.evaluation.intervals import Estimate
from agent_client.evaluation.leaderboard import Board
from agent_client.evaluation.leaderboard_text import TEXT_COLUMNS, board_notes, board_rows, board_title
from agent_client.evaluation.report.markup import Markup, Row, document, element, section, table
from agent_client.evaluation.report.plots import IntervalRow, Series, interval_chart


def leaderboard_page(boards: Sequence[Board]) -> str:
    header = element("header", element("p", "voiceenv", class_="kicker"), element("h1", "Leaderboard"))
    page = document("voiceenv leaderboard", [header, *map(_board, boards)])
    return page.encode("ascii", "xmlcharrefreplace").decode()  # It is printed, in whatever encoding stdout has.


def _board(board: Board) -> Markup:
    rows, metric = board_rows(board), board["metric"]
    columns = [name for name in rows[0] if name != "agent"]

    def cell(row: dict[str, str], name: str) -> object:
        return element("span", row[name], class_="words") if name in TEXT_COLUMNS and row[name] else row[name]

    lines = [Row(row["agent"], [cell(row, name) for name in columns]) for row in rows]
    bars = [
        IntervalRow(Series(row["agent"], "learned"), Estimate(found[metric], *found["interval"] or ()), found["ranked"])
        for row, found in zip(rows, board["results"], strict=True)
    ]
    return section(
        board_title(board),
        interval_chart(metric, [(Markup(), bars)]),
        table("agent", [name.rstrip(":") for name in columns], [("", [line]) for line in lines]),
        element("p", " ".join(board_notes(board)), class_="quiet"),
    )
