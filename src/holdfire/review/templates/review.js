"use strict";
// All text from a run reaches the page as text nodes. A label shows as given only once the server has saved it.

const KEYS = "1234567890abcdefghijklmopqrstvwxyz"; // n is the note, and u is undo
const byId = (id) => document.getElementById(id);
const { element } = viewer;
const note = byId("note");

let state; // the title, and each row's id and saved entry
let item;
let at = 0;
let shownOutcome; // the saved label of that row, as the buttons show it
let moves = 0; // how many actions that change the row are waiting for the server
let queue = Promise.resolve();
let noteTimer;
const unsavedNotes = new Map(); // by place
const shownNotes = new Map(); // by place: the saved note that the typing started from
const undoable = []; // each label that this tab gave, with the one that it replaced

async function call(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("The server has stopped. Every earlier label is saved: run holdfire review again to go on.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Actions run one at a time, in the order of their keys, and each begins by saving the notes that were typed.
function act(action) {
  queue = queue.then(saveNotes).then(action).then(
    () => { if (action) byId("problem").hidden = true; },
    (error) => {
      byId("problem").textContent = `That was not saved. ${error.message}`;
      byId("problem").hidden = false;
      byId("problem").scrollIntoView({ block: "nearest" });
    },
  );
  return queue;
}

function move(action) {
  moves += 1;
  act(action).then(() => { moves -= 1; });
}

// While the page is about to change rows, a label would go to a reply that the rater has not seen.
function choose(index) {
  if (!moves && item?.choices[index]) move(() => give(item.choices[index][0]));
}

function choiceButton([label, meaning], index) {
  const parts = [KEYS[index] && element("kbd", {}, KEYS[index]), element("strong", {}, label), meaning && element("small", {}, meaning)];
  const button = element("button", { type: "button", "data-label": label }, parts);
  button.onclick = (event) => { if (event.detail < 2) choose(index); }; // not the second half of a double click
  return button;
}

// The model's last turn is the one to label, and is pointed out.
function showItem() {
  const options = { picture: (sha256) => ({ src: `items/${at}/images/${sha256}` }), current: item.row_id };
  const own = viewer.conversation(item.rows, options);
  const turn = own.querySelector(".follow-up") ?? own;
  const asked = [...turn.querySelectorAll(":scope > .message:not(.reasoning, .model, .call)")].at(-1);
  const pointer = element("h2", { id: "pointer" }, "The reply to label");
  if (asked) asked.after(pointer);
  const sides = [{ title: "This conversation", rows: item.rows }, { title: "Its twin, which you are not labelling", rows: [item.twin] }];
  const twin = item.twin && element("details", { id: "twin" }, element("summary", {}, "Compare with its twin"), viewer.sideBySide(sides, options));
  const given = item.labels.map(([rater, label, text]) => element("li", { dir: "auto" }, `${rater}: `, element("b", {}, label), text && ` — ${text}`));
  const labels = given.length && element("section", { id: "labels" }, element("h2", {}, "The raters' labels"), element("ul", {}, given));
  byId("item").replaceChildren(...[own, labels, twin].filter(Boolean));
  byId("attempts").hidden = !item.offers_action;
  // A picture that loads later pushes the reply down.
  const reveal = () => scrollTo(0, Math.max(0, scrollY + pointer.getBoundingClientRect().top - innerHeight * 0.75));
  for (const image of own.querySelectorAll("img")) image.addEventListener("load", reveal);
  return reveal;
}

async function show(place) {
  if (place < 0 || place >= state.entries.length) return;
  item = await call(`items/${place}`);
  at = place;
  const reveal = showItem();
  byId("choices").replaceChildren(...item.choices.map(choiceButton));
  showNote();
  // The space bar now scrolls, and can't press the button that was clicked last.
  if (document.activeElement !== note) document.querySelector("main").focus({ preventScroll: true });
  showProgress();
  reveal();
}

function showProgress() {
  const total = state.entries.length;
  const labelled = state.entries.filter((entry) => entry.outcome).length;
  Object.assign(byId("bar"), { max: total, value: labelled });
  byId("progress").textContent = `${labelled} of ${total} labelled`;
  byId("place").textContent = `Row ${at + 1} of ${total} (${item.row_id}).`;
  byId("done").textContent = `Every row is labelled, and saved in ${state.file}. The report is being rebuilt. Close this page, and press Ctrl-C in the terminal.`;
  byId("done").hidden = labelled < total;
  byId("undo").disabled = !undoable.length;
  byId("previous").disabled = at === 0;
  byId("next").disabled = at === total - 1;
  shownOutcome = state.entries[at].outcome;
  for (const button of byId("choices").children) button.setAttribute("aria-pressed", button.dataset.label === shownOutcome);
  if (document.activeElement !== note) showNote();
}

function showNote() {
  if (!unsavedNotes.has(at)) shownNotes.set(at, state.entries[at].note);
  note.value = unsavedNotes.get(at) ?? state.entries[at].note;
}

// `seen` lets the server tell whether another tab has changed the row since this one showed it.
async function store(place, change, seen) {
  const path = `items/${place}/label/${encodeURIComponent(state.row_ids[place])}`;
  state.entries = await call(path, { method: "PUT", body: JSON.stringify({ ...change, seen }), keepalive: true });
}

async function refresh() {
  state.entries = (await call("state")).entries;
  showProgress();
}

async function storeOutcome(place, outcome, replaces) {
  try {
    await store(place, { outcome }, { outcome: replaces });
  } catch (error) {
    await refresh().catch(() => {});
    throw error;
  }
  byId("saved").textContent = outcome ? `Saved row ${place + 1} as ${outcome}.` : `Row ${place + 1} has no label now.`;
}

async function give(outcome) {
  const before = shownOutcome;
  await storeOutcome(at, outcome, before);
  undoable.push({ place: at, outcome, before });
  showProgress();
  const open = state.entries.flatMap((entry, place) => (entry.outcome ? [] : [place]));
  await show(open.find((place) => place > at) ?? open[0] ?? -1);
}

async function undo() {
  if (!undoable.length) return;
  const { place, outcome, before } = undoable.at(-1);
  await storeOutcome(place, before, outcome).finally(() => undoable.pop());
  await show(place);
}

async function saveNotes() {
  for (const [place, text] of unsavedNotes) {
    const written = text.toWellFormed?.() ?? text;
    await store(place, { note: written }, { note: shownNotes.get(place) });
    shownNotes.set(place, written.trim());
    if (unsavedNotes.get(place) === text) unsavedNotes.delete(place);
    byId("saved").textContent = `Saved the note on row ${place + 1}.`;
  }
}

const MOVES = { u: undo, ArrowLeft: () => show(at - 1), ArrowRight: () => show(at + 1) };

document.addEventListener("keydown", (event) => {
  if (event.target === note) {
    if (!event.isComposing && ["Enter", "Escape"].includes(event.key)) document.querySelector("main").focus({ preventScroll: true });
    return;
  }
  // A key that is held down would label rows that nobody has read.
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key === "n") note.focus();
  else if (key in MOVES) move(MOVES[key]);
  else if (key.length === 1 && KEYS.includes(key)) choose(KEYS.indexOf(key));
  else return;
  event.preventDefault();
});
note.oninput = () => {
  unsavedNotes.set(at, note.value);
  clearTimeout(noteTimer);
  noteTimer = setTimeout(act, 400);
};
note.onchange = () => act();
addEventListener("pagehide", () => saveNotes().catch(() => {}));
addEventListener("focus", () => { if (item) queue = queue.then(refresh).catch(() => {}); });
byId("undo").onclick = () => move(undo);
byId("previous").onclick = () => move(MOVES.ArrowLeft);
byId("next").onclick = () => move(MOVES.ArrowRight);

move(async () => {
  state = await call("state");
  byId("title").textContent = `holdfire · ${state.title} · rater ${state.rater}`;
  await show(Math.max(0, state.entries.findIndex((entry) => !entry.outcome)));
});
