// The documents in order of concern, filtered. Only the rows in view exist in the page.

const ROW_HEIGHT = 56;
const SPARE_ROWS = 8;

const folded = (text) => text.normalize("NFC").toLowerCase();

function wordsOf(doc) {
  const values = doc.value ? [...walk(doc.value, rootForm)].map(([node]) => node.text) : [];
  const remarks = [doc.error ?? [], doc.notes].flat().map((each) => `${each.kind} ${each.message}`);
  return folded([doc.source, doc.text, ...values, ...remarks].join("\n"));
}

class DocumentList {
  #shown = [];
  #words = new Map();
  #filter = "All";
  #buttons = new Map();
  #filters;
  #reviews;
  #onOpen;
  #current;

  /** `onOpen` gets a document, or undefined when none matches. */
  constructor(reviews, onOpen) {
    this.#reviews = reviews;
    this.#onOpen = onOpen;
    this.#filters = {
      All: () => true,
      Failed: (doc) => doc.concern === "failed",
      Ungrounded: (doc) => doc.concern === "ungrounded",
      Doubtful: (doc) => doc.concern === "doubtful",
      Unchecked: (doc) => !reviews.stateOf(doc),
      Checked: (doc) => ["right", "corrected"].includes(reviews.stateOf(doc)),
      Unfinished: (doc) => reviews.stateOf(doc) === "unfinished",
    };
    for (const name of Object.keys(this.#filters)) {
      this.#buttons.set(name, element("button", { click: () => this.refilter(name) }));
    }
    fill(byId("filters"), [...this.#buttons.values()]);
    byId("search").addEventListener("input", () => this.refilter());
    byId("list").addEventListener("scroll", () => this.#drawRows());
    byId("list").addEventListener("keydown", (event) => this.#onKey(event));
    addEventListener("resize", () => this.#drawRows());
  }

  /** Not done after an edit, which would take the document from under the person's hands. */
  refilter(name = this.#filter) {
    this.#filter = name;
    const terms = folded(byId("search").value).split(/\s+/).filter(Boolean);
    const isFound = (doc) => terms.every((term) => this.#wordsOf(doc).includes(term));
    this.#shown = queue.filter(this.#filters[name]).filter(isFound);
    byId("rows").style.height = `${this.#shown.length * ROW_HEIGHT}px`;
    this.#open(0);
  }

  /** False if there is no further document that way. */
  move(steps) {
    const from = this.#shown.indexOf(this.#current);
    const to = Math.max(0, Math.min(from + steps, this.#shown.length - 1));
    if (to !== from) this.#open(to);
    return to !== from;
  }

  redraw() {
    for (const [name, control] of this.#buttons) {
      const count = queue.filter(this.#filters[name]).length;
      control.setAttribute("aria-pressed", name === this.#filter);
      control.hidden = name === "Unfinished" && count === 0 && name !== this.#filter;
      fill(control, `${name} ${count.toLocaleString("en")}`);
    }
    this.#drawRows();
  }

  #open(index) {
    const list = byId("list");
    const top = index * ROW_HEIGHT;
    this.#current = this.#shown[index];
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    list.setAttribute("aria-activedescendant", `document-${index}`);
    this.#onOpen(this.#current);
  }

  #onKey(event) {
    const page = Math.floor(byId("list").clientHeight / ROW_HEIGHT);
    const steps = {
      ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity,
    }[event.key];
    if (!steps) return;
    event.preventDefault();
    this.move(steps);
  }

  #wordsOf(doc) {
    if (!this.#words.has(doc)) this.#words.set(doc, wordsOf(doc));
    return this.#words.get(doc);
  }

  #drawRows() {
    const { scrollTop, clientHeight } = byId("list");
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
    fill(byId("rows"), this.#shown.slice(first, end).map((doc, i) => this.#row(doc, first + i)));
  }

  #row(doc, index) {
    const facts = [badge(doc.concern), badge(this.#reviews.stateOf(doc))];
    const row = element(
      "div",
      {
        id: `document-${index}`,
        role: "option",
        "aria-selected": doc === this.#current,
        "aria-posinset": index + 1,
        "aria-setsize": this.#shown.length,
        click: () => this.#open(index),
      },
      element("span", { class: "name", title: doc.source }, doc.source),
      element("span", { class: "facts" }, facts, confidenceMeter(doc.confidence)),
    );
    Object.assign(row.style, { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
    return row;
  }
}
