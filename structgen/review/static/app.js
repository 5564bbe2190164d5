// Joins the parts: the open document, the buttons and the keys.

// A document cannot be marked before it could have been seen.
const LEAST_LOOK_MS = 350;
// Letters that come closer together than this are a word, meant for a field.
const WORD_MS = 250;
const TYPING_MS = 1200;

let opened;
let openings = 0;
let lookTimer;
let keyTimer;
let typingUntil = 0;

const reviews = new ReviewHistory(backend, {
  onSaved: (row) => list.update([row]),
  onSettled: (doc) => (doc === opened && fields.annotate(), showProgress()),
  onReplaced: (doc) => doc === opened && (showRemarks(doc), fields.redraw()),
});
const list = new DocumentList(backend, openRow);
const fields = new Fields(backend, reviews, showProgress);

async function openRow(row) {
  if (row && row.id === opened?.id) return;
  const number = ++openings;
  allowMarking(false);
  // Until the next document is here, keys and clicks must not reach the last one.
  const takesFocus = !document.activeElement.closest("nav");
  opened = null;
  byId("fields").inert = true;
  const doc = row && (await reviews.load(row).catch((error) => void say(error.message)));
  if (number !== openings) return;
  opened = doc;
  byId("fields").inert = false;
  byId("document").hidden = !doc;
  byId("nothing").hidden = Boolean(row);
  if (doc) {
    fill(byId("source"), doc.source);
    showRemarks(doc);
    fields.open(doc, takesFocus);
    lookTimer = setTimeout(allowMarking, LEAST_LOOK_MS, true);
  }
  showProgress();
}

function allowMarking(isAllowed) {
  clearTimeout(lookTimer);
  for (const id of ["right", "skip"]) byId(id).setAttribute("aria-disabled", !isAllowed);
}

const mayMark = () => opened && byId("right").getAttribute("aria-disabled") === "false";

function showRemarks({ failure, notes, details }) {
  const passage = ([title, text]) => [element("h3", {}, title), element("pre", {}, text)];
  fill(
    byId("remarks"),
    failure && element("p", { class: "remark failed", id: "failure" }, failure),
    notes.map((note) => element("p", { class: "remark doubtful" }, note)),
  );
  byId("details").hidden = details.length === 0;
  byId("details").open = false;
  fill(byId("passages"), details.map(passage));
}

function showProgress() {
  const [checked, skipped] = ["Checked", "Skipped"].map((filter) => list.count(filter));
  Object.assign(byId("progress"), { max: list.size || 1, value: checked + skipped });
  const tally = `${figure(checked)} of ${figure(list.size)} checked`;
  fill(byId("tally"), tally, skipped > 0 && `, ${figure(skipped)} skipped`);
  fill(byId("saved"), reviews.unsaved.length ? "Saving…" : "All changes saved");
  byId("saved").setAttribute("aria-busy", reviews.unsaved.length > 0);
  byId("undo").disabled = !reviews.canUndo;
  byId("redo").disabled = !reviews.canRedo;
  if (!opened) return;
  fill(byId("badges"), list.current && stateBadge(list.current));
  fill(byId("skip"), opened.review.status === "skipped" ? "Do not skip" : "Skip");
  byId("remarks").hidden = CHECKED.includes(list.current?.state);
}

/** The document counts as checked only if nothing is wrong with it. Otherwise it stays open. */
async function markRight() {
  if (!mayMark()) return;
  const doc = opened;
  allowMarking(false);
  await reviews.change(doc, null, (review) => {
    review.status = "marked";
    if (hasProblem(review.value)) return;
    for (const field of fieldsOf(review.value)) field.checked = true;
    for (const [node] of walk(review.value, rootForm)) delete node.rival;
  });
  if (doc !== opened) return;
  fields.redraw();
  if (CHECKED.includes(list.current?.state)) return moveOn();
  allowMarking(true);
  fields.moveToProblem();
  say("This document is not done yet: see what is marked in red.");
}

async function skip() {
  if (!mayMark()) return;
  const doc = opened;
  const isSkipped = doc.review.status === "skipped";
  const resumed = fieldsOf(doc.review.value).some((field) => field.edited) ? "editing" : null;
  allowMarking(isSkipped);
  await reviews.change(doc, null, (review) => (review.status = isSkipped ? resumed : "skipped"));
  if (doc === opened && !isSkipped) moveOn();
}

function moveOn() {
  if (list.moveToUndone()) return;
  allowMarking(true);
  say(list.count("To do") ? "Nothing is left to do in this list." : "Every document is done.");
}

/** Show what an undo or a redo has changed, in whichever document that is. */
async function showStep(step) {
  if (!step) return;
  await list.open(step.doc.id);
  if (opened !== step.doc) return;
  fields.redraw();
  if (step.at !== null) fields.moveTo(step.at);
  showProgress();
}

const undo = () => showStep(reviews.undo());
const redo = () => showStep(reviews.redo());

