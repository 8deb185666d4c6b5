// Opening and saving files, and the drafts that the browser keeps until then.
import { ask, byId, element, showTrouble } from "./shared.js";
import { around, listeners, replace, show, text, view } from "./text.js";

// `version` is that of the file on disk which the text was made from, and `saved` that file's text.
export const file = { name: null, version: null, saved: null };
export const whenOpened = [];
let prefix = "", onDisk = [];

const isUnsaved = () => file.name !== null && text() !== file.saved;
const draftNames = () => Object.keys(localStorage).filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));

// A tab's own draft comes first, since another tab may hold another.
function draftOf(name) {
  return JSON.parse(sessionStorage.getItem(prefix + name) ?? localStorage.getItem(prefix + name));
}

function forgetDraft(name) {
  const key = prefix + name;
  if (localStorage.getItem(key) === sessionStorage.getItem(key)) localStorage.removeItem(key);
  sessionStorage.removeItem(key);
}

let isDraftKept = true;
function keepDraft() {
  isDraftKept = true;
  try {
    if (!isUnsaved()) forgetDraft(file.name);
    else {
      const draft = JSON.stringify({ text: text(), version: file.version, cursor: around().before.length });
      for (const storage of [sessionStorage, localStorage]) storage.setItem(prefix + file.name, draft);
    }
  } catch {
    isDraftKept = false;
  }
  showState();
}

function showState() {
  const drafts = new Set(draftNames());
  const all = [...new Set([...onDisk, ...drafts, file.name ?? []].flat())].sort();
  const labels = all.map((name) => name + (drafts.has(name) ? " (not saved)" : ""));
  if (labels.join() !== [...byId("files").options].map((each) => each.text).join()) {
    byId("files").replaceChildren(...all.map((value, n) => element("option", { value }, labels[n])));
  }
  byId("files").value = file.name;
  byId("discard").hidden = !isUnsaved();
  const unsaved = isDraftKept ? "Not saved yet" : "Not saved, and too large for the browser to keep";
  byId("saved").textContent = file.name === null ? "" : isUnsaved() ? unsaved : "Saved";
  document.title = `${file.name ?? ""} - mlbehave`;
}

function showConflict(disk) {
  byId("conflict").hidden = !disk;
  byId("theirs").textContent = disk?.version === null ? "It was removed." : (disk?.text ?? "");
}

async function list() {
  const { project, identity, names } = await ask("files");
  [prefix, onDisk, byId("project").textContent] = [`${identity}:`, names, project];
}

let openings = 0;
async function open(name, fresh = null) {
  const own = ++openings, disk = await ask("open", { name }).finally(showState);
  if (own !== openings) return;
  const draft = fresh ?? draftOf(name);
  const isOwn = draft !== null && draft.text !== disk.text;
  Object.assign(file, { name, saved: disk.version && disk.text, version: (isOwn ? draft : disk).version });
  if (draft && !isOwn) localStorage.removeItem(prefix + name);
  show((draft ?? disk).text, draft?.cursor);
  history.replaceState(null, "", `#${encodeURIComponent(name)}`);
  showTrouble("");
  showConflict(file.version !== disk.version && disk);
  keepDraft();
  whenOpened.forEach((listener) => listener());
}

// One at a time, or a second would find the first one's file on disk and take it for someone else's.
let saving = Promise.resolve();
export function save() {
  return (saving = saving.catch(() => {}).then(async () => {
    const { name, version } = file, before = text();
    if (!isUnsaved()) return;
    try {
      const saved = await ask("save", { name, before, version });
      if (file.name === name) Object.assign(file, { version: saved, saved: before });
    } catch (error) {
      if (error.status !== 409) throw error;
      return showConflict(await ask("open", { name }));
    }
    showTrouble("");
    await list();
    keepDraft();
  }));
}

async function takeFromDisk() {
  const { name } = file, disk = await ask("open", { name });
  if (file.name !== name) return;
  Object.assign(file, { version: disk.version, saved: disk.text });
  replace(0, view.state.doc.length, disk.text);
  showConflict(null);
  keepDraft();
  view.focus();
}

async function saveCopy() {
  const old = file.name, title = `${old.split("/").at(-1).replace(/\.feature$/, "")} copy`;
  const name = await ask("free-name", { title, drafts: draftNames() });
  await open(name, { text: text(), version: null, cursor: around().before.length });
  await save();
  if (!isUnsaved()) forgetDraft(old);
  showState();
}

async function followDisk() {
  await saving.catch(() => {});
  await list();
  const { name, version } = file, disk = name && (await ask("open", { name }));
  if (name === null || file.name !== name || file.version !== version) return;
  if (disk.version === version || isUnsaved()) showConflict(disk.version !== version && disk);
  else await open(name, { ...disk, cursor: around().before.length });
  showState();
}

async function create() {
  const dialog = byId("naming"), fields = dialog.querySelector("form").elements, known = await ask("names");
  for (const [field, names] of [[fields.model, known.models], [fields.data, known.data]]) {
    field.replaceChildren(...[...names, ""].map((value) => element("option", { value }, value || "(none)")));
  }
  fields.about.value = dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => (dialog.onclose = closed));
  if (!dialog.returnValue) return;
  const title = fields.about.value;
  await begin(title, await ask("feature", { title, model: fields.model.value, data: fields.data.value }));
}

async function begin(title, start) {
  await open(await ask("free-name", { title, drafts: draftNames() }), { text: start, version: null, cursor: start.length });
  view.focus();
}

export async function start() {
  await list();
  const all = [...onDisk, ...draftNames()], wanted = decodeURIComponent(location.hash.slice(1));
  listeners.edit.push(keepDraft);
  byId("files").onchange = ({ target }) => (isDraftKept || confirm("Lose your changes?") ? open(target.value) : showState());
  byId("new").onclick = create;
  byId("save").onclick = save;
  byId("copy").onclick = saveCopy;
  byId("take").onclick = byId("discard").onclick = takeFromDisk;
  addEventListener("focus", followDisk);
  addEventListener("beforeunload", (event) => isDraftKept || event.preventDefault());
  await (all.length ? open(all.includes(wanted) ? wanted : all[0]) : create());
  if (file.name === null) await begin("", "");
}
