// One episode, as the gateway's replies tell it.

import { get, post } from "./api.js";

export class Episode {
  /** `agent` is a reference agent's name, or empty for the visitor. With no seed, the service draws one. */
  static async start(choice, agent) {
    const first = await post("reset", choice);
    const { seed, split, reward_mode, dataset_fingerprint } = first.info;
    const setup = { task_name: first.observation.task_name, seed, split, reward_mode, dataset_fingerprint };
    return new Episode(setup, agent, first);
  }

  #plan;

  constructor(setup, agent, first) {
    this.setup = setup;
    this.agent = agent;
    this.last = first;
    this.steps = [];
  }

  get done() {
    return this.last.done;
  }

  allows(actionType) {
    return this.last.observation.available_actions.includes(actionType);
  }

  async take(action) {
    this.last = await post("step", { action, episode: this.last.episode, include_clip: true });
    this.steps.push({ action, reply: this.last });
  }

  async takeAgentsStep() {
    this.#plan ??= (await get("web/agent/actions", { ...this.setup, agent: this.agent })).actions;
    await this.take(this.#plan[this.steps.length]);
  }
}
