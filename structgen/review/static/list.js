// The list of documents, those in most need of a look first. Only the rows in view are drawn.

const ROW_HEIGHT = 54;
const SPARE_ROWS = 8;

const CHECKED = ["confirmed", "corrected"];
const STATE_NAMES = {
  editing: "in progress",
  invalid: "needs fixing",
  confirmed: "checked",
  corrected: "corrected",
  skipped: "skipped",
};

const isDone = (row) => CHECKED.includes(row.state) || row.state === "skipped";
const stateBadge = ({ state }) =>
  state && element("span", { class: `badge ${state}` }, STATE_NAMES[state]);

const FILTERS = {
  All: () => true,
  "To do": (row) => !isDone(row),
  "In doubt": (row) => Boolean(row.concern),
  Failed: (row) => row.concern === "failed",
  "In progress": (row) => row.state === "editing",
  "Needs fixing": (row) => row.state === "invalid",
  Checked: (row) => CHECKED.includes(row.state),
  Skipped: (row) => row.state === "skipped",
};

class DocumentList {
  #rows = new Map();
  #shown = [];
  #buttons = new Map();
  #filter = "All";
  #found = null;
  #searches = 0;
  #currentId;
  #backend;
  #onOpen;

  /** `onOpen` gets a row, or undefined when none matches. */
  constructor(backend, onOpen) {
    this.#backend = backend;
    this.#onOpen = onOpen;
    for (const name of Object.keys(FILTERS)) {
      this.#buttons.set(name, element("button", { click: () => this.#choose(name) }));
    }
    fill(byId("filters"), [...this.#buttons.values()]);
    byId("search").addEventListener("input", () => this.#search());
    byId("list").addEventListener("scroll", () => this.#drawRows());
    byId("list").addEventListener("keydown", (event) => this.#onKey(event));
    // Rows are drawn anew at any moment, so one may not last from a press to its release.
    byId("rows").addEventListener("pointerdown", ({ target, button }) => {
      const id = target.closest("[role=option]")?.dataset.id;
      if (id && button === 0) this.open(id);
    });
    addEventListener("resize", () => this.#drawRows());
  }

  get size() {
    return this.#rows.size;
  }

  get current() {
    return this.#rows.get(this.#currentId);
  }

  count(filter) {
    return [...this.#rows.values()].filter(FILTERS[filter]).length;
  }

  /** Go to the filter, search and document that the page's address names, as after a reload. */
  async resume() {
    const place = new URLSearchParams(location.hash.slice(1));
    if (Object.hasOwn(FILTERS, place.get("show"))) this.#filter = place.get("show");
    this.#currentId = place.get("document");
    byId("search").value = place.get("search") ?? "";
    await this.#search({ keepsCurrent: true });
  }

  /** Take in new and changed rows. One that no longer fits the filter stays until the next. */
  update(rows, gone = []) {
    const isNew = rows.some((row) => !this.#rows.has(row.id));
    for (const row of rows) this.#rows.set(row.id, Object.assign(this.#rows.get(row.id) ?? {}, row));
    for (const id of gone) this.#rows.delete(id);
    if (isNew || gone.length) this.#arrange(new Set(this.#shown));
    this.#draw();
  }

  /** Open a document, if need be by adding it to those that are shown. */
  open(id) {
    this.#currentId = id;
    if (this.current && !this.#shown.includes(this.current)) {
      this.#arrange(new Set([...this.#shown, this.current]));
    }
    return this.#reveal();
  }

  /** Open the document that is some steps away. False if there is none further that way. */
  move(steps) {
    const from = this.#shown.indexOf(this.current);
    const to = Math.max(0, Math.min(from + steps, this.#shown.length - 1));
    if (to === from || !this.#shown.length) return false;
    this.open(this.#shown[to].id);
    return true;
  }

  /** Open the next document that is still to do, going round. False if there is no other. */
  moveToUndone() {
    const at = this.#shown.indexOf(this.current);
    const next = [...this.#shown.slice(at + 1), ...this.#shown.slice(0, at)].find(FILTERS["To do"]);
    if (next) this.open(next.id);
    return Boolean(next);
  }

  #choose(filter) {
    this.#filter = filter;
    this.#refilter();
  }

  async #search(options) {
    const terms = folded(byId("search").value).split(/\s+/).filter(Boolean);
    const number = ++this.#searches;
    const found = terms.length ? await this.#backend.search(terms).catch(() => this.#found) : null;
    if (number !== this.#searches) return;
    this.#found = found;
    await this.#refilter(options);
  }

  /** The open document stays open if it fits. While nothing does, it is remembered. */
  #refilter({ keepsCurrent = false } = {}) {
    this.#arrange(new Set(keepsCurrent ? [this.current] : []));
    if (this.#shown.length && !this.#shown.includes(this.current)) {
      this.#currentId = (this.#shown.find(FILTERS["To do"]) ?? this.#shown[0]).id;
    }
    return this.#reveal();
  }

  #arrange(kept) {
    const fits = (row) => FILTERS[this.#filter](row) && (this.#found?.has(row.id) ?? true);
    this.#shown = [...this.#rows.values()].filter((row) => kept.has(row) || fits(row));
    this.#shown.sort((one, other) => one.rank - other.rank);
    byId("rows").style.height = `${this.#shown.length * ROW_HEIGHT}px`;
  }

  #reveal() {
    const list = byId("list");
    const index = this.#shown.indexOf(this.current);
    const top = index * ROW_HEIGHT;
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    list.setAttribute("aria-activedescendant", `document-${index}`);
    const place = { show: this.#filter, search: byId("search").value, document: this.#currentId };
    history.replaceState(null, "", `#${new URLSearchParams(place)}`);
    this.#draw();
    return this.#onOpen(this.#shown[index]);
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

  #draw() {
    for (const [name, control] of this.#buttons) {
      const count = this.count(name);
      const text = `${name} ${figure(count)}`;
      control.setAttribute("aria-pressed", name === this.#filter);
      control.hidden = count === 0 && name !== "All" && name !== this.#filter;
      if (control.textContent !== text) fill(control, text);
    }
    this.#drawRows();
  }

  #drawRows() {
    const { scrollTop, clientHeight } = byId("list");
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
    fill(byId("rows"), this.#shown.slice(first, end).map((row, i) => this.#drawn(row, first + i)));
  }

  #drawn(row, index) {
    const summary = !isDone(row) && element("span", { class: `summary ${row.concern}` }, row.summary);
    const drawn = element(
      "div",
      {
        id: `document-${index}`,
        role: "option",
        "data-id": row.id,
        "aria-selected": row.id === this.#currentId,
        "aria-posinset": index + 1,
        "aria-setsize": this.#shown.length,
      },
      element("span", { class: "name", title: row.source }, row.source),
      element("span", { class: "facts" }, stateBadge(row), summary),
    );
    Object.assign(drawn.style, { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
    return drawn;
  }
}
