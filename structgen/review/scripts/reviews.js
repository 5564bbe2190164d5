// What a person has said of each document: kept in the browser, and downloaded as JSONL.

const STORAGE_PREFIX = `structgen-review:1:${batch.id}:`;

class Reviews {
  #kept = new Map();
  #undone = new Map();
  hasNews = false;

  /** `onOutsideChange` hears of each document that is reviewed in another tab. */
  constructor(onOutsideChange) {
    const byKey = new Map(documents.map((doc) => [STORAGE_PREFIX + doc.id, doc]));
    const restore = (key, stored) => {
      const doc = byKey.get(key);
      if (doc) this.#keep(doc, restored(doc, stored));
      return doc;
    };
    inStorage((storage) => Object.keys(storage).forEach((key) => restore(key, storage[key])));
    addEventListener("storage", ({ key, newValue }) => {
      const doc = restore(key, newValue);
      if (doc) onOutsideChange(doc);
    });
  }

  get size() {
    return this.#kept.size;
  }

  valueFor(doc) {
    return this.#kept.get(doc)?.value;
  }

  /** "right", "corrected", "unfinished", or undefined for a document that nobody has checked. */
  stateOf(doc) {
    return this.#kept.get(doc)?.state;
  }

  /** A value of null takes the review back. */
  set(doc, value) {
    this.#keep(doc, value);
    this.hasNews = true;
    const key = STORAGE_PREFIX + doc.id;
    const isStored = inStorage((storage) => {
      if (value) storage.setItem(key, JSON.stringify([doc.answerId, packed(value)]));
      else storage.removeItem(key);
    });
    if (!isStored) byId("unkept").hidden = false;
  }

  /** Takes a review back, or restores the one last taken back, so a stray key loses nothing. */
  toggle(doc) {
    const value = this.valueFor(doc);
    if (value) this.#undone.set(doc, value);
    if (this.#undone.has(doc)) this.set(doc, value ? null : this.#undone.get(doc));
  }

  canRedo(doc) {
    return !this.#kept.has(doc) && this.#undone.has(doc);
  }

  /** Those of documents that have since left the batch go too. */
  clear() {
    this.#kept.clear();
    this.hasNews = false;
    inStorage((storage) => {
      const ours = Object.keys(storage).filter((key) => key.startsWith(STORAGE_PREFIX));
      ours.forEach((key) => storage.removeItem(key));
    });
  }

  /** In the batch's order. */
  finished() {
    return documents.filter((doc) => ["right", "corrected"].includes(this.stateOf(doc)));
  }

  /** `describe` gives the strings that stand before a document's gold. */
  download(docs, describe, name) {
    const lines = docs.map((doc) => {
      const known = Object.entries(describe(doc)).map(([key, text]) => `"${key}": ${quoted(text)}`);
      return `{${known.join(", ")}, "gold": ${spelled(this.valueFor(doc))}}\n`;
    });
    const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
    element("a", { href, download: name }).click();
    if (docs.length === this.size) this.hasNews = false;
  }

  #keep(doc, value) {
    if (!value) return this.#kept.delete(doc);
    const isRight = doc.value && spelled(doc.value) === spelled(value);
    const state = anywhere(value, gapIn) ? "unfinished" : isRight ? "right" : "corrected";
    return this.#kept.set(doc, { value, state });
  }
}

// Browsers keep about five million characters, so nodes are stored without their field names.
function packed({ key, type, text, parts, origin, span }) {
  return [type, parts?.map(packed) ?? text, key, origin, ...(span ?? [])];
}

function unpacked([type, content, key, origin, ...span]) {
  const body = Array.isArray(content) ? { parts: content.map(unpacked) } : { text: content };
  return { type, ...body, key, origin, span: span.length ? span : null };
}

/** A review outlasts a new run of the batch, but its ties to the earlier answer do not. */
function restored(doc, stored) {
  if (!stored) return null;
  const [answerId, content] = JSON.parse(stored);
  const value = unpacked(content);
  if (answerId !== doc.answerId) tie(value, doc.value && draftOf(doc.value));
  return value;
}

/** False where the browser's storage is full or switched off. */
function inStorage(action) {
  try {
    action(localStorage);
    return true;
  } catch (error) {
    if (error instanceof DOMException) return false;
    throw error;
  }
}
