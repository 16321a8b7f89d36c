// One episode, as the gateway's replies tell it.

import { askAgents, get, post } from "./api.js";

export const specOf = (description, taskName) => description.task_specs.find(({ name }) => name === taskName);

export class Episode {
  /** `agent` is a reference agent's name, or empty for the visitor. With no seed, the service draws one. */
  static async start(choice, agent, description, signal) {
    const first = await post("reset", choice, signal);
    const { seed, split, reward_mode, dataset_fingerprint } = first.info;
    const setup = { task_name: first.observation.task_name, seed, split, reward_mode, dataset_fingerprint };
    if (specOf(description, setup.task_name)?.dataset_fingerprint !== dataset_fingerprint) {
      description = await get("describe", { dataset_fingerprint, include_distributions: true }, signal);
    }
    return new Episode(setup, agent, description, first);
  }

  steps = []; // Each has the `action` and its `reply`.
  waiting = []; // Actions that were chosen, or came with a link, and have no reply yet.
  run; // What the agent does in this episode, once that is known.

  constructor(setup, agent, description, first) {
    Object.assign(this, { setup, agent, description, spec: specOf(description, setup.task_name), last: first });
  }

  get done() {
    return this.last.done;
  }

  /** The call with its readings so far, or nothing in the classic game. */
  get case() {
    return this.last.observation.case;
  }

  get actions() {
    return [...this.steps.map(({ action }) => action), ...this.waiting];
  }

  /** Names the clip or case and its player. The reward mode is left out, because it changes no observation. */
  get identity() {
    const { task_name, seed, split, dataset_fingerprint } = this.setup;
    return JSON.stringify([task_name, seed, split, dataset_fingerprint, this.agent]);
  }

  /** Whether the visitor may take this action now. */
  allows(actionType) {
    return !this.agent && !this.waiting.length && this.last.observation.available_actions.includes(actionType);
  }

  runOf(agent, signal) {
    return askAgents("actions", { ...this.setup, agent }, signal);
  }

  /** Takes the agent's next action, or the visitor's first waiting one. A failure changes nothing. */
  async advance(signal) {
    if (this.agent) this.run ??= await this.runOf(this.agent, signal);
    const action = this.agent ? this.run.actions[this.steps.length] : this.waiting[0];
    this.last = await post("step", { action, episode: this.last.episode, include_clip: true }, signal);
    this.steps.push({ action, reply: this.last });
    this.waiting = this.agent && this.done ? [] : this.waiting.slice(1);
  }
}
