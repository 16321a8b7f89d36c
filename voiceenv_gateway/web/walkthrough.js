// Each step, with its reward and the reasons for it.

import { byId, html, replace } from "./dom.js";
import { ACTIONS, capital, signed, spaced } from "./words.js";

/** [words, amount] pairs that add up to a step's reward. */
function reasons(reply, mode, explanations) {
  const explain = (parts, sign) =>
    Object.entries(parts).map(([reason, amount]) => [explanations[reason] ?? spaced(reason), sign * amount]);
  const { info } = reply;
  if (!reply.done) return mode === "skill" ? [["only the last step pays", 0]] : explain(reply.reward_parts, 1);
  const grade = mode === "skill" ? "skill" : "score";
  const parts = [
    [`the ${grade}${info.truncated ? ", with no verdict" : ""}`, info[grade]],
    ...explain(info.penalties, -1),
  ];
  const rest = parts.reduce((left, [, amount]) => left - amount, reply.reward);
  return rest > 1e-9 ? [...parts, ["raised to the floor", rest]] : parts;
}

const line = (tag, words, amount) => html(tag, { class: "spread" }, html("span", {}, words), html("span", {}, amount));

export function showSteps(episode, game) {
  const taken = episode.steps.map(({ action, reply }) => {
    const why = reasons(reply, episode.setup.reward_mode, game.reward_reasons);
    return html(
      "li",
      {},
      line("b", ACTIONS[action.action_type].title, signed(reply.reward)),
      html(
        "ul",
        {},
        why.map(([words, amount]) => line("li", capital(words), why.length > 1 && signed(amount))),
      ),
    );
  });
  const left = episode.done ? 0 : game.limits.max_steps - taken.length;
  const unused = Array.from({ length: left }, (_, index) =>
    html(
      "li",
      { class: "unused" },
      index === left - 1 ? "Last chance for a verdict" : html("span", { class: "unseen" }, "Unused"),
    ),
  );
  replace(byId("steps"), taken, unused);
  const total = episode.steps.reduce((sum, { reply }) => sum + reply.reward, 0);
  byId("return").textContent = `total reward ${signed(total)}`;
}
