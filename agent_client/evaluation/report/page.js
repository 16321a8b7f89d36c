"use strict";
// Text from a model or a dataset enters the page only as text nodes.
const byId = (id) => document.getElementById(id);
const { lines, episodes } = JSON.parse(byId("data").textContent);
const CLASSES = ["real", "fake"];
const PAGE = 25;
let matching = [];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function ending(episode) {
  if (episode.status === "verdict") return episode.correct ? "right" : "wrong";
  return episode.status === "failed" ? "failed" : "no verdict";
}

function story(episode) {
  if (episode.status === "failed") return "not scored";
  const graded = CLASSES[episode.true_label];
  let truth = `was ${episode.kind ?? graded}${episode.generator ? ` (${episode.generator})` : ""}`;
  if ((episode.kind ?? graded) !== graded) truth += `, mislabelled ${graded} on purpose`;
  if (episode.status !== "verdict") return `${episode.status}, ${truth}`;
  return `said ${CLASSES[episode.label]} at ${(100 * episode.confidence).toFixed(0)}%, ${truth}`;
}

function transcript(episode) {
  const shown = (numbers) => element("pre", "", numbers.map((number) => lines[number]).join("\n"));
  const body = element("div", "", element("p", "quiet", lines[episode.clip]), shown(episode.opening));
  for (const [action, reward, news, reply, error] of episode.steps) {
    body.append(element("h4", "", `${lines[action]} · ${reward === null ? "refused" : `reward ${reward.toFixed(2)}`}`));
    if (reply) body.append(element("pre", "said", reply));
    body.append(error ? element("pre", "error", error) : shown(news));
  }
  if (episode.reasoning) body.append(element("h4", "", "Reasoning"), element("pre", "said", episode.reasoning));
  if (episode.status === "failed") body.append(element("pre", "error", episode.error));
  else body.append(element("p", "quiet", lines[episode.components]));
  return body;
}

function row(episode) {
  const cells = [`${episode.task}, seed ${episode.seed}`, story(episode), "skill" in episode ? `skill ${episode.skill.toFixed(2)}` : ""];
  const summary = element("summary", "", element("b", ending(episode), ending(episode)), ...cells.map((cell) => element("span", "", cell)));
  const details = element("details", "", summary);
  details.addEventListener("toggle", () => details.append(transcript(episode)), { once: true });
  return details;
}

function showMore() {
  const list = byId("list");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(row));
  byId("count").textContent = `${list.children.length} of ${matching.length}`;
  byId("more").hidden = list.children.length === matching.length;
}

function filter() {
  const allows = (id, value) => (id !== "agent" && byId(id).selectedIndex === 0) || byId(id).value === value;
  matching = episodes.filter((e) => allows("agent", e.agent) && allows("task", e.task) && allows("ending", ending(e)));
  byId("list").replaceChildren();
  showMore();
}

function chooseView() {
  for (const part of document.querySelectorAll("[data-view]")) {
    part.hidden = part.dataset.view !== byId("view").value || ("by" in part.dataset && part.dataset.by !== byId("by").value);
  }
}

for (const id of ["agent", "task", "ending"]) byId(id).addEventListener("change", filter);
for (const id of ["view", "by"]) byId(id)?.addEventListener("change", chooseView);
byId("more").addEventListener("click", showMore);
filter();
chooseView();
