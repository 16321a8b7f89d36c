"""Lays out the report."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib import resources

from agent_client.evaluation.formatting import format_interval, format_value, metric_words
from agent_client.evaluation.intervals import Estimate
from agent_client.evaluation.report import plots, slices
from agent_client.evaluation.report.contents import ReportContents
from agent_client.evaluation.report.episodes import MAX_EPISODES, episode_data
from agent_client.evaluation.report.markup import Markup, element, joined, table
from agent_client.evaluation.report.spending import spending_section
from agent_client.evaluation.run import Run
from agent_client.evaluation.summary import Result, bounds, headline, sample_of
from agent_client.evaluation.transcripts import GradedEpisode, Transcript

ALL = "all tasks"
FEW_SPEAKERS = 10

_DETECTION = {
    "skill": "Skill",
    "accuracy": "Accuracy",
    "brier": "Brier",
    "calibration_error": "Calibration error",
    "eer": "EER",
    "min_dcf": "minDCF",
}
_INVESTIGATION = {
    "score": "Score",
    "success_rate": "Success",
}
_METHOD = {
    "Skill": "1 − 4(p − y)², less any time penalty, where p is the stated probability of fake and y the label. "
    "Guessing expects at most 0, a perfect agent gets 1, and an episode with no verdict gets −1.",
    "Score": "Rewards the investigation as well as the verdict, so the blind agent earns most of it.",
    "Intervals": "95%, with the speaker as the unit: one speaker's recordings, and a clip played twice, count "
    "together. They say how far the result might move with other speakers like these, and nothing about other "
    "generators or recording conditions. None is given where a class has a single speaker.",
    "Brier, calibration error, EER, minDCF": "From the episodes that have a verdict; lower is better. The calibration "
    "error uses ten equal bins. minDCF is ASVspoof 5's: the least of 1.9 × humans rejected + fakes accepted.",
    "Failed episodes": "The endpoint or the agent's code broke. They are counted apart and are in no metric.",
    "blind, learned": "blind takes the standard steps and then guesses. learned is a logistic regression fitted on "
    "the train split.",
}


def page(run: Run, results: Sequence[Result], records: Iterable[Transcript]) -> str:
    return _Page(run, results).html(records)


class _Page:
    def __init__(self, run: Run, results: Sequence[Result]) -> None:
        self._run, self._settings = run, run.settings
        self._contents = ReportContents(run, results)
        self._results, self._agents, self._styles = self._contents.results, self._contents.agents, self._contents.styles
        self._views = [ALL, *run.settings.tasks] if len(run.settings.tasks) > 1 else run.settings.tasks

    def html(self, records: Iterable[Transcript]) -> str:
        style, script = ((resources.files(__package__) / name).read_text("utf-8") for name in ("page.css", "page.js"))
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        names = ", ".join(map(self._run.title, self._settings.agents))
        head = Markup(
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; "
            f"script-src 'sha256-{digest}'\">"
        )
        body = (
            element("header", element("p", "voiceenv report", class_="kicker"), element("h1", names), self._about()),
            *self._cautions(),
            element("div", *map(self._card, self._agents), class_="cards"),
            _section(
                f"{metric_words(self._run.headline).capitalize()} by task",
                element("p", self._legend(), class_="controls"),
                self._skill_plot(),
            ),
            *([_section("Skill against spending", *spending_section(self._contents))] if self._run.frontier else []),
            _section("Where it goes wrong", *self._diagnosis()),
            _section("Detection", self._metrics(_DETECTION, counts=True)),
            _section("Investigation and cost", self._metrics(self._investigation(), counts=False)),
            _section("Episodes", *self._episodes()),
            _section("Method and settings", _definitions(_METHOD), _definitions(self._setup())),
            element("script", Markup(episode_data(self._run, records)), type="application/json", id="data"),
            element("script", Markup(script)),
        )
        title = element("title", f"voiceenv: {names}")
        parts = element("head", head, title, element("style", Markup(style))), element("body", element("main", *body))
        return f"<!doctype html>\n{element('html', *parts, lang='en')}\n"

    def _investigation(self) -> dict[str, str]:
        if self._run.components:
            return _INVESTIGATION | {
                n: metric_words(n).capitalize() for n in (*self._run.components, "steps", "tokens")
            }
        return {name: metric_words(name).capitalize() for name in (*self._run.main_metrics, "tokens")}

    def _outcomes(self, agent: str, view: str) -> list[GradedEpisode]:
        return [o for task in self._settings.tasks if view in (ALL, task) for o in self._run.episodes(agent, task)]

    def _total(self, agent: str, *names: str) -> int:
        return sum(self._results[agent, task][name] or 0 for task in self._settings.tasks for name in names)

    def _about(self) -> Markup:
        dataset, settings = self._run.dataset, self._settings
        speakers = max(result["speakers"] for result in self._results.values())
        clips = (
            f" ({dataset['real_clips']:,} human and {dataset['fake_clips']:,} synthetic clips)"
            if "real_clips" in dataset
            else ""
        )
        return element(
            "p",
            f"Human voice or synthetic? {settings.episodes:,} episodes a task on the "
            f"{settings.split} split of {dataset['name'] or 'the dataset'}{clips}, with {speakers:,} speakers heard.",
        )

    def _cautions(self) -> list[Markup]:
        cautions, planned = [], self._settings.episodes * len(self._settings.tasks)
        for agent in self._agents:
            if missing := planned - self._total(agent, "episodes"):
                cautions.append(
                    f"Incomplete: {missing:,} of {planned:,} episodes of {agent} have no grade, "
                    f"{self._total(agent, 'errors'):,} of them because they failed. The figures leave them out."
                )
        if max(result["speakers"] for result in self._results.values()) < FEW_SPEAKERS:
            cautions.append(f"With fewer than {FEW_SPEAKERS} speakers, these results say little about other voices.")
        return [element("p", caution, class_="caution") for caution in cautions]

    def _card(self, agent: str) -> Markup:
        outcomes = self._outcomes(agent, ALL)
        found = headline(outcomes, sample_of(outcomes))
        name = self._run.headline
        skill = found.get(name) or sample_of(outcomes).mean([o.metrics[name] for o in outcomes], -100, 1)
        if skill.low is None or skill.high is None:
            finding = "Too few speakers to tell"
        else:
            finding = "Better than guessing" if skill.low > 1e-9 else "Not shown to beat guessing"
            finding = "Worse than saying “I cannot tell”" if skill.high < -0.03 else finding
        facts = [f"accuracy {format_value('accuracy', found['accuracy'].value)}", f"{len(outcomes):,} episodes"]
        if silent := self._total(agent, "forfeited", "truncated"):
            facts.append(f"{silent:,} with no verdict")
        if tokens := self._total(agent, "prompt_tokens", "completion_tokens"):
            facts.append(f"{tokens:,} tokens")
        return element(
            "div",
            element("h3", self._key(agent)),
            element(
                "p",
                element("b", format_value("skill", skill.value)),
                f" {metric_words(name)}, {format_interval('skill', bounds(skill))}",
            ),
            element("p", finding, class_="finding"),
            element("p", " · ".join(facts), class_="quiet"),
            class_="card",
        )

    def _key(self, agent: str) -> Markup:
        return element("span", element("i", class_=self._styles[agent]), agent, class_="key")

    def _legend(self) -> Markup:
        return joined(map(self._key, self._agents))

    def _skill_plot(self) -> Markup:
        def entry(agent: str, task: str) -> tuple[plots.Series, Estimate]:
            return self._contents.series(agent), self._contents.estimate(agent, task, self._run.headline)

        groups = [(task, [entry(agent, task) for agent in self._agents]) for task in self._settings.tasks]
        return element("div", plots.skill_plot(groups), class_="scroll wide")

    def _metrics(self, metrics: dict[str, str], counts: bool) -> Markup:
        metrics = {n: title for n, title in metrics.items() if any(r[n] is not None for r in self._results.values())}
        rows = []
        for task in self._settings.tasks:
            for place, agent in enumerate(self._agents):
                result = self._results[agent, task]
                cells = [] if place else [element("th", task.removesuffix("_detection"), rowspan=len(self._agents))]
                cells += [element("th", self._key(agent))]
                cells += [_cell(name, result[name], result["intervals"][name]) for name in metrics]
                if counts:
                    numbers = result["episodes"], result["forfeited"] + result["truncated"], result["errors"]
                    cells += [element("td", f"{number:,}") for number in numbers]
                rows.append(element("tr", *cells, class_=None if place else "first"))
        header = ["Task", "Agent", *metrics.values(), *(("Episodes", "No verdict", "Failed") * counts)]
        return element("div", table(header, rows), class_="metrics")

    def _diagnosis(self) -> list[Markup]:
        columns = slices.columns(self._run)
        parts = [element("p", _choice("view", "Task", self._views), self._legend(), class_="controls")]
        tables = []
        for view in self._views:
            outcomes = [self._outcomes(agent, view) for agent in self._agents]
            series = [
                (self._contents.series(agent), found) for agent, found in zip(self._agents, outcomes, strict=True)
            ]
            figures = (
                _figure("Reliability", "On the dashed line, confidence is honest.", plots.reliability_plot(series)),
                _figure("DET curve", "Lower left is better; the dashed line is the EER.", plots.det_plot(series)),
            )
            hidden = None if view == self._views[0] else ""
            parts.append(element("div", *figures, class_="pair", data_view=view, hidden=hidden))
            for column in columns:
                hidden = hidden if column == columns[0] else ""
                tables.append(
                    element("div", self._slice(outcomes, column), data_view=view, data_by=column, hidden=hidden)
                )
        return (
            [*parts, element("p", _choice("by", "Results by", columns), class_="controls"), *tables]
            if tables
            else parts
        )

    def _slice(self, outcomes: list[list[GradedEpisode]], column: str) -> Markup:
        rows = []
        for value, groups in slices.sliced(outcomes, column).items():
            samples = [sample_of(group) for group in groups]
            cells = [element("th", value[:80]), element("td", f"{max(map(len, groups)):,}")]
            cells.append(element("td", f"{max(sample.speakers for sample in samples):,}"))
            for agent, group, sample in zip(self._agents, groups, samples, strict=True):
                if agent != "blind" or len(self._agents) == 1:
                    skill, accuracy = headline(group, sample).values()
                    share = element("i", class_=self._styles[agent], style=f"width:{accuracy.value or 0:.1%}")
                    cells += [
                        _cell("skill", skill.value, bounds(skill)),
                        _cell("accuracy", accuracy.value, bounds(accuracy)),
                    ]
                    cells.append(element("td", element("span", share, class_="bar")))
            rows.append(element("tr", *cells, class_="first"))
        shown = [agent for agent in self._agents if agent != "blind"] or self._agents
        header = [name for agent in shown for name in (joined([self._key(agent), "skill"]), "Accuracy", "")]
        return table([column, "Episodes", "Speakers", *header], rows)

    def _episodes(self) -> list[Markup]:
        total = sum(self._total(agent, "episodes", "errors") for agent in self._agents)
        note = "Confident mistakes come first. Open one to read it; each step shows what was new."
        if total > MAX_EPISODES:
            note += f" This page holds {MAX_EPISODES:,} of the {total:,}; transcripts.jsonl has them all."
        endings = ("any", "wrong", "right", "no verdict", "failed")
        filters = (
            _choice("agent", "Agent", sorted(self._agents, key=lambda agent: agent == "blind")),
            _choice("task", "Task", [ALL, *self._settings.tasks]),
            _choice("ending", "Outcome", endings),
            element("span", id="count", class_="quiet", role="status"),
        )
        return [
            element("p", note, class_="quiet"),
            element("p", *filters, class_="controls"),
            element("noscript", "The list needs JavaScript. The same episodes are in transcripts.jsonl."),
            element("div", id="list"),
            element("button", "Show more", id="more", hidden=""),
        ]

    def _setup(self) -> dict[str, str]:
        settings, dataset = self._settings, self._run.dataset
        setup = {
            "Dataset": f"{dataset['name']} ({settings.dataset_fingerprint}). {dataset['description']}",
            "Seeds": f"{settings.seeds[0]} to {settings.seeds[-1]}; one pass of the split is {dataset['pass_length']}.",
            "Rules version": str(settings.rules_version),
        }
        agents = {agent: own for agent, own in settings.agents.items() if own}
        return setup | {a: " · ".join(f"{n} {v}" for n, v in own.items() if v is not None) for a, own in agents.items()}


def _section(title: str, *parts: Markup) -> Markup:
    return element("section", element("h2", title), *parts)


def _figure(title: str, caption: str, plot: Markup) -> Markup:
    return element("figure", element("figcaption", element("b", title), " ", caption), plot)


def _cell(metric: str, value: float | None, ends: Sequence[float | None] | None) -> Markup:
    varies = ends is not None and ends[0] != ends[1]
    return element("td", format_value(metric, value), element("small", format_interval(metric, ends)) if varies else "")


def _choice(name: str, label: str, options: Iterable[str]) -> Markup:
    return element("label", label, " ", element("select", *(element("option", o, value=o) for o in options), id=name))


def _definitions(entries: dict[str, str]) -> Markup:
    return element("dl", *(joined([element("dt", term), element("dd", text)]) for term, text in entries.items()))
