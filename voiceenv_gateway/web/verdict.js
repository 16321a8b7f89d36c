// The form for a verdict, and the outcome that takes its place.

import { componentBars } from "./components.js";
import { byId, enable, html, isEnabled, replace } from "./dom.js";
import { AGENTS, SIDES, VERDICT, fixed, percent, signed } from "./words.js";

const form = byId("verdict");

function showSureness() {
  byId("sureness").textContent = percent(form.elements.confidence.value / 100);
}

export function onVerdict(take) {
  form.oninput = showSureness;
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!isEnabled(byId("classify"))) return;
    const { label, confidence, reasoning } = Object.fromEntries(new FormData(form));
    take({ action_type: VERDICT, label: Number(label), confidence: confidence / 100, reasoning });
  };
}

export function clearVerdict() {
  form.reset();
  showSureness();
}

function outcome(episode, task, nextClip) {
  const { info } = episode.last;
  const truth = SIDES[info.true_label];
  const who = episode.agent ? `The ${episode.agent} agent` : "You";
  const said = info.truncated
    ? [html("b", {}, "No verdict."), " The steps ran out."]
    : [
        html("b", {}, info.correct ? "Right." : "Wrong."),
        ` ${who} said ${SIDES[info.predicted_label]}, ${percent(info.confidence)} sure.`,
      ];
  const { reasoning } = episode.steps.at(-1).action;
  const grade = (name, value, meaning) =>
    html(
      "div",
      {},
      html("dt", {}, name),
      html("dd", {}, html("span", { id: name.toLowerCase() }, value), html("small", {}, meaning)),
    );
  const late = info.realtime_time_penalty ? ` Time cost ${fixed(info.realtime_time_penalty)}.` : "";
  return [
    html("h3", {}, "The voice was ", html("span", { class: truth }, truth), "."),
    html("p", {}, said, info.clip?.generator && html("small", {}, ` Generator: ${info.clip.generator}.`)),
    reasoning && html("blockquote", { tabindex: 0 }, reasoning),
    html(
      "dl",
      { class: "grades" },
      grade("Skill", signed(info.skill), "detection alone"),
      grade("Score", fixed(info.score), "the whole method"),
    ),
    !info.truncated && [
      componentBars(info.grader_weights, info.grader_breakdown),
      html("small", {}, `The score is their sum × ${fixed(task.multiplier)}.${late}`),
    ],
    html("button", { type: "button", class: "primary", onclick: nextClip }, "Next clip"),
  ];
}

export function showVerdict(episode, task, nextClip) {
  const { agent, done } = episode;
  form.hidden = done || Boolean(agent);
  enable(byId("classify"), episode.allows(VERDICT));
  byId("classify").textContent = episode.allows(VERDICT) ? "Give verdict" : "Gather evidence first";
  byId("agent").hidden = done || !agent;
  replace(byId("agent"), html("h3", {}, `Watching the ${agent} agent`), html("p", {}, AGENTS[agent]));
  byId("outcome").hidden = !done;
  replace(byId("outcome"), done && outcome(episode, task, nextClip));
}
