// What a person says of each document: every change is a step that can be undone, and is saved.
//
// A review is { value, status }. Its status is null, "editing", "marked" or "skipped". A document
// has its `review` as it stands in this tab, and as it was last `saved`.

const RETRY_MS = 1000;
const MOST_STEPS = 500;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class ReviewHistory {
  #backend;
  #listeners;
  #documents = new Map();
  #saving = new Map();
  #done = [];
  #undone = [];

  /**
   * Of the listeners, `onSaved` gets a document's new row after each save, `onSettled` a document
   * that has nothing left to save, and `onReplaced` one that has been changed elsewhere.
   */
  constructor(backend, listeners) {
    this.#backend = backend;
    this.#listeners = listeners;
  }

  get unsaved() {
    return [...this.#saving.keys()];
  }

  get canUndo() {
    return this.#done.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  isSaved(doc) {
    return !this.#saving.has(doc);
  }

  /** The document of a row in the list, as it now stands. */
  async load(row) {
    const known = this.#documents.get(row.id);
    if (known && (known.stamp === row.stamp || this.#saving.has(known))) return known;
    const stamp = known?.stamp;
    const fresh = await this.#backend.document(row.id);
    const doc = this.#documents.get(row.id);
    if (!doc) return this.#documents.set(row.id, adopted(fresh)).get(row.id);
    if (doc.stamp === stamp && !this.#saving.has(doc)) this.#takeIn(doc, fresh);
    return doc;
  }

  /**
   * Let `change` alter a document's review, at the field `at`.
   *
   * Successive changes with the same `run` are one step, as the keystrokes in one field are.
   */
  change(doc, at, change, run = null) {
    const before = structuredClone(doc.review);
    change(doc.review);
    const after = structuredClone(doc.review);
    const last = this.#done.at(-1);
    if (run && last?.run === run) last.after = after;
    else this.#done = [...this.#done.slice(-MOST_STEPS), { doc, at, run, before, after }];
    this.#undone = [];
    return this.#save(doc);
  }

  /** Take back the last step and return it, or undefined if there is none. */
  undo() {
    const step = this.#done.pop();
    if (step) this.#undone.push(this.#replay(step, step.after, step.before));
    return step;
  }

  redo() {
    const step = this.#undone.pop();
    if (step) this.#done.push(this.#replay(step, step.before, step.after));
    return step;
  }

  /** Take back the last step if it is this run of keystrokes. */
  cancel(run) {
    return this.#done.at(-1)?.run === run && this.undo();
  }

  #replay(step, from, to) {
    step.doc.review = structuredClone(mergedReview(from, to, step.doc.review));
    this.#save(step.doc);
    return { ...step, run: null };
  }

  #takeIn(doc, fresh) {
    const theirs = adopted(fresh);
    const review = structuredClone(mergedReview(doc.saved, doc.review, theirs.saved));
    Object.assign(doc, theirs, { review });
    this.#listeners.onReplaced(doc);
  }

  /** One save of a document is under way at a time, and the next carries all that came since. */
  #save(doc) {
    if (!this.#saving.has(doc)) this.#saving.set(doc, this.#saveUntilCurrent(doc));
    return this.#saving.get(doc);
  }

  async #saveUntilCurrent(doc) {
    let sent;
    do {
      sent = JSON.stringify(doc.review);
      const reply = await this.#backend.save(doc, JSON.parse(sent)).catch((error) => ({ error }));
      if (reply.row) {
        Object.assign(doc, { stamp: reply.row.stamp, verdict: reply.verdict });
        doc.saved = JSON.parse(sent);
        warn("unsaved", null);
        this.#listeners.onSaved(reply.row);
        continue;
      }
      sent = null;
      if (reply.document) this.#takeIn(doc, reply.document);
      else if (!(await this.#waitOut(reply.error))) break;
    } while (sent !== JSON.stringify(doc.review));
    this.#saving.delete(doc);
    this.#listeners.onSettled(doc);
  }

  /** Say that a save has failed, and wait to try it again. False if that is of no use. */
  async #waitOut({ message, isFinal }) {
    const names = this.unsaved.map((doc) => doc.source).join(", ");
    const words = `The last change to ${names} is not saved. ${message}`;
    warn("unsaved", !isFinal && words);
    if (isFinal) say(words);
    else await pause(RETRY_MS);
    return !isFinal;
  }
}

/** A document as a backend gives it, made ready to edit. */
function adopted(doc) {
  const { value, status } = doc.review;
  const saved = { value: value ? completed(value, rootForm) : blank(rootForm), status };
  return { ...doc, saved, review: structuredClone(saved) };
}
