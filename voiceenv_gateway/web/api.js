// Calls the gateway. Its token is kept in memory alone.

const PATIENCE_MS = 30_000;
let token = "";

export function setToken(value) {
  token = value.trim();
}

export class Refusal extends Error {
  constructor({ message, reason, retryable }) {
    super(message);
    Object.assign(this, { reason, retryable });
  }
}

async function call(path, options = {}) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  let answer;
  try {
    answer = await (await fetch(path, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) })).json();
  } catch {
    throw new Refusal({ message: "the gateway does not answer", reason: "UNAVAILABLE", retryable: true });
  }
  if (answer.error) throw new Refusal(answer.error);
  return answer;
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
