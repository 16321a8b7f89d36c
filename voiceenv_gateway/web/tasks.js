// A card for each task: what it expects, how it weighs the score, and how the reference agents do on it.

import { get } from "./api.js";
import { barRow, meter } from "./charts.js";
import { componentBars } from "./components.js";
import { byId, html, replace, segment } from "./dom.js";
import { AGENTS, capital, fixed, percent, signed, spaced, taskTitle } from "./words.js";

const figure = (title, note, chart) =>
  html("figure", {}, html("figcaption", { class: "spread" }, html("b", {}, title), html("small", {}, note)), chart);

function skillBars({ agents, episodes, split }) {
  const rows = Object.entries(agents).map(([name, { skill, accuracy }]) => {
    const bars = meter(["track", 0, 1], ["", 0, skill]);
    return barRow([name, html("small", {}, ` ${percent(accuracy)}`)], bars, signed(skill));
  });
  return figure("Accuracy and skill", `${episodes} ${split} episodes each`, html("ul", { class: "bars" }, rows));
}

function figures(task, results, agent, widest) {
  const { expected_score_low: low, expected_score_high: high } = task;
  const measured = results.agents?.[agent];
  const expected = meter(["track", 0, 1], ["range", low, high], measured && ["mark", measured.score]);
  return [
    figure(
      measured ? `Score of ${agent}: ${fixed(measured.score)}` : "Score",
      `expected ${fixed(low)} to ${fixed(high)}`,
      expected,
    ),
    figure(
      "Its six parts",
      `their sum counts × ${fixed(task.multiplier)}`,
      componentBars(task.weights, measured?.components, widest),
    ),
    results.agents ? skillBars(results) : html("small", {}, results.note),
  ];
}

/** Builds the cards, and returns the function that fetches the results that they still lack. */
export function taskCards(game, play) {
  const names = Object.keys(AGENTS);
  const chooser = byId("shown-agent");
  replace(
    chooser,
    names.map((name) => segment("shown", name, name)),
  );
  chooser.querySelector("label:last-child input").checked = true;
  const widest = Math.max(...game.tasks.flatMap((task) => Object.values(task.weights)));

  const cards = game.tasks.map((task) => ({
    task,
    body: html("div", { class: "results" }),
    results: { note: "The reference agents are playing…" },
    wanted: true,
  }));
  const draw = ({ task, body, results }) =>
    replace(body, figures(task, results, chooser.querySelector(":checked").value, widest));
  const frame = ({ task, body }) =>
    html(
      "article",
      { class: "card" },
      html(
        "div",
        { class: "spread" },
        html("h3", {}, taskTitle(task.name)),
        html("span", { class: "chip" }, spaced(task.difficulty)),
      ),
      html("p", { class: "about" }, task.description),
      body,
      html("button", { type: "button", onclick: () => play(task.name) }, `Play ${taskTitle(task.name).toLowerCase()}`),
    );
  replace(byId("tasks"), cards.map(frame));
  cards.forEach(draw);
  chooser.onchange = () => cards.forEach(draw);

  // The reference agents are played only once the cards are in view, because that loads the services.
  let [seen, fetching] = [false, false];
  new IntersectionObserver((entries) => {
    seen ||= entries.some((entry) => entry.isIntersecting);
    fetchMissing();
  }).observe(byId("tasks"));

  async function fetchMissing() {
    if (fetching || !seen) return;
    fetching = true;
    for (const card of cards.filter(({ wanted }) => wanted)) {
      card.results = await get("web/agent/results", { task_name: card.task.name }).catch((error) => ({
        note: `${capital(error.message)}.`,
        retryable: error.retryable,
      }));
      card.wanted = Boolean(card.results.retryable);
      draw(card);
    }
    fetching = false;
  }
  return fetchMissing;
}
