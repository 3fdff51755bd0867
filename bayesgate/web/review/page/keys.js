// One table gives both the keys and the help about them.

import { openQueue, showMore, undo } from "./actions.js";
import { byId, element } from "./dom.js";
import { stepQueue } from "./frame.js";
import { move, selectAll, toggle } from "./grid.js";
import "./labelbar.js";
import { KEYED_CLASSES, state, update } from "./state.js";
import { toggleHeat } from "./viewer.js";

// A key does what its button does, and so nothing where that is hidden or disabled.
const press = (id) => () => byId(id).hidden || byId(id).click();
const withImage = (action) => () => state.focus !== null && !state.busy && action();
const arrow = (across, down) => (event) => move(across, down, event.shiftKey);
const digits = Object.fromEntries(
  Array.from({ length: KEYED_CLASSES }, (_, i) => [i + 1, () => byId("choices").children[i]?.click()]),
);

const KEYS = [
  ["1 – 9", "Label as that class", digits],
  ["N", "Type a class, new or known", { n: () => byId("typed").focus() }],
  ["A", "Accept the proposed class", { a: press("accept") }],
  ["S", "Skip", { s: press("skip") }],
  ["K", "Keep a suspect label", { k: press("keep") }],
  ["Del", "Remove the label", { delete: press("remove"), backspace: press("remove") }],
  ["U", "Undo", { u: undo, "ctrl+z": undo }],
  ["L", "Learn the decisions", { l: () => byId("learn").onclick() }],
  [
    "← ↑ ↓ →",
    "Move; with Shift, select",
    { arrowleft: arrow(-1, 0), arrowright: arrow(1, 0), arrowup: arrow(0, -1), arrowdown: arrow(0, 1) },
  ],
  ["Space", "Select this image, or not", { " ": withImage(() => state.viewing || toggle()) }],
  ["Ctrl A", "Select all that are shown", { "ctrl+a": withImage(() => state.viewing || selectAll()) }],
  ["Enter", "View large", { enter: withImage(() => update({ viewing: !state.viewing })) }],
  ["H", "Show why: the heat map", { h: withImage(toggleHeat) }],
  [
    "Esc",
    "Back, or select none",
    { escape: () => update(state.viewing ? { viewing: false } : { selected: new Set() }) },
  ],
  ["M", "Show more", { m: () => showMore() }],
  ["R", "Refresh the order", { r: () => state.busy || openQueue() }],
  ["[ ]", "Previous or next queue", { "[": () => stepQueue(-1), "]": () => stepQueue(1) }],
  ["?", "These keys", { "?": press("help") }],
];
const ACTIONS = new Map(KEYS.flatMap(([, , actions]) => Object.entries(actions)));

byId("keys").querySelector("dl").append(
  ...KEYS.map(([keys, text]) =>
    element("div", {}, element("dt", {}, element("kbd", {}, keys)), element("dd", {}, text)),
  ),
);

document.addEventListener("keydown", (event) => {
  if (!state.overview || event.target.closest("input, dialog")) return;
  if (event.target.matches("button") && ["Enter", " "].includes(event.key)) return;
  // Some layouts need Alt or AltGr for the brackets.
  if (event.altKey && !"[]".includes(event.key)) return;
  const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
  const action = ACTIONS.get(`${isCommand ? "ctrl+" : ""}${event.key.toLowerCase()}`);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label a row of images.
  if (!event.repeat || event.key.startsWith("Arrow")) action(event);
});

// After a click, Space and Enter are for the images again and do not repeat the button.
document.addEventListener("click", (event) => {
  if (event.detail) event.target.closest("button")?.blur();
});
