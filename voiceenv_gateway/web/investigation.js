// Runs the episode on the page, for the visitor or for a reference agent.

import { get } from "./api.js";
import { byId, enable, isEnabled } from "./dom.js";
import { Episode } from "./episode.js";
import { evidenceCards } from "./evidence.js";
import { writeLink } from "./link.js";
import { setupControls, showSetup } from "./setup.js";
import { attempt } from "./status.js";
import { clearVerdict, onVerdict, showVerdict } from "./verdict.js";
import { showSteps } from "./walkthrough.js";
import { ACTIONS, signed } from "./words.js";

const BEAT_MS = 1300; // The pause between the steps of an agent.

export class Investigation {
  #game;
  #showEvidence;
  #episode;
  #starts = 0; // Counts the starts, so that a slow earlier one cannot replace the latest.
  #stepping; // The episode whose step is on its way.
  #running = false;
  #timer;

  constructor(game) {
    this.#game = game;
    const take = (action) => this.#step((episode) => episode.take(action));
    this.#showEvidence = evidenceCards(game, take);
    this.newClip = setupControls(game, (request) => this.start(request));
    onVerdict(take);
    byId("run").onclick = ({ target }) => isEnabled(target) && this.#run(!this.#running, 0);
    byId("next-step").onclick = () => {
      this.#run(false);
      this.#step((episode) => episode.takeAgentsStep());
    };
  }

  /** Starts an episode, and replays the `actions` of a link. */
  async start({ choice, agent, actions = [] }) {
    const start = ++this.#starts;
    this.#run(false);
    await attempt(async () => {
      const episode = await Episode.start(choice, agent);
      for (const action of actions) await (agent && !episode.done ? episode.takeAgentsStep() : episode.take(action));
      const { dataset_fingerprint } = episode.setup;
      const known = dataset_fingerprint === this.#game.dataset.fingerprint;
      const { dataset } = known
        ? this.#game
        : await get("describe", { dataset_fingerprint, include_distributions: true });
      if (start !== this.#starts) return;
      this.#game.dataset = dataset;
      this.#episode = episode;
      showSetup(episode);
      clearVerdict();
      this.#show();
      this.#run(Boolean(agent) && !actions.length && !matchMedia("(prefers-reduced-motion)").matches, BEAT_MS / 2);
    });
  }

  async #step(act) {
    const episode = this.#episode;
    if (!episode || episode.done || this.#stepping === episode) return;
    this.#stepping = episode;
    const taken = await attempt(() => act(episode));
    if (this.#stepping === episode) this.#stepping = undefined;
    if (episode !== this.#episode) return;
    this.#run(taken && this.#running, BEAT_MS);
    if (!taken) return;
    this.#show();
    const { action, reply } = episode.steps.at(-1);
    const news = episode.done ? byId("outcome").firstChild.textContent : reply.observation.hint;
    byId("announcer").textContent = `${ACTIONS[action.action_type].title}: reward ${signed(reply.reward)}. ${news}`;
    if (episode.done && !episode.agent) byId("outcome").focus();
  }

  #run(running, pause) {
    clearTimeout(this.#timer);
    this.#running = running && !this.#episode.done;
    byId("run").textContent = this.#running ? "Pause" : "Play";
    if (this.#running) this.#timer = setTimeout(() => this.#step((episode) => episode.takeAgentsStep()), pause);
  }

  #show() {
    const [episode, game] = [this.#episode, this.#game];
    const { step_number, hint, task_name } = episode.last.observation;
    byId("progress").textContent = `${step_number} of ${game.limits.max_steps} steps used`;
    byId("hint").textContent = hint;
    byId("watching").hidden = !episode.agent;
    for (const id of ["run", "next-step"]) enable(byId(id), !episode.done);
    this.#showEvidence(episode);
    showVerdict(
      episode,
      game.tasks.find(({ name }) => name === task_name),
      () => this.goTo(),
    );
    showSteps(episode, game);
    byId("table").hidden = false;
    byId("link-field").hidden = true;
    history.replaceState(null, "", writeLink(episode));
  }

  /** Starts a new clip from elsewhere on the page, and brings the visitor to its first action. */
  async goTo(taskName) {
    await this.newClip(taskName);
    (this.#episode?.agent ? byId("run") : byId("evidence").querySelector("button")).focus({ preventScroll: true });
    if (byId("setup").getBoundingClientRect().top < 0) byId("setup").scrollIntoView();
  }
}
