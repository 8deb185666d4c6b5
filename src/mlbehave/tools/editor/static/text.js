// The editor component.
import * as cm from "./codemirror.js";
import { completion } from "./completion.js";
import { byId } from "./shared.js";

export const listeners = { edit: [], move: [] };
export const view = new cm.EditorView({ parent: byId("text") });

const HEADING = /^\s*(Background|Scenario|Scenario Outline):/;
const extensions = [
  cm.lineNumbers(),
  cm.lintGutter(),
  cm.history(),
  cm.highlightActiveLine(),
  cm.StreamLanguage.define(cm.gherkin),
  cm.syntaxHighlighting(cm.classHighlighter),
  cm.EditorState.languageData.of(() => [{ commentTokens: { line: "#" }, indentOnInput: new RegExp(`${HEADING.source} ?$`) }]),
  cm.indentService.of(indentation),
  cm.indentOnInput(),
  cm.EditorView.lineWrapping,
  cm.EditorView.contentAttributes.of({ "aria-label": "The feature file's text" }),
  cm.EditorState.transactionFilter.of(withPlainLineEnds),
  completion,
  cm.keymap.of([
    { key: "Mod-Enter", run: () => true, shift: () => true }, // The page tries the scenario.
    ...cm.defaultKeymap, ...cm.historyKeymap, ...cm.searchKeymap, ...cm.lintKeymap,
  ]),
  cm.EditorView.updateListener.of((update) => {
    if (update.docChanged) listeners.edit.forEach((listener) => listener());
    if (update.selectionSet) listeners.move.forEach((listener) => listener());
  }),
];

// Headings stand under "Feature:", and steps under a heading. Any other line starts as the one above it does.
function indentation(context, position) {
  const own = context.lineAt(position, 1), above = context.state.doc.lineAt(Math.max(0, own.from - 1)).text;
  const last = context.simulatedBreak === null ? above : context.lineAt(position, -1).text;
  if (HEADING.test(own.text)) return 2;
  return last.search(/\S|$/) + (HEADING.test(last) || /^Feature:/.test(last) ? 2 : 0);
}

// Gherkin also ends a line at these, which come with text from a word processor.
function withPlainLineEnds(transaction) {
  const changes = [];
  transaction.changes.iterChanges((_from, _to, start, _end, inserted) => {
    for (const { index } of inserted.toString().matchAll(/[\v\f\x1c-\x1e\x85\u2028\u2029]/g)) {
      changes.push({ from: start + index, to: start + index + 1, insert: "\n" });
    }
  });
  return changes.length ? [transaction, { changes, sequential: true }] : transaction;
}

export function show(doc, cursor = 0) {
  view.setState(cm.EditorState.create({ doc, extensions }));
  goTo(Math.min(cursor, doc.length));
}

export function goTo(anchor, head = anchor) {
  view.dispatch({ selection: { anchor, head }, effects: cm.EditorView.scrollIntoView(anchor, { yMargin: 120 }) });
}

// Undo brings back what was there.
export function replace(from, to, insert) {
  view.dispatch({ changes: { from, to, insert }, annotations: cm.isolateHistory.of("full") });
}

// A name in quotes takes the place of one that is begun.
export function type(name) {
  const { from, to } = view.state.selection.main, line = view.state.doc.lineAt(from);
  const before = line.text.slice(0, from - line.from).split('"'), after = line.text.slice(to - line.from).split('"');
  const isBegun = before.length % 2 === 0, isClosed = isBegun && after.length % 2 === 0;
  goTo(isBegun ? from - before.at(-1).length - 1 : from, isClosed ? to + after[0].length + 1 : to);
  view.dispatch(view.state.replaceSelection(name));
  view.focus();
}

export const text = () => view.state.doc.toString();

export function around() {
  const { head } = view.state.selection.main;
  return { before: view.state.sliceDoc(0, head), after: view.state.sliceDoc(head) };
}
