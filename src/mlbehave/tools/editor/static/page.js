// Joins the parts of the page.
import { showColumns } from "./columns.js";
import { save, start, whenOpened } from "./files.js";
import { check, markUnchecked } from "./problems.js";
import { afterPause, byId, showTrouble } from "./shared.js";
import { listeners, view } from "./text.js";
import { addStarter, clearResults, markOutdated, stop, tryIt, warmUp } from "./trying.js";

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showTrouble(event.reason.message);
});

const recheck = async () => (await check()) && showTrouble("");
const columnsSoon = afterPause(400, showColumns);
listeners.edit.push(markUnchecked, afterPause(350, recheck), markOutdated);
listeners.move.push(columnsSoon);
whenOpened.push(markUnchecked, check, showColumns, clearResults, warmUp);

byId("wanted").oninput = columnsSoon;
byId("try").onclick = () => tryIt(false);
byId("try-all").onclick = () => tryIt(true);
byId("stop").onclick = stop;
document.querySelectorAll("#starters button").forEach((button, kind) => (button.onclick = () => addStarter(kind)));

addEventListener("keydown", (event) => {
  const shortcuts = { s: save, enter: () => tryIt(event.shiftKey), ".": stop };
  const action = (event.ctrlKey || event.metaKey) && !event.altKey && shortcuts[event.key.toLowerCase()];
  if (!action || byId("naming").open) return;
  event.preventDefault();
  action();
});

start().then(() => view.focus());
