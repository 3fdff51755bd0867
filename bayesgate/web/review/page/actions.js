// What the user can ask of the server.

import { ask } from "./api.js";
import { counted } from "./dom.js";
import {
  giveKey, isOpen, proposalFor, sectionOf, shownIds, state, targets, update,
} from "./state.js";

const PAGE = 48;
const CLUSTER_PAGE = 18;
const TOAST_MS = 3500;

let opened = 0; // counts the queues opened, so that a late answer for an earlier one is dropped
let toastTimer;

export async function openQueue(queue = state.queue) {
  const ticket = ++opened;
  update({ queue, busy: "loading", viewing: false, failure: "" });
  const fresh = { focus: null, selected: new Set(), done: new Set(), busy: "" };
  let sections = [];
  await attempt("Cannot open the queue", async () => {
    fresh.revision = state.overview.revision;
    if (!fresh.revision) return;
    const query = new URLSearchParams({ label: queue.label });
    const found = await ask(`queue/${queue.kind}?${query}`);
    for (const section of found) section.shown = await loadPage(section, 0, queue);
    sections = found;
  });
  if (ticket === opened) update({ ...fresh, sections, focus: sections[0]?.ids[0] ?? null });
}

export async function showMore(section = sectionOf(state.focus)) {
  if (!section || state.busy) return;
  if (section.shown === section.ids.length) {
    if (state.queue.kind === "suggested") await openQueue();
    return;
  }
  await attempt("Cannot show more", async () => {
    section.shown = await loadPage(section, section.shown, state.queue);
  });
}

async function loadPage(section, start, queue) {
  const ids = section.ids.slice(start, start + (queue.kind === "clusters" ? CLUSTER_PAGE : PAGE));
  take(await ask(`cards?${new URLSearchParams(ids.map((id) => ["id", id]))}`));
  return start + ids.length;
}

export async function label(name) {
  const [id] = targets();
  await decide("labelled", () => name);
  if (id !== undefined) giveKey(state.cards.get(id).label); // as the server has spelled it
}


export const accept = () => decide("labelled", proposalFor);
export const keep = () => decide("labelled", (id) => state.cards.get(id).label);
export const skip = () => decide("skipped", () => "");
export const remove = () => decide("removed", () => "");

// The focus moves on at once, but a card looks done only when the server has saved it.
async function decide(action, labelOf) {
  const ids = targets();
  if (!ids.length) return;
  const labels = Object.fromEntries(ids.map((id) => [id, labelOf(id)]));
  const { done, focus, selected } = state;
  const ticket = opened;
  for (const id of ids) state.saving.add(id);
  update({ focus: nextOpen(ids) ?? focus, selected: new Set(), failure: "" });
  const saved = await attempt("Not saved", async () => {
    try {
      take(await ask("decide", { action, labels }));
      for (const id of ids) done.add(id);
    } finally {
      for (const id of ids) state.saving.delete(id);
    }
  });
  if (ticket !== opened) return;
  if (!saved) return update({ focus, selected });
  if (state.viewing) toast(`Saved: ${state.cards.get(ids[0]).label || action}`); // its card is hidden
  const section = sectionOf(state.focus);
  if (!shownIds().some(isOpen) && section.shown < section.ids.length) {
    await showMore(section);
    if (ticket === opened) update({ focus: nextOpen(ids) ?? state.focus });
  }
}

function nextOpen(ids) {
  const shown = shownIds();
  const first = shown.findIndex((id) => ids.includes(id));
  return [...shown.slice(first), ...shown.slice(0, first)].find(isOpen);
}

export async function undo() {
  if (state.busy || !(state.overview.canUndo || state.saving.size)) return;
  await attempt("Not undone", async () => {
    const ids = take(await ask("undo", {}));
    for (const id of ids) state.done.delete(id);
    const focus = shownIds().find((id) => ids.includes(id)) ?? state.focus;
    update({ focus, selected: new Set(), failure: "" });
    toast(`Undone for ${counted(ids.length, "image")}.`);
  });
}

export async function learn() {
  if (state.busy || !(state.overview.pending || state.saving.size)) return;
  update({ busy: "learning", failure: "" });
  let learned;
  await attempt("Learning did not finish", async () => {
    const answer = await ask("learn", {});
    learned = answer.learned;
    update({ overview: answer.overview });
  });
  if (learned === undefined) return update({ busy: "" });
  await openQueue();
  toast(`Learned ${counted(learned, "decision")}. The queues are in their new order.`);
}

export async function lookAtServer() {
  try {
    update({ overview: await ask("overview"), outage: "" });
    const isNewer = state.overview.revision !== state.revision;
    if (isNewer && !state.sections.length && !state.busy) await openQueue();
  } catch (error) {
    update({ outage: `Nothing can be saved now: ${error.message}` });
  }
}

function take({ cards, overview }) {
  for (const card of cards) state.cards.set(card.id, card);
  update({ overview });
  return cards.map(({ id }) => id);
}

async function attempt(what, work) {
  try {
    await work();
    update();
    return true;
  } catch (error) {
    update({ failure: `${what}: ${error.message}` });
    return false;
  }
}

function toast(text) {
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => update({ toast: "" }), TOAST_MS);
  update({ toast: text });
}
