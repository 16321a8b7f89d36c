// An episode as a link. The seed stays text throughout, since a number would round it.

import { VERDICT } from "./words.js";

const SETUP = ["task_name", "seed", "split", "reward_mode", "dataset_fingerprint"];

export function writeLink({ setup, agent, steps }) {
  const url = new URL(location.pathname, location.origin);
  const query = new URLSearchParams(setup);
  if (agent) query.set("agent", agent);
  if (steps.length) query.set("actions", steps.map(({ action }) => action.action_type).join(" "));
  const last = steps.at(-1)?.action;
  if (!agent && last?.action_type === VERDICT) {
    query.set("label", last.label);
    query.set("confidence", last.confidence);
    // This goes after the #, where no server limits the length of an address.
    if (last.reasoning) url.hash = new URLSearchParams({ reasoning: last.reasoning });
  }
  url.search = query;
  return url.href;
}

export function readLink() {
  const query = new URLSearchParams(location.search);
  // A value that is not a number is passed on unchanged, so that the service rejects it and names the field.
  const number = (name) => (query.get(name)?.trim() && isFinite(query.get(name)) ? +query.get(name) : query.get(name));
  const reasoning = new URLSearchParams(location.hash.slice(1)).get("reasoning") ?? "";
  const verdict = { label: number("label"), confidence: number("confidence"), reasoning };
  return {
    choice: Object.fromEntries([...query].filter(([name]) => SETUP.includes(name))),
    agent: query.get("agent") ?? "",
    actions: (query.get("actions") ?? "")
      .split(" ")
      .filter(Boolean)
      .map((type) => ({ action_type: type, ...(type === VERDICT && verdict) })),
  };
}
