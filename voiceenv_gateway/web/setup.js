// The row of controls that chooses an episode.

import { byId, html, replace, segment } from "./dom.js";
import { AGENTS, taskTitle } from "./words.js";

const form = byId("setup");
const fields = form.elements;

function chosen(keepSeed) {
  const { agent = "", seed, ...choice } = Object.fromEntries(new FormData(form));
  return { choice: keepSeed && seed.trim() ? { ...choice, seed: seed.trim() } : choice, agent };
}

async function copyLink() {
  const button = byId("copy-link");
  try {
    await navigator.clipboard.writeText(location.href);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy link"), 1500);
  } catch {
    byId("link-field").hidden = false; // There is no clipboard over plain HTTP, nor in some frames.
    byId("link-field").control.value = location.href;
    byId("link-field").control.select();
  }
}

/** `start` is called with each new choice. Returns the function that starts another clip, or another task. */
export function setupControls(game, start) {
  const options = (values, title = String) => values.map((value) => html("option", { value }, title(value)));
  const playable = game.dataset.splits.filter((split) => split.pass_length).map((split) => split.name);
  replace(
    fields.task_name,
    options(
      game.tasks.map((task) => task.name),
      taskTitle,
    ),
  );
  replace(fields.split, options(playable));
  replace(fields.reward_mode, options(game.reward_modes));
  replace(
    byId("players"),
    segment("agent", "", "You"),
    Object.keys(AGENTS).map((name) => segment("agent", name, name)),
  );
  fields.agent[0].checked = true;

  function newClip(taskName) {
    if (taskName) fields.task_name.value = taskName;
    return start(chosen(false));
  }
  form.onchange = ({ target }) => target !== fields.seed && start(chosen(true));
  form.onsubmit = (event) => {
    event.preventDefault();
    start(chosen(true));
  };
  byId("new-clip").onclick = () => newClip();
  byId("copy-link").onclick = copyLink;
  return newClip;
}

export function showSetup({ setup, agent }) {
  for (const name of ["task_name", "split", "reward_mode", "seed"]) fields[name].value = setup[name];
  for (const radio of fields.agent) radio.checked = radio.value === agent;
}
