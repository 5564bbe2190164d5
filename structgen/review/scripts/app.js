// Joins the parts: the open document, the buttons and the keys.

let opened;

const reviews = new Reviews((doc) => (doc === opened ? openDocument(doc) : showProgress()));
const list = new DocumentList(reviews, openDocument);
const fields = new Fields((value) => {
  reviews.set(opened, value);
  showProgress();
});

function openDocument(doc) {
  opened = doc;
  byId("document").hidden = !doc;
  byId("nothing").hidden = Boolean(doc);
  say();
  if (doc) {
    fill(byId("source"), doc.source);
    fill(byId("remarks"), remarksOn(doc));
    showPictures(doc);
    fields.open(doc, reviews.valueFor(doc));
    byId("answer").scrollTop = 0;
  }
  showProgress();
}

function remarksOn({ error, notes, rejected, reasoning }) {
  const remark = (tone, { kind, message }) =>
    element("p", { class: `remark ${tone}` }, element("b", {}, kind), " ", message);
  const passage = (title, text) => {
    const parts = [element("summary", {}, title), element("pre", {}, text)];
    return element("details", { class: "remark", open: "" }, parts);
  };
  return [
    error && remark("failed", error),
    notes.map((note) => remark("doubtful", note)),
    rejected && passage("Rejected answer", plain(rejected)),
    reasoning && passage("Reasoning", reasoning),
  ];
}

/** `export` knows a document by its source and its text. */
const asCorrection = ({ source, text }) => ({ source, text });

/** `eval` would take a text in place of the picture, and has no use for a row with neither. */
function asLabel(doc) {
  if (doc.exhibit?.original) return { source: doc.exhibit.original };
  return doc.text.trim() ? asCorrection(doc) : null;
}

const servesEval = (doc) => asLabel(doc)?.text !== undefined;

function showProgress() {
  const finished = reviews.finished();
  Object.assign(byId("progress"), { max: documents.length || 1, value: finished.length });
  const [done, all] = [finished, documents].map((docs) => docs.length.toLocaleString("en"));
  fill(byId("tally"), `${done} of ${all} checked`);
  byId("forget").disabled = reviews.size === 0;
  byId("download-labels").hidden = finished.every(servesEval);
  list.redraw();
  if (!opened) return;
  fill(byId("badges"), badge(opened.concern), badge(reviews.stateOf(opened)));
  fill(byId("undo"), reviews.canRedo(opened) ? "Redo" : "Undo");
  byId("undo").disabled = !reviews.stateOf(opened) && !reviews.canRedo(opened);
}

function markRight() {
  const isUntouchedFailure = opened.error && !reviews.stateOf(opened);
  const isNoAnswer = isUntouchedFailure && (!opened.rejected || anywhere(fields.value, objectionTo));
  if (isNoAnswer || anywhere(fields.value, gapIn)) {
    say("This document has no whole answer yet. Fill in its fields first.");
    return;
  }
  reviews.set(opened, fields.value);
  if (list.move(1)) return;
  showProgress();
  say("That was the last document in this list.");
}

function undo() {
  reviews.toggle(opened);
  openDocument(opened);
}

function download(describe = asCorrection, kind = "corrections") {
  const finished = reviews.finished();
  const docs = finished.filter(describe);
  const name = `${batch.name.replace(/\.[^.]*$/, "")}-${kind}.jsonl`;
  const unfinished = reviews.size - finished.length;
  const isRefused = (doc) =>
    reviews.stateOf(doc) === "corrected" && anywhere(reviews.valueFor(doc), objectionTo);
  const refused = docs.find(isRefused);
  if (docs.length) reviews.download(docs, describe, name);
  say(
    docs.length ? `${counted(docs.length, "document")} in ${name}.` : "No document is checked yet.",
    unfinished > 0 && ` Left out: ${counted(unfinished, "unfinished document")}.`,
    refused && ` The constraint may refuse a value in ${refused.source}.`,
    docs.length < finished.length && " Those with no text and no picture are left out.",
    describe === asCorrection && !docs.every(servesEval) && " For eval, use the other button.",
  );
}

function discardAll() {
  if (!confirm(`Discard what you have said of ${counted(reviews.size, "document")}?`)) return;
  reviews.clear();
  list.refilter();
}

const KEYS = {
  j: () => list.move(1),
  k: () => list.move(-1),
  n: () => opened && fields.move(1),
  p: () => opened && fields.move(-1),
  f: () => opened && fields.moveToDoubt(),
  e: () => opened && fields.edit(),
  t: () => opened && fields.take(),
  x: () => opened && fields.setNull(),
  r: () => opened && markRight(),
  u: () => opened && undo(),
  z: () => opened && zoomAtMiddle(),
  d: () => download(),
  "/": () => byId("search").select(),
};

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    const isEnter = key === "Enter" && !event.shiftKey && !target.matches("select");
    if (key !== "Escape" && !isEnter) return;
    event.preventDefault();
    (target.closest(".row") ?? byId("list")).focus();
  } else if (byId("use-keys").checked && Object.hasOwn(KEYS, key)) {
    event.preventDefault();
    KEYS[key]();
  }
}

addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => reviews.hasNews && event.preventDefault());
byId("right").addEventListener("click", markRight);
byId("undo").addEventListener("click", undo);
byId("forget").addEventListener("click", discardAll);
byId("download").addEventListener("click", () => download());
byId("download-labels").addEventListener("click", () => download(asLabel, "labelled"));

document.title = `${batch.name} · structgen review`;
byId("zoom-key").hidden = !documents.some(({ exhibit }) => exhibit?.pages);
fill(byId("name"), batch.name);
fill(
  byId("about"),
  `${counted(documents.length, "document")} · ${batch.model}`,
  batch.waiting > 0 && ` · ${batch.waiting.toLocaleString("en")} more not answered yet`,
);
list.refilter();
