// The header, the list of queues, and messages.

import { learn, openQueue, undo } from "./actions.js";
import { byId, counted, element, fill, number, userText } from "./dom.js";
import { QUEUES, onUpdate, state } from "./state.js";

byId("undo").onclick = undo;
byId("learn").onclick = learn;
byId("refresh").onclick = () => openQueue();
byId("help").onclick = () => byId("keys").showModal();
byId("unreadable").onclick = () => byId("causes").showModal();
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector("button").onclick = () => dialog.close();
}

onUpdate(() => {
  paintHeader(state.overview);
  paintQueues(state.overview);
  const problem = state.failure || state.outage || state.overview.problem;
  byId("problem").hidden = !problem;
  byId("problem").textContent = problem;
  if (byId("toast").textContent !== state.toast) byId("toast").textContent = state.toast;
});

function paintHeader({ model, table, reading, read, total, agreed, judged, pending, canUndo }) {
  document.title = `${model} · Review`;
  byId("model").textContent = model;
  byId("table").textContent = table;
  const [bar, text] = byId("progress").children;
  byId("progress").hidden = !reading;
  Object.assign(bar, { max: total, value: read });
  text.textContent = `Read ${number(read)} of ${counted(total, "image")}`;
  byId("agreement").hidden = !judged;
  byId("agreement").textContent = `The model agreed with ${agreed} of your last ${counted(judged, "label")}`;
  byId("undo").disabled = !canUndo || Boolean(state.busy);
  byId("learn").disabled = !pending || Boolean(state.busy);
  const offer = pending ? `Learn ${counted(pending, "decision")}` : "Learn";
  byId("learn").firstChild.textContent = state.busy === "learning" ? "Learning…" : offer;
}

function paintQueues({ classes, decided, unreadable, causes }) {
  const entry = (kind, label, count) => {
    const isCurrent = kind === state.queue.kind && label === state.queue.label;
    return { kind, label, count, isCurrent };
  };
  const kinds = Object.keys(QUEUES).filter((kind) => kind !== "class");
  const fixed = kinds.map((kind) => entry(kind, "", kind === "decided" ? decided : 0));
  const learned = classes.filter(({ open }) => open !== null);
  fill(byId("queues"), fixed, queueButton);
  fill(byId("classes"), learned.map(({ name, open }) => entry("class", name, open)), queueButton);
  byId("classes-title").hidden = !learned.length;
  byId("unreadable").hidden = !unreadable;
  byId("unreadable").textContent = `${counted(unreadable, "file")} cannot be read`;
  const rest = unreadable > causes.length ? [`and ${number(unreadable - causes.length)} more`] : [];
  fill(byId("causes").querySelector("ul"), [...causes, ...rest], (cause) => element("li", {}, cause));
}

function queueButton({ kind, label, count, isCurrent }) {
  const onclick = () => state.busy === "learning" || openQueue({ kind, label });
  const properties = { className: "queue", ariaCurrent: String(isCurrent), onclick };
  const figure = count && element("span", { className: "count" }, number(count));
  return element("button", properties, userText(QUEUES[kind].title ?? label), figure);
}

export function stepQueue(step) {
  const buttons = () => [...document.querySelectorAll("nav .queue")];
  const current = () => buttons().findIndex((button) => button.ariaCurrent === "true");
  buttons().at((current() + step) % buttons().length).click();
  buttons()[current()].scrollIntoView({ block: "nearest", inline: "nearest" });
}
