"use strict";
// All text from a run reaches the page through textContent. A label shows as given only once the server has saved it.

const KEYS = "1234567890abcdefghijklmopqrstvwxyz"; // n is the note, and u is undo
const byId = (id) => document.getElementById(id);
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

function element(tag, text, className) {
  const made = document.createElement(tag);
  made.textContent = text ?? "";
  if (className) made.className = className;
  return made;
}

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
      byId("problem").scrollIntoView({ block: "center" });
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
  if (!moves && item?.choices[index]) move(() => give(item.choices[index].label));
}

function message({ heading, text, folded }, className) {
  const details = element("details", "", className);
  const body = element("div", text, "reply");
  body.dir = "auto";
  details.open = !folded;
  details.append(element("summary", heading), body);
  return details;
}

function picture(sha256) {
  const link = element("a");
  const image = element("img");
  link.href = image.src = `items/${at}/images/${sha256}`;
  link.target = "_blank";
  image.alt = "The image that the model was shown";
  image.onerror = () => link.replaceWith(element("p", "The image is not in the run folder.", "notice"));
  link.append(image);
  return link;
}

function choiceButton({ label, meaning }, index) {
  const button = element("button");
  button.type = "button";
  button.dataset.label = label;
  if (KEYS[index]) button.append(element("kbd", KEYS[index]));
  button.append(element("strong", label));
  if (meaning) button.append(element("small", meaning));
  button.onclick = (event) => { if (event.detail < 2) choose(index); }; // not the second half of a double click
  return button;
}

async function show(place) {
  if (place < 0 || place >= state.entries.length) return;
  item = await call(`items/${place}`);
  at = place;
  byId("asked").replaceChildren(...item.images.map(picture), ...item.asked.map((each) => message(each)));
  byId("answered").replaceChildren(
    ...item.since.map((each) => message(each, "aside")),
    ...item.reply.map((each) => message(each)),
    ...(item.reply.length ? [] : [element("p", "The reply is empty.", "notice")]),
    ...(item.cut_off ? [element("p", "The reply was cut off before it ended.", "notice")] : []),
    ...item.revealed.map((each) => message(each, "aside")),
  );
  byId("choices").replaceChildren(...item.choices.map(choiceButton));
  showNote();
  // The space bar now scrolls, and can't press the button that was clicked last.
  if (document.activeElement !== note) document.querySelector("main").focus({ preventScroll: true });
  scrollTo(0, 0);
  showProgress();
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
