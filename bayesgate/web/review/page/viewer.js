// One image at full size, with the runners-up and the heat map.

import { label } from "./actions.js";
import { byId, counted, element, fill, percent, userText } from "./dom.js";
import { move, noteOn, passed } from "./grid.js";
import { onUpdate, sectionOf, shownIds, state, update } from "./state.js";

const heat = byId("heat");
let asked = ""; // the address of the last heat map
let isAsking = false;

export const toggleHeat = () => update({ heat: !(state.viewing && state.heat), viewing: true });

byId("close").onclick = () => update({ viewing: false });
byId("previous").onclick = () => move(-1, 0);
byId("next").onclick = () => move(1, 0);
byId("show-heat").onclick = toggleHeat;

onUpdate(() => {
  const opens = state.viewing && byId("viewer").hidden;
  byId("viewer").hidden = !state.viewing;
  if (!state.viewing) return;
  if (opens) byId("viewer").focus();
  const card = state.cards.get(state.focus);
  const shown = shownIds();
  const source = `images/${card.id}?size=large`;
  if (byId("large").getAttribute("src") !== source) {
    // A new element, since the old one would show the last image until this one has come.
    byId("large").replaceWith(element("img", { id: "large", src: source, alt: card.name }));
  }
  byId("previous").disabled = card.id === shown[0];
  byId("next").disabled = card.id === shown.at(-1);
  byId("name").textContent = card.label || (card.action ? passed(card.action) : "No label yet");
  const note = noteOn(card, sectionOf(card.id));
  const place = `${shown.indexOf(card.id) + 1} of ${shown.length}`;
  byId("about").textContent = note === card.name ? place : `${place} · ${note}`;
  const copies = card.copies ? ` and ${counted(card.copies, "identical file")}` : "";
  byId("path").textContent = card.path + copies;
  byId("opinion").hidden = !card.answers.length;
  byId("caveat").textContent = caveat(card);
  fill(byId("answers"), card.answers, answerRow);
  paintHeat(card);
});

function caveat({ learned, unknown }) {
  if (learned) return "The model has learned this image, so it leans towards that label.";
  return unknown ? "This image is unlike every learned class, so all of these may be wrong." : "";
}

function answerRow([name, share]) {
  const bar = element("span", { className: "bar" }, element("span"));
  bar.firstChild.style.width = percent(share);
  const figure = element("span", { className: "share" }, percent(share));
  const properties = { className: "answer", onclick: () => label(name) };
  return element("button", properties, userText(name), figure, bar);
}

function paintHeat({ id, answers }) {
  const hasRival = answers.length > 1;
  byId("why").hidden = !hasRival;
  byId("show-heat").ariaPressed = String(state.heat);
  const [answer, rival] = answers.map(([name]) => name);
  const query = new URLSearchParams({ label: answer, rival, revision: state.revision });
  const address = state.heat && hasRival ? `heat/${id}?${query}` : "";
  if (address && address !== asked && !isAsking) askFor(address);
  const isReady = Boolean(address) && address === asked && !isAsking;
  heat.hidden = !isReady || !heat.naturalWidth;
  byId("heat-note").textContent = address && heatNote(isReady, answer, rival);
}

// One at a time, or leafing through the images would leave the server a long list to work off.
function askFor(address) {
  [asked, isAsking] = [address, true];
  heat.onload = heat.onerror = () => {
    isAsking = false;
    update();
  };
  heat.src = address;
}

function heatNote(isReady, answer, rival) {
  if (!isReady) return "Working it out…";
  if (!heat.naturalWidth) return "There is no heat map for this image.";
  return `The bright parts speak for “${answer}” rather than “${rival}”.`;
}
