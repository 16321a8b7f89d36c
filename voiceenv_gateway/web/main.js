// Opens the page once the env service can describe the game.

import { showAbout } from "./about.js";
import { get } from "./api.js";
import { byId } from "./dom.js";
import { Investigation } from "./investigation.js";
import { readLink } from "./link.js";
import { attempt, isLocked, onUnlock, watchServices } from "./status.js";
import { taskCards } from "./tasks.js";

let opening = false;
let fetchResults;

async function open() {
  if (opening || isLocked()) return;
  opening = true;
  let game;
  if (!(await attempt(async () => (game = await get("describe", { include_distributions: true }))))) {
    opening = false;
    return;
  }
  const investigation = new Investigation(game);
  fetchResults = taskCards(game, (name) => investigation.goTo(name));
  showAbout(game);
  addEventListener("hashchange", () => investigation.start(readLink()));

  // Visitors get clips that the charts and the agents were not fitted on.
  const link = readLink();
  const heldOut = game.dataset.splits.some(({ name, pass_length }) => name === "test" && pass_length);
  if (heldOut && !link.choice.seed) link.choice.split ??= "test";
  await investigation.start(link);
  byId("game").hidden = false;
}

onUnlock(open);
watchServices(({ grader }) => (fetchResults ? grader === "up" && fetchResults() : open()));
