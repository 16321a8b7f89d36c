// Says what is wrong: a service that is down, a missing token, a refused request.

import { Refusal, get, setToken } from "./api.js";
import { byId, say } from "./dom.js";
import { capital, spaced } from "./words.js";

const POLL_MS = 4000;
let tokenGiven = false;

function outage({ env, grader, cause }) {
  if (!env) return "The gateway does not answer. This page keeps trying.";
  if (env === "down") return "The env service is down. Your episode is kept, and goes on when it is back.";
  if (env !== "up") return `The env service is not ready${cause ? `: ${cause}` : ""}.`;
  return grader === "up"
    ? ""
    : "The grader is down. You can gather evidence, but a verdict must wait until it is back.";
}

/** Polls for as long as the page is open, and calls `whenUp` each time that the env service is found up. */
export async function watchServices(whenUp) {
  for (let first = true; ; first = false) {
    if (first || !document.hidden) {
      const health = await get("health").catch(() => ({}));
      for (const service of ["env", "grader"]) {
        const item = byId(`service-${service}`);
        item.dataset.state = health[service] ?? "unknown";
        item.lastElementChild.textContent = spaced(item.dataset.state);
      }
      say(byId("outage"), outage(health));
      if (health.env === "up") whenUp(health);
    }
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

export const isLocked = () => !byId("unlock").hidden;

export function onUnlock(then) {
  const form = byId("unlock");
  form.onsubmit = (event) => {
    event.preventDefault();
    setToken(form.elements.token.value);
    tokenGiven = true;
    form.reset();
    form.hidden = true;
    then();
  };
}

/** Runs `work`, shows a refusal if there is one, and tells whether it succeeded. */
export async function attempt(work) {
  try {
    await work();
    say(byId("problem"), "");
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.reason === "UNAUTHENTICATED") {
      byId("unlock").hidden = false;
      byId("unlock-refusal").hidden = !tokenGiven;
      byId("unlock").elements.token.focus();
    } else {
      say(byId("problem"), `${capital(error.message)}.${error.retryable ? " Nothing is lost: try again." : ""}`);
    }
    return false;
  }
}
