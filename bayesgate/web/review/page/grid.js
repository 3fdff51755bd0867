// The cards of the open queue, and moving and selecting among them.

import { showMore } from "./actions.js";
import { byId, counted, element, number, percent, userText } from "./dom.js";
import { QUEUES, isOpen, onUpdate, sectionOf, shownIds, shownIn, state, update } from "./state.js";
import { thumbnail } from "./thumbnails.js";

let drawn = null; // the sections that `frames` and `tiles` belong to
let frames = [];
let focused = null;
const tiles = new Map();

onUpdate(() => {
  const { kind, label } = state.queue;
  const isEmpty = !state.sections.length;
  byId("sheet").hidden = state.viewing;
  byId("sheet").ariaBusy = String(Boolean(state.busy));
  byId("title").textContent = QUEUES[kind].title ?? label;
  byId("hint").textContent = hint();
  byId("refresh").hidden = isEmpty || state.busy || state.revision === state.overview.revision;
  byId("empty").hidden = !isEmpty || Boolean(state.busy);
  byId("empty").textContent = state.revision ? QUEUES[kind].empty : whyNothing();
  if (drawn !== state.sections) startAnew();
  state.sections.forEach(paintSection);
  const tile = state.viewing ? null : tiles.get(state.focus);
  if (tile && tile !== focused) {
    if (!document.activeElement.matches("input, dialog *")) tile.focus({ preventScroll: true });
    tile.scrollIntoView({ block: "nearest" });
  }
  focused = tile;
});

function hint() {
  const isNew = state.overview.classes.every(({ open }) => open === null);
  return isNew && state.queue.kind === "suggested"
    ? "Start here: select images of one kind, type a name for it, and press Learn when each kind has a few."
    : QUEUES[state.queue.kind].hint;
}

const whyNothing = () =>
  state.overview.reading ? "Reading the first images…" : "None of the images could be read.";

function startAnew() {
  drawn = state.sections;
  tiles.clear();
  frames = drawn.map((section, index) => {
    const isCluster = state.queue.kind === "clusters";
    const name = isCluster ? `Cluster ${index + 1}` : "";
    const grid = element("div", { className: "grid", role: "listbox", ariaLabel: name || "Images" });
    grid.ariaMultiSelectable = "true";
    const all = element("button", { className: "link", onclick: () => selectAll(section) });
    const more = element("button", { className: "more", onclick: () => showMore(section) });
    const size = element("span", {}, counted(section.ids.length, "image"));
    const head = element("div", { className: "head" }, name && element("h2", {}, name), size, all);
    return { grid, all, more, whole: element("section", {}, head, grid, more) };
  });
  byId("sections").replaceChildren(...frames.map(({ whole }) => whole));
  byId("sheet").scrollTop = 0;
}

function paintSection(section, index) {
  const { grid, all, more } = frames[index];
  for (const id of shownIn(section)) {
    if (!tiles.has(id)) tiles.set(id, grid.appendChild(newTile(id)));
    paintTile(tiles.get(id), state.cards.get(id), section);
  }
  const open = shownIn(section).filter(isOpen);
  all.hidden = !open.length;
  all.textContent = areSelected(open) ? "Select none" : `Select these ${open.length}`;
  const left = section.ids.length - section.shown;
  more.hidden = !left && state.queue.kind !== "suggested";
  more.textContent = left ? `Show more (${number(left)} left)` : "Suggest again";
}

function newTile(id) {
  const zoom = element("button", { className: "zoom", ariaLabel: "View large", tabIndex: -1 });
  const tile = element("div", { className: "tile", role: "option" }, thumbnail(id), zoom);
  tile.append(element("div", { className: "caption" }));
  tile.onclick = (event) => {
    if (event.target === zoom) update({ focus: id, viewing: true });
    else if (event.shiftKey) selectUpTo(id);
    else toggle(id);
  };
  tile.ondblclick = () => update({ focus: id, viewing: true });
  return tile;
}

function paintTile(tile, card, section) {
  const { id } = card;
  tile.ariaSelected = String(state.selected.has(id));
  tile.tabIndex = id === state.focus ? 0 : -1;
  tile.classList.toggle("current", id === state.focus && !state.selected.size);
  tile.classList.toggle("saving", state.saving.has(id));
  tile.classList.toggle("done", state.done.has(id));
  const note = noteOn(card, section);
  const signature = JSON.stringify([card, note]);
  if (tile.signature === signature) return;
  tile.signature = signature;
  tile.title = card.name;
  tile.lastChild.replaceChildren(verdict(card, isSuspect(id, section)), userText(note, "note"));
}

const isSuspect = (id, section) => id in section.proposals && !state.done.has(id);

function verdict({ label, action, answers, unknown }, isDoubted) {
  const className = `verdict ${isDoubted ? "doubted" : "given"}`;
  if (label) return element("div", { className }, userText(label));
  if (action) return element("div", { className: "verdict passed" }, passed(action));
  if (!answers.length) return element("div", { className: "verdict passed" }, "No label yet");
  const [name, share] = answers[0];
  const figure = element("span", { className: "share" }, unknown ? "unfamiliar" : percent(share));
  figure.classList.toggle("unfamiliar", unknown);
  return element("div", { className: "verdict" }, userText(name), figure);
}

export const passed = (action) => (action === "skipped" ? "Skipped" : "No label");

export function noteOn(card, section) {
  if (isSuspect(card.id, section)) return `Looks like ${section.proposals[card.id]}`;
  if (card.pending) return "Saved, not learned yet";
  if (state.done.has(card.id)) return card.action ? "Saved" : "Label removed";
  const note = section.notes[card.id];
  return note ? note[0].toUpperCase() + note.slice(1) : card.label ? "Learned" : card.name;
}

export function toggle(id = state.focus) {
  if (id === null) return;
  if (!state.selected.delete(id)) state.selected.add(id);
  update({ focus: id });
}

function selectUpTo(id) {
  const shown = shownIds();
  const ends = [shown.indexOf(state.focus), shown.indexOf(id)].sort((a, b) => a - b);
  for (const each of shown.slice(ends[0], ends[1] + 1).filter(isOpen)) state.selected.add(each);
  update({ focus: id });
}

const areSelected = (ids) => ids.every((id) => state.selected.has(id));

// Only what is on the page: nobody should label an image unseen.
export function selectAll(section = sectionOf(state.focus)) {
  const open = section ? shownIn(section).filter(isOpen) : [];
  if (open.length) update({ selected: new Set(areSelected(open) ? [] : open), focus: open[0] });
}

export function move(across, down, extend = false) {
  if (state.focus === null) return;
  const shown = shownIds();
  const step = state.viewing ? across + down : across;
  const id = step ? shown[shown.indexOf(state.focus) + step] : inNextRow(down);
  if (id === undefined) return;
  if (extend && !state.viewing) selectUpTo(id);
  else update({ focus: id });
}

function inNextRow(down) {
  const from = tiles.get(state.focus).getBoundingClientRect();
  const placed = [...tiles].map(([id, tile]) => {
    const { top, left } = tile.getBoundingClientRect();
    return { id, rise: Math.round((top - from.top) * down), aside: Math.abs(left - from.left) };
  });
  const beyond = placed.filter(({ rise }) => rise > from.height / 2);
  return beyond.sort((a, b) => a.rise - b.rise || a.aside - b.aside)[0]?.id;
}
