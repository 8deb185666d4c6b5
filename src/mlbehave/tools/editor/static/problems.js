// Underlines what `mlbehave check` would report, and lists it.
import { setDiagnostics } from "./codemirror.js";
import { file } from "./files.js";
import { byId, element, newest } from "./shared.js";
import { goTo, replace, text, view } from "./text.js";

const problemsIn = newest("problems");

export function markUnchecked() {
  byId("count").textContent = "Checking…";
}

export async function check() {
  const { doc } = view.state;
  const problems = await problemsIn({ name: file.name, before: text() }).catch((error) => {
    byId("count").textContent = "The text could not be checked.";
    throw error;
  });
  if (problems === null || doc !== view.state.doc) return;
  const found = problems.map(({ line, message, fixes }) => {
    const own = doc.line(Math.max(1, Math.min(line, doc.lines)));
    return { own, message, fixes, from: own.to - own.text.trimStart().length, to: own.to, severity: "error" };
  });
  view.dispatch(setDiagnostics(view.state, found));
  byId("count").textContent = found.length ? `${found.length} problem${found.length > 1 ? "s" : ""}:` : "No problem found in the text.";
  byId("problems").replaceChildren(...found.slice(0, 100).map((each) => item(each, doc)));
  return true;
}

function item({ own, message, fixes }, doc) {
  const button = (label, action) => element("button", {
    onclick() {
      if (doc === view.state.doc) action();
      view.focus();
    },
  }, label);
  const mend = fixes.flatMap((fix) => [" ", button(fix.label, () => replace(own.from, own.to, fix.text))]);
  return element("li", {}, button(`Line ${own.number}`, () => goTo(own.to)), ` ${message}`, ...mend);
}
