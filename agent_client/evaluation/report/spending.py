"""The report's section on the case game: what each agent's skill cost, and which tools it bought."""

from collections import Counter

from agent_client.evaluation.report import plots
from agent_client.evaluation.report.contents import ReportContents
from agent_client.evaluation.report.markup import Markup, Row, captioned, element, table


def spending_section(contents: ReportContents) -> list[Markup]:
    run = contents.run
    note = (
        "Higher and further left is better. The grey line is the frontier of the best fixed plans at several budgets, "
        "which were chosen on train and played on these same cases. "
        "An agent whose whole interval is above it gains by choosing what to ask."
    )
    charts = []
    for task in run.settings.tasks:
        points = [
            (contents.series(agent), contents.estimate(agent, task, "spent"), contents.estimate(agent, task, "skill"))
            for agent in contents.agents
        ]
        charts.append(captioned(task, "", plots.spending_plot(points, run.frontier.get(task, ()))))
    return [
        element("p", note, class_="quiet"),
        element("p", contents.legend(), class_="controls"),
        element("div", *charts, class_="pair", id="spending"),
        element("h3", "Use of each tool by channel"),
        element("p", "Each figure is the mean number of measurements in a case.", class_="quiet"),
        element("div", *(_tool_use(contents, task) for task in run.settings.tasks), class_="pair", id="tool-use"),
    ]


def _tool_use(contents: ReportContents, task: str) -> Markup:
    prices, groups = contents.run.specs[task].prices, []
    for agent in contents.agents:
        episodes = contents.run.episodes(agent, task)
        cases = Counter(episode.clip["channel"] for episode in episodes)
        bought = Counter((episode.clip["channel"], tool) for episode in episodes for tool in episode.tools)
        rows = [Row(name, [f"{bought[name, tool] / cases[name]:.1f}" for tool in prices]) for name in sorted(cases)]
        if bought:
            groups.append((contents.key(agent), rows))
    tools = [f"{tool} at {price:g}" for tool, price in prices.items()]
    if not groups:
        return captioned(task, "", element("p", "No tool was used."))
    return captioned(task, "", table("Channel", tools, groups, wraps=len(tools) > 3))
