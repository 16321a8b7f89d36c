// What this tab remembers across reloads. Where the browser forbids storage, it lasts until the page is left.

const fallback = new Map();

export const newId = () => Date.now().toString(36) + Math.random().toString(36).slice(2, 8);

export function remember(key, value) {
  fallback.set(key, value);
  try {
    sessionStorage.setItem(`voiceenv ${key}`, JSON.stringify(value));
  } catch {
    // Storage is full or forbidden, and `fallback` has the value.
  }
}

export function recall(key) {
  try {
    return fallback.get(key) ?? JSON.parse(sessionStorage.getItem(`voiceenv ${key}`)) ?? {};
  } catch {
    return {};
  }
}
