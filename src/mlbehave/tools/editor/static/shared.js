// Talking to the server, and making elements. Text only ever enters the page as text.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const GONE = "The editor has stopped. Your text is kept. Run `mlbehave edit` again, and open the address that it prints.";

export async function ask(action, details = {}) {
  const body = JSON.stringify(details, (_, value) => value?.toWellFormed?.() ?? value);
  const reply = await fetch(`api/${action}`, { method: "POST", body }).catch(() => Promise.reject(new Error(GONE)));
  if (!reply.ok) throw Object.assign(new Error(reply.status === 403 ? GONE : await reply.text()), { status: reply.status });
  return reply.json();
}

// One request of its kind at a time, and only the newest that is waiting. One that is overtaken gives null.
export function newest(action) {
  let queue = Promise.resolve(), count = 0;
  return (details) => {
    const own = ++count;
    const answer = queue.then(() => (own === count ? ask(action, details) : null));
    queue = answer.catch(() => {});
    return answer.then((found) => (own === count ? found : null));
  };
}

export function afterPause(milliseconds, action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

export function showTrouble(message) {
  Object.assign(byId("trouble"), { textContent: message, hidden: !message });
}
