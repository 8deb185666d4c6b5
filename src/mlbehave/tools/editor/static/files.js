// Opening and saving files, and what to do when one has changed on disk.
import { draftNames, draftOf, forgetDraft, isDraftSafe, keepDraft, useProject } from "./drafts.js";
import { ask, byId, element, showTrouble } from "./shared.js";
import { around, listeners, replace, show, text, view } from "./text.js";

// `disk` is the file as it was last seen, and `base` the version that the text was made from. No file has the version null.
export const file = { name: null, disk: null, base: null };
export const whenOpened = [];
// Texts that made way for the file on disk, each with its base. Undo brings one back, and with it its conflict.
const givenUp = new Map();
let onDisk = [], isDraftKept = true;

const isUnsaved = () => file.name !== null && (file.disk.version === null || text() !== file.disk.text);
const asDraft = (version) => ({ text: text(), version, cursor: view.state.selection.main.head });

function noteText() {
  if (file.name === null) return;
  if (isUnsaved()) {
    if (givenUp.has(text())) file.base = givenUp.get(text());
    isDraftKept = keepDraft(file.name, asDraft(file.base));
  } else {
    [file.base, isDraftKept] = [file.disk.version, true];
    forgetDraft(file.name);
  }
  showState();
}

function showState() {
  const drafts = new Set(draftNames()), isSaved = !isUnsaved();
  const all = [...new Set([...onDisk, ...drafts, file.name ?? []].flat())].sort();
  const remark = (name) => (name === file.name && isSaved ? " (reload for another draft)" : " (not saved)");
  const labels = all.map((name) => name + (drafts.has(name) ? remark(name) : ""));
  if (labels.join() !== [...byId("files").options].map((each) => each.text).join()) {
    byId("files").replaceChildren(...all.map((value, n) => element("option", { value }, labels[n])));
  }
  byId("files").value = file.name;
  if (file.name === null) return;
  const unsaved = isDraftKept ? "Not saved yet" : "Not saved, and too large for the browser to keep";
  byId("saved").textContent = isSaved ? "Saved" : unsaved;
  byId("discard").hidden = isSaved;
  document.title = `${file.name} - mlbehave`;

  const isRemoved = file.disk.version === null;
  byId("conflict").hidden = isSaved || file.base === file.disk.version;
  byId("what-happened").textContent = `This file ${isRemoved ? "was removed" : "has changed"} on disk since you began.`;
  byId("take").hidden = byId("theirs").parentElement.hidden = isRemoved;
  byId("theirs").textContent = byId("conflict").hidden ? "" : file.disk.text;
}

async function list() {
  const { project, identity, names } = await ask("files");
  [onDisk, byId("project").textContent] = [names, project];
  useProject(identity);
}

let openings = 0;
async function open(name, fresh = null) {
  const own = ++openings, disk = await ask("open", { name }).finally(showState);
  if (own !== openings) return;
  const start = fresh ?? draftOf(name) ?? disk;
  Object.assign(file, { name, disk, base: start.version });
  givenUp.clear();
  show(start.text, start.cursor);
  history.replaceState(null, "", `#${encodeURIComponent(name)}`);
  showTrouble("");
  noteText();
  whenOpened.forEach((listener) => listener());
}

// One at a time, or a second would find the first one's file on disk and take it for someone else's.
let saving = Promise.resolve();
export function save() {
  return (saving = saving.catch(() => {}).then(async () => {
    const { name, base } = file, before = text();
    if (!isUnsaved()) return;
    try {
      const version = await ask("save", { name, before, version: base });
      if (file.name === name) Object.assign(file, { disk: { text: before, version }, base: version });
    } catch (error) {
      if (error.status !== 409) throw error;
      const disk = await ask("open", { name });
      if (file.name === name) file.disk = disk;
    }
    showTrouble("");
    await list();
    noteText();
  }));
}

async function takeFromDisk() {
  const { name } = file, disk = await ask("open", { name });
  if (file.name !== name) return;
  if (disk.version === null) return confirm("This text is in no file. Throw it away?") && drop(name);
  givenUp.set(text(), file.base);
  file.disk = disk;
  replace(0, view.state.doc.length, disk.text);
  noteText();
  view.focus();
}

async function drop(name) {
  forgetDraft(name);
  file.name = null;
  await list();
  await openAny();
}

async function saveCopy() {
  const old = file.name, title = `${old.split("/").at(-1).replace(/\.feature$/i, "")} copy`;
  await open(await ask("free-name", { title, drafts: draftNames() }), asDraft(null));
  await save();
  if (!isUnsaved()) forgetDraft(old);
  showState();
}

async function followDisk() {
  await saving.catch(() => {});
  await list();
  const { name, disk: known } = file, disk = name && (await ask("open", { name }));
  if (name === null || file.disk !== known) return;
  const isOutdated = disk.version !== null && disk.version !== known.version && text() === known.text;
  if (isOutdated) return open(name, { ...disk, cursor: around().before.length });
  file.disk = disk;
  noteText();
}

async function create() {
  const dialog = byId("naming"), fields = dialog.querySelector("form").elements, known = await ask("names", around());
  for (const role of ["model", "data"]) {
    fields[role].replaceChildren(...[...known[role], ""].map((value) => element("option", { value }, value || "(none)")));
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

async function openAny(wanted) {
  const all = [...onDisk, ...draftNames()];
  await (all.length ? open(all.includes(wanted) ? wanted : all[0]) : create());
  if (file.name === null) await begin("", "");
}

export async function start() {
  await list();
  listeners.edit.push(noteText);
  byId("files").onchange = ({ target }) => (isDraftKept || confirm("Lose your changes?") ? open(target.value) : showState());
  byId("new").onclick = create;
  byId("save").onclick = save;
  byId("copy").onclick = saveCopy;
  byId("take").onclick = byId("discard").onclick = takeFromDisk;
  addEventListener("focus", followDisk);
  // Another tab may have taken this one's draft for its own.
  addEventListener("storage", () => (isUnsaved() && !isDraftSafe(file.name) ? noteText() : showState()));
  addEventListener("beforeunload", (event) => isDraftKept || event.preventDefault());
  await openAny(decodeURIComponent(location.hash.slice(1)));
}
