// Unsaved text, kept in the browser. Each draft has a slot, and a tab never writes over what it has not seen.
let project = "";
export const useProject = (identity) => (project = identity);

const startOf = (name) => `${project}\n${name}\n`;
const slots = (start) => Object.keys(localStorage).filter((key) => key.startsWith(start));
const held = (name) => JSON.parse(sessionStorage.getItem(startOf(name)));
const isIntact = (own) => own !== null && localStorage.getItem(own.slot) === own.draft;

export const draftNames = () => slots(`${project}\n`).map((slot) => slot.split("\n")[1]);

export const isDraftSafe = (name) => isIntact(held(name));

// This tab's own, or else the newest that another has left.
export function draftOf(name) {
  const time = (slot) => JSON.parse(localStorage.getItem(slot)).time;
  const slot = slots(startOf(name)).sort((one, other) => time(other) - time(one))[0];
  const found = held(name) ?? (slot && { slot, draft: localStorage.getItem(slot) });
  if (!found) return null;
  sessionStorage.setItem(startOf(name), JSON.stringify(found));
  return JSON.parse(found.draft);
}

// False if the browser has no room for it.
export function keepDraft(name, content) {
  const own = held(name), draft = JSON.stringify({ ...content, time: Date.now() });
  const slot = isIntact(own) ? own.slot : `${startOf(name)}${Math.random()}`;
  try {
    localStorage.setItem(slot, draft);
    sessionStorage.setItem(startOf(name), JSON.stringify({ slot, draft }));
    return true;
  } catch {
    return false;
  }
}

export function forgetDraft(name) {
  const own = held(name);
  if (isIntact(own)) localStorage.removeItem(own.slot);
  sessionStorage.removeItem(startOf(name));
}
