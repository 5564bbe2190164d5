// The backend of a page that is one file: reviews stay in the browser, and download as JSONL.

const STORAGE_PREFIX = `structgen-review:1:${batch.id}:`;
const UNKEPT = "This browser's storage is full or off. Download your corrections before you leave.";

class PortableBackend {
  isServed = false;
  #documents = new Map(batch.documents.map((doc) => [doc.id, doc]));
  #originals = new Map(batch.originals);
  #packed = new Map();
  #searchable = new Map();
  #onChanges;

  /** Whether there are changes that are neither downloaded nor kept by the browser. */
  isAtRisk = false;

  watch(onChanges) {
    this.#onChanges = onChanges;
    for (const id of this.#documents.keys()) this.#read(id);
    this.#tell([...this.#documents.keys()]);
    addEventListener("storage", ({ key }) => {
      const id = key?.replace(STORAGE_PREFIX, "");
      if (this.#documents.has(id)) this.#tell([this.#read(id)]);
    });
  }

  async document(id) {
    const review = structuredClone(this.#review(id));
    return { ...this.#documents.get(id), stamp: this.#stamp(id), review, verdict: this.#verdict(id) };
  }

  async save({ id, stamp }, review) {
    if (!this.isAtRisk) this.#read(id);
    if (stamp !== this.#stamp(id)) return { document: await this.document(id) };
    const stored = JSON.stringify([review.status, packed(review.value)]);
    this.#packed.set(id, stored);
    this.#searchable.delete(id);
    if (!inStorage((storage) => storage.setItem(STORAGE_PREFIX + id, stored))) this.#risk(true);
    return { row: this.#row(id), verdict: this.#verdict(id) };
  }

  async search(terms) {
    const isFound = (id) => terms.every((term) => this.#wordsOf(id).includes(term));
    return new Set([...this.#documents.keys()].filter(isFound));
  }

  async original({ id }) {
    return this.#originals.get(id);
  }

  async words({ id }) {
    return this.#originals.get(id).words ?? [];
  }

  /** The documents that are marked and have nothing to fix, in the batch's order. */
  checked() {
    return [...this.#documents.values()].filter(({ id }) => CHECKED.includes(this.#row(id).state));
  }

  /** `describe` gives the strings that stand before each document's gold. */
  download(docs, describe, name) {
    const lines = docs.map((doc) => {
      const known = Object.entries(describe(doc)).map(([key, text]) => `"${key}": ${quoted(text)}`);
      return `{${known.join(", ")}, "gold": ${spelled(this.#review(doc.id).value)}}\n`;
    });
    const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
    element("a", { href, download: name }).click();
  }

  /** Erase every review, those of documents that have since left the batch too. */
  clear() {
    const ids = [...this.#packed.keys()];
    this.#packed.clear();
    this.#searchable.clear();
    inStorage((storage) => {
      const ours = Object.keys(storage).filter((key) => key.startsWith(STORAGE_PREFIX));
      ours.forEach((key) => storage.removeItem(key));
    });
    this.#risk(false);
    this.#tell(ids);
  }

  #risk(isAtRisk) {
    this.isAtRisk = isAtRisk;
    warn("storage", isAtRisk && UNKEPT);
  }

  #tell(ids) {
    this.#onChanges({ rows: ids.map((id) => this.#row(id)), gone: [], about: batch });
  }

  #read(id) {
    inStorage((storage) => {
      const stored = storage.getItem(STORAGE_PREFIX + id);
      if (stored) this.#packed.set(id, stored);
      else this.#packed.delete(id);
    });
    this.#searchable.delete(id);
    return id;
  }

  #stamp(id) {
    return this.#packed.get(id) ?? "";
  }

  #review(id) {
    if (this.#packed.has(id)) return restored(this.#packed.get(id));
    const { review, answer } = this.#documents.get(id);
    return review ?? { value: answer && unpacked(packed(answer)), status: null };
  }

  /** A requirement cannot be run here, so it is taken to fail while its fields are unchanged. */
  #verdict(id) {
    const { verdict, answer } = this.#documents.get(id);
    const { value } = this.#review(id);
    const named = (node, at) => node.parts?.find(({ key }) => stepTo("", key) === at) ?? node;
    const stands = (at) => isAlike(named(value, at), named(answer, at));
    return { ...verdict, checks: verdict.checks.filter((check) => check.at.every(stands)) };
  }

  #row(id) {
    const { row, answer } = this.#documents.get(id);
    if (!this.#packed.has(id)) return { ...row, stamp: "" };
    const { value, status } = this.#review(id);
    const isAsAnswered = row.concern !== "failed" && isAlike(value, answer);
    const marked = () => (hasProblem(value) ? "invalid" : isAsAnswered ? "confirmed" : "corrected");
    return { ...row, stamp: this.#stamp(id), state: status === "marked" ? marked() : status };
  }

  #wordsOf(id) {
    if (!this.#searchable.has(id)) {
      const { source, text, failure, notes, answer } = this.#documents.get(id);
      const nodes = [answer, this.#review(id).value].filter(Boolean);
      const values = nodes.flatMap((each) => [...walk(each, rootForm)]).map(([node]) => node.text);
      this.#searchable.set(id, folded([source, text, failure, ...notes, ...values].join("\n")));
    }
    return this.#searchable.get(id);
  }
}

const backend = new PortableBackend();

// Browsers keep about five million characters, so nodes are stored without their field names.
function packed({ type, text, parts, key, report, ...flags }) {
  const set = Object.entries(flags).filter(([, flag]) => flag);
  return [type, parts?.map(packed) ?? text, key, ...(set.length ? [Object.fromEntries(set)] : [])];
}

function unpacked([type, content, key, flags]) {
  const body = Array.isArray(content) ? { parts: content.map(unpacked) } : { text: content };
  return { ...flags, ...(type === "boolean" && !content ? UNFILLED : { type, ...body }), key };
}

/** The first release stored a hash where the status is now, and every review counted as marked. */
function restored(stored) {
  const [status, content] = JSON.parse(stored);
  const isStatus = [null, "editing", "marked", "skipped"].includes(status);
  return { value: unpacked(content), status: isStatus ? status : "marked" };
}

/** Run an action on the browser's storage. False where that is full or switched off. */
function inStorage(action) {
  try {
    action(localStorage);
    return true;
  } catch (error) {
    if (error instanceof DOMException) return false;
    throw error;
  }
}

/** `structgen correct` knows a document by its source and its text. */
const asCorrection = ({ source, text }) => ({ source, text, task: batch.task });

const scans = new Map(batch.originals.map(([id, { scan }]) => [id, scan]));

/** `eval` would take a text in place of a scan's picture, and has no use for a row with neither. */
function asLabel(doc) {
  if (scans.get(doc.id)) return { source: scans.get(doc.id) };
  return doc.text.trim() ? asCorrection(doc) : null;
}

const servesEval = (doc) => asLabel(doc)?.text !== undefined;

/** Download the checked documents, and say what is left out. `unfinished` counts those begun. */
function downloadReviews(backend, unfinished, describe = asCorrection, kind = "corrections") {
  const checked = backend.checked();
  const docs = checked.filter(describe);
  const name = `${batch.name.replace(/\.[^.]*$/, "")}-${kind}.jsonl`;
  if (docs.length) backend.download(docs, describe, name);
  say(
    docs.length ? `${counted(docs.length, "document")} in ${name}.` : "No document is checked yet.",
    unfinished > 0 && ` Left out: ${counted(unfinished, "unfinished document")}.`,
    docs.length < checked.length && " Those with no text and no picture are left out.",
    describe === asCorrection && !docs.every(servesEval) && " For eval, use the other button.",
  );
}
