// The user's models, in the browser's storage. Each has a key of its own, so that tabs do not overwrite each other.
import { tell } from "./dom.js";

const PREFIX = "vestigia/model-v1/";
const CURRENT = "vestigia/current-v1";

/** Storage may be full, or forbidden. The page then still works, and says so when it matters. */
function attempt(action, fallback) {
  try {
    return action();
  } catch {
    return fallback;
  }
}

export const newId = () => PREFIX + crypto.getRandomValues(new Uint32Array(2)).join("-");

export function read(id) {
  const model = attempt(() => JSON.parse(localStorage.getItem(id)), null);
  return typeof model?.text === "string" ? { ...model, id } : null;
}

/** The newest first. */
export function all() {
  const ids = attempt(() => Object.keys(localStorage), []).filter((key) => key.startsWith(PREFIX));
  return ids.map(read).filter(Boolean).sort((one, other) => other.edited - one.edited);
}

export function keep({ id, name, text, options }) {
  const store = () => (localStorage.setItem(id, JSON.stringify({ name, text, options, edited: Date.now() })), true);
  const isKept = attempt(store, false);
  if (!isKept) tell("This browser would not store your model, so a reload would lose it. Press Save to keep it.", "fail");
  return isKept;
}

export const remove = (id) => attempt(() => localStorage.removeItem(id));

/** A reload returns to this tab's model, and a new tab to the one that was opened last. */
export function setCurrent(id) {
  attempt(() => [sessionStorage, localStorage].forEach((storage) => storage.setItem(CURRENT, id)));
}

export const current = () => attempt(() => sessionStorage.getItem(CURRENT) ?? localStorage.getItem(CURRENT), null);

export const setting = (key) => attempt(() => localStorage.getItem(key), null);
export const setSetting = (key, value) => attempt(() => localStorage.setItem(key, value));
