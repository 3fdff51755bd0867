// The bar at the bottom: a button for each of the first classes, a field for any other.

import { accept, keep, label, remove, skip } from "./actions.js";
import { byId, element, fill, number, userText } from "./dom.js";
import { KEYED_CLASSES, onUpdate, proposalFor, state, targets } from "./state.js";

const COMPLETIONS = 7;

const typed = byId("typed");
let options = [];
let chosen = 0;

for (const [id, action] of Object.entries({ accept, keep, skip, remove })) byId(id).onclick = action;

onUpdate(() => {
  const ids = targets();
  const { kind } = state.queue;
  const isMany = state.selected.size && !state.viewing;
  byId("target").textContent = isMany ? `${number(state.selected.size)} selected` : "Label as";
  byId("target").classList.toggle("many", Boolean(isMany));
  fill(byId("choices"), state.classes.slice(0, KEYED_CLASSES), (name, index) =>
    element("button", { onclick: () => label(name) }, element("kbd", {}, `${index + 1}`), userText(name)),
  );
  for (const control of [...byId("choices").children, typed]) control.disabled = !ids.length;
  const areLabelled = ids.every((id) => state.cards.get(id).label);
  const hasModel = state.overview.classes.some(({ open }) => open !== null);
  const offer = (id, isShown, isPossible = true) =>
    Object.assign(byId(id), { hidden: !isShown, disabled: !ids.length || !isPossible });
  offer("keep", kind === "suspects", areLabelled);
  offer("accept", kind === "suspects" || (hasModel && kind !== "decided"), ids.every(proposalFor));
  byId("accept").firstChild.textContent = kind === "suspects" ? "Relabel" : "Accept";
  offer("skip", kind !== "decided");
  offer("remove", kind === "suspects" || kind === "decided", areLabelled);
});

// The first option is always what was typed, so Enter never picks a longer name unasked.
function complete() {
  const text = typed.value.trim();
  const lower = (name) => name.toLowerCase();
  const alike = state.classes.filter((name) => lower(name).includes(lower(text)));
  const same = alike.find((name) => name === text) ?? alike.find((name) => lower(name) === lower(text));
  options = text ? [same ?? text, ...alike.filter((name) => name !== same)] : [];
  options = options.slice(0, COMPLETIONS);
  chosen = 0;
  paintCompletions();
}

function paintCompletions() {
  const rows = options.map((name, index) => {
    const isNew = !state.classes.includes(name);
    const row = element("li", { role: "option", id: `completion-${index}` }, userText(name));
    if (isNew) row.append(element("span", { className: "new" }, "new class"));
    row.ariaSelected = String(index === chosen);
    row.onmousedown = (event) => {
      event.preventDefault();
      finish(name);
    };
    return row;
  });
  byId("completions").replaceChildren(...rows);
  byId("completions").hidden = !rows.length;
  typed.ariaExpanded = String(rows.length > 0);
  typed.setAttribute("aria-activedescendant", rows[chosen]?.id ?? "");
}

function finish(name) {
  typed.value = "";
  typed.blur();
  if (name) label(name);
}

typed.oninput = typed.onfocus = complete;
typed.onblur = () => {
  options = [];
  paintCompletions();
};
typed.onkeydown = (event) => {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter") finish(options[chosen]);
  else if (event.key === "Escape") finish();
  else if (step && options.length) {
    chosen = (chosen + step + options.length) % options.length;
    paintCompletions();
  } else return;
  event.preventDefault();
};
