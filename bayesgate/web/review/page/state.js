// All that the page knows. Change it with `update`, which redraws.

export const KEYED_CLASSES = 9;

export const QUEUES = {
  suggested: {
    title: "Suggested",
    hint: "The images that would teach the model most.",
    empty: "Nothing is left to suggest: every image is decided, learned, blank or a copy.",
  },
  clusters: {
    title: "New clusters",
    hint: "Images like each other and like no learned class. Select them and type a name.",
    empty: "No cluster stands out among the images that are left.",
  },
  suspects: {
    title: "Suspect labels",
    hint: "Labels that the other labelled images speak against. Keep each, or relabel it as it looks.",
    empty: "No label looks wrong among those of these images that are learned or decided.",
  },
  decided: {
    title: "Decided",
    hint: "Your decisions, the latest first. You can change any of them.",
    empty: "Nothing has been decided yet.",
  },
  class: {
    hint: "Images that the model takes for this class, the least sure first.",
    empty: "No image is left that the model takes for this class.",
  },
};

export const state = {
  overview: null,
  classes: [], // in the order of their keys, which learning must not change
  queue: { kind: "suggested", label: "" },
  revision: 0, // of the ranking that the sections came from
  sections: [], // each with `ids`, of which the first `shown` are on the page
  cards: new Map(),
  focus: null,
  selected: new Set(),
  saving: new Set(),
  done: new Set(), // decided since the queue was opened
  busy: "", // "loading" or "learning"
  viewing: false,
  heat: false,
  failure: "", // of the user's last action
  outage: "", // of the last look at the server
  toast: "",
};

const painters = [];
export const onUpdate = (paint) => painters.push(paint);

export function update(changes = {}) {
  Object.assign(state, changes);
  if (changes.overview) {
    const names = new Set(changes.overview.classes.map(({ name }) => name));
    state.classes = [...new Set([...state.classes.filter((name) => names.has(name)), ...names])];
  }
  if (state.overview) for (const paint of painters) paint();
}

// A class that is used without a key takes the key that has lain unused the longest.
const lastUse = new Map();
export function giveKey(name) {
  const { classes } = state;
  lastUse.set(name, performance.now());
  const place = classes.indexOf(name);
  if (place < KEYED_CLASSES) return;
  const uses = classes.slice(0, KEYED_CLASSES).map((each) => lastUse.get(each) ?? 0);
  const idle = uses.lastIndexOf(Math.min(...uses));
  [classes[idle], classes[place]] = [name, classes[idle]];
  update();
}

export const shownIn = (section) => section.ids.slice(0, section.shown);
export const shownIds = () => state.sections.flatMap(shownIn);
export const sectionOf = (id) => state.sections.find((section) => section.ids.includes(id));
export const isOpen = (id) => !state.done.has(id) && !state.saving.has(id);

// What a decision applies to.
export function targets() {
  if (state.busy || state.focus === null) return [];
  return state.selected.size && !state.viewing ? [...state.selected] : [state.focus];
}

export const proposalFor = (id) =>
  sectionOf(id)?.proposals[id] ?? state.cards.get(id).answers[0]?.[0];