function download(...options) {
  downloadReviews(backend, list.count("In progress") + list.count("Needs fixing"), ...options);
}

function discardAll() {
  if (!confirm("Discard all that you have corrected and checked in this page?")) return;
  backend.clear();
  location.reload();
}

const KEYS = {
  j: () => list.move(1),
  k: () => list.move(-1),
  n: () => opened && fields.move(1),
  p: () => opened && fields.move(-1),
  f: () => opened && fields.moveToDoubt(),
  t: () => opened && fields.take(),
  z: () => opened && fields.zoom(),
  "/": () => byId("search").select(),
  "?": () => byId("legend").showModal(),
  d: () => backend.isServed || download(),
};

// These change something, so they wait to see that they are not the start of a word.
const CAREFUL_KEYS = {
  r: markRight,
  s: skip,
  u: undo,
  e: () => opened && fields.edit(),
  x: () => opened && fields.empty(),
};

function onKey(event) {
  const { key, target } = event;
  if (event.isComposing || event.altKey || byId("legend").open) return;
  if (event.ctrlKey || event.metaKey) return onCommandKey(event);
  if (target.matches("textarea, select, input:not([type=checkbox])")) return onKeyInControl(event);
  if (target.matches("button") && ["Enter", " "].includes(key)) {
    if (event.repeat || Date.now() < typingUntil) event.preventDefault();
  } else if (key === "Enter" && opened && !target.matches("summary")) {
    event.preventDefault();
    fields.edit();
  } else if (key.length === 1 && byId("use-keys").checked) {
    onLetter(event);
  }
}

function onCommandKey(event) {
  const key = event.key.toLowerCase();
  if (event.target === byId("search") || !["z", "y"].includes(key)) return;
  event.preventDefault();
  (key === "y" || event.shiftKey ? redo : undo)();
}

function onKeyInControl(event) {
  const { key, target } = event;
  const isEnter = key === "Enter" && !event.shiftKey;
  if (key !== "Escape" && !isEnter) return;
  event.preventDefault();
  if (target === byId("search")) return byId("list").focus();
  if (key === "Escape") fields.cancelEdit();
  document.activeElement.closest(".row")?.focus();
}

/** Text that is typed outside any field is not run as a string of shortcuts. */
function onLetter(event) {
  const { key, repeat } = event;
  const isCareful = Object.hasOwn(CAREFUL_KEYS, key);
  const isTyping = Date.now() < typingUntil;
  if (key === " " && !isTyping) return;
  event.preventDefault();
  if (repeat && isCareful) return;
  if (isTyping || keyTimer || !(isCareful || Object.hasOwn(KEYS, key))) {
    keyTimer = clearTimeout(keyTimer);
    typingUntil = Date.now() + TYPING_MS;
    say("To type, first click a field, or press Enter on it.");
  } else if (isCareful) {
    keyTimer = setTimeout(() => ((keyTimer = null), CAREFUL_KEYS[key]()), WORD_MS);
  } else {
    KEYS[key]();
  }
}

let hasStarted = false;

function onChanges({ rows, gone, about }) {
  // The batch has been run with another schema, for which this page has no forms.
  if (about.id !== batch.id && reviews.unsaved.length === 0) return location.reload();
  if (rows.length || gone.length) list.update(rows, gone);
  const waiting = about.waiting > 0 && ` · ${figure(about.waiting)} more not answered yet`;
  fill(byId("about"), counted(list.size, "document"), waiting);
  const hasLostItsPlace = !list.current && (rows.length > 0 || gone.length > 0);
  if (!hasStarted || hasLostItsPlace) list.resume();
  else if (opened && list.current) reviews.load(list.current).catch(() => {});
  hasStarted = true;
  showProgress();
}

function start() {
  for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => say(), true);
  addEventListener("pointerdown", () => {
    keyTimer = clearTimeout(keyTimer);
    typingUntil = 0;
  });
  addEventListener("keydown", onKey);
  addEventListener("beforeunload", (event) => {
    if (reviews.unsaved.length || backend.isAtRisk) event.preventDefault();
  });
  const clicks = {
    right: oncePerClick(markRight),
    skip: oncePerClick(skip),
    undo,
    redo,
    explain: () => byId("legend").showModal(),
    forget: oncePerClick(discardAll),
    download: oncePerClick(() => download()),
    "download-labels": oncePerClick(() => download(asLabel, "labelled")),
  };
  for (const [id, click] of Object.entries(clicks)) byId(id).addEventListener("click", click);
  document.body.classList.add(backend.isServed ? "served" : "portable");
  document.title = `${batch.name} · structgen review`;
  byId("download-labels").hidden = backend.isServed || batch.documents.every(servesEval);
  byId("close-legend").addEventListener("click", () => byId("legend").close());
  fill(byId("name"), batch.name);
  const entry = ([says, means]) => [element("dt", {}, says), element("dd", {}, means)];
  fill(byId("doubts"), batch.legend.map(entry));
  backend.watch(onChanges);
}

start();
