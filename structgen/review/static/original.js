// The document beside its fields: its pages with a box around each value, or its text with marks.
//
// A highlight is { at, label, span, boxes, isDoubtful }, where `at` names its field. A box is
// [page, left, top, right, bottom] in shares of the page, and a word is [start, end, ...its box].

const ZOOMS = [1, 1.5, 2, 3];
const LEAST_DRAG = 4;

class OriginalPane {
  #backend;
  #onPick;
  #onSelect;
  #doc;
  #sheets = [];
  #words = null;
  #wordsAsked = null;
  #highlights = [];
  #drawn;
  #current;
  #zoom = 0;
  #prefersText = false;

  /** { span, text, boxes } or null. It outlasts the browser's own, which ends with a focus. */
  selection = null;

  /** `onPick` gets the field of a highlight that is clicked. */
  constructor(backend, onPick, onSelect) {
    this.#backend = backend;
    this.#onPick = onPick;
    this.#onSelect = onSelect;
    document.addEventListener("selectionchange", () => this.readSelection());
    byId("show-pages").addEventListener("click", () => this.#prefer(false));
    byId("show-text").addEventListener("click", () => this.#prefer(true));
    byId("zoom").addEventListener("click", () => this.zoom());
  }

  async open(doc) {
    this.#doc = doc;
    this.#drawn = this.#current = this.#words = this.#wordsAsked = null;
    this.#sheets = [];
    this.select(null);
    fill(byId("pages"));
    fill(byId("remark"));
    byId("text").scrollTop = 0;
    this.#layOut(doc.hasPages);
    if (!doc.hasPages) return;
    const failed = (error) => ({ pages: [], remark: error.message });
    const { pages, remark } = await this.#backend.original(doc).catch(failed);
    if (doc !== this.#doc) return;
    this.#sheets = pages.map((page, index) => this.#sheet(page, index + 1, pages.length));
    fill(byId("pages"), this.#sheets);
    fill(byId("remark"), remark);
    byId("pages").scrollTo(0, 0);
    this.#layOut(pages.length > 0);
    this.#drawBoxes();
    this.showPlaceOf(this.#current);
  }

  highlight(highlights) {
    const drawn = JSON.stringify(highlights);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    this.#highlights = highlights;
    this.#drawText();
    this.#drawBoxes();
  }

  showPlaceOf(at) {
    this.#current = at;
    this.#light();
    for (const pane of ["text", "pages"]) {
      byId(pane).querySelector(".current")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
  }

  zoom() {
    this.#zoom = (this.#zoom + 1) % ZOOMS.length;
    byId("pages").style.setProperty("--zoom", ZOOMS[this.#zoom]);
    fill(byId("zoom"), `Zoom ${ZOOMS[this.#zoom] * 100}%`);
    this.showPlaceOf(this.#current);
  }

  select(selection) {
    this.selection = selection;
    this.#drawBoxes();
    this.#onSelect();
  }

  readSelection() {
    const selected = getSelection();
    const range = selected.rangeCount ? selected.getRangeAt(0) : null;
    if (!range || !byId("text").contains(range.startContainer)) return;
    const before = new Range();
    before.setStart(byId("text"), 0);
    before.setEnd(range.startContainer, range.startOffset);
    const start = before.toString().length;
    const raw = this.#doc.text.slice(start, start + range.toString().length);
    const [text, end] = [raw.trim(), start + raw.trimEnd().length];
    this.select(text ? { span: [end - text.length, end], text } : null);
  }

  #prefer(text) {
    this.#prefersText = text;
    this.#layOut(true);
    this.showPlaceOf(this.#current);
  }

  #layOut(hasPages) {
    const showsPages = hasPages && !this.#prefersText;
    byId("pages").hidden = byId("zoom").hidden = !showsPages;
    byId("text").hidden = showsPages;
    byId("views").hidden = !hasPages;
    byId("show-pages").setAttribute("aria-pressed", showsPages);
    byId("show-text").setAttribute("aria-pressed", !showsPages);
  }

  #light() {
    for (const each of byId("original").querySelectorAll("mark, .box")) {
      each.classList.toggle("current", Boolean(each.owners?.includes(this.#current)));
    }
  }

  /** A click on a place that several values share reaches each in turn. */
  #pick(owners) {
    this.#onPick(owners[(owners.indexOf(this.#current) + 1) % owners.length]);
  }

  /** Spans may overlap, so the text is cut at each end of each. */
  #drawText() {
    const { text } = this.#doc;
    const placed = this.#highlights.filter(({ span }) => span);
    const ends = new Set([0, text.length, ...placed.flatMap(({ span }) => span)]);
    const cuts = [...ends].sort((one, other) => one - other);
    const pieces = cuts.slice(1).map((end, index) => {
      const start = cuts[index];
      const over = placed.filter(({ span }) => span[0] <= start && end <= span[1]);
      return over.length ? this.#mark(text.slice(start, end), over) : text.slice(start, end);
    });
    fill(byId("text"), pieces);
    this.#light();
  }

  #mark(text, highlights) {
    const click = () => getSelection().isCollapsed && this.#pick(mark.owners);
    const mark = ownedBy(element("mark", { click }, text), highlights);
    return mark;
  }

  #sheet({ address, width, height }, number, count) {
    const alt = count > 1 ? `Page ${number} of ${count}` : "The document";
    const error = () => picture.isConnected && fill(byId("remark"), `Page ${number} cannot be shown.`);
    const picture = element("img", { alt, loading: "lazy", draggable: false, error, src: address });
    const pointerdown = (event) => this.#drag(event, sheet, number);
    const sheet = element("div", { class: "sheet", pointerdown }, picture, element("div", {}));
    sheet.style.aspectRatio = `${width} / ${height}`;
    return sheet;
  }

  #drawBoxes() {
    if (!this.#sheets.length) return;
    const shared = new Map();
    for (const highlight of this.#highlights) {
      for (const box of highlight.boxes ?? this.#boxesOf(highlight.span)) {
        shared.set(`${box}`, [box, [...(shared.get(`${box}`)?.[1] ?? []), highlight]]);
      }
    }
    const drawn = this.#sheets.map(() => []);
    for (const [box, highlights] of shared.values()) {
      drawn[box[0] - 1]?.push(ownedBy(boxElement(box, "box"), highlights));
    }
    for (const box of this.selection?.boxes ?? []) {
      drawn[box[0] - 1]?.push(boxElement(box, "box selected"));
    }
    this.#sheets.forEach((sheet, index) => fill(sheet.lastChild, drawn[index]));
    this.#light();
  }

  /** Records hold their values' boxes. Any other span needs the words, which take a while. */
  #boxesOf([start, end]) {
    if (!this.#words) this.#askForWords();
    return lineBoxes((this.#words ?? []).filter(([from, to]) => from < end && start < to));
  }

  #askForWords() {
    const doc = this.#doc;
    this.#wordsAsked ??= this.#backend.words(doc).catch(() => []).then((words) => {
      if (doc !== this.#doc) return;
      this.#words = words;
      this.#drawBoxes();
      this.showPlaceOf(this.#current);
    });
    return this.#wordsAsked;
  }

  /** A drag selects the words that it covers. A click goes to a box's field, or selects a word. */
  #drag(down, sheet, page) {
    if (down.button !== 0 || down.pointerType === "touch") return;
    down.preventDefault();
    const doc = this.#doc;
    const words = this.#askForWords();
    const areaTo = (event) => areaBetween(down, event, sheet.getBoundingClientRect(), page);
    const dragging = new AbortController();
    let frame;
    const move = (event) => {
      if (!frame && Math.hypot(event.x - down.x, event.y - down.y) < LEAST_DRAG) return;
      frame?.remove();
      sheet.prepend((frame = boxElement(areaTo(event), "box selected")));
    };
    const finish = async (event) => {
      dragging.abort();
      frame?.remove();
      const under = document.elementsFromPoint(down.x, down.y).flatMap((each) => each.owners ?? []);
      if (!frame && under.length) return this.#pick(under);
      const area = areaTo(event);
      await words;
      if (doc === this.#doc) this.#selectWordsIn(area);
    };
    addEventListener("pointermove", move, { signal: dragging.signal });
    addEventListener("pointerup", finish, { signal: dragging.signal });
  }

  #selectWordsIn([page, left, top, right, bottom]) {
    const isIn = ([, , on, x0, y0, x1, y1]) =>
      on === page && x0 <= right && left <= x1 && y0 <= bottom && top <= y1;
    const words = this.#words.filter(isIn);
    if (!this.#words.length) say("No words can be selected on this page. Try it under “Text”.");
    if (!words.length) return this.select(null);
    const text = words.map(([start, end]) => this.#doc.text.slice(start, end)).join(" ");
    this.select({ span: [words[0][0], words.at(-1)[1]], text, boxes: lineBoxes(words) });
  }
}

/** Tie a mark or a box to the fields whose values stand there. */
function ownedBy(drawn, highlights) {
  drawn.owners = highlights.map(({ at }) => at);
  drawn.title = highlights.map(({ label }) => label).join(", ");
  drawn.classList.toggle("shared", highlights.length > 1);
  drawn.classList.toggle("doubtful", highlights.some(({ isDoubtful }) => isDoubtful));
  return drawn;
}

function boxElement([, left, top, right, bottom], kind) {
  const box = element("div", { class: kind });
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${share * 100}%`).join(" ");
  return box;
}

function areaBetween(one, other, sheet, page) {
  const across = [one, other].map(({ x }) => (x - sheet.left) / sheet.width);
  const down = [one, other].map(({ y }) => (y - sheet.top) / sheet.height);
  return [page, Math.min(...across), Math.min(...down), Math.max(...across), Math.max(...down)];
}

/** One box for each run of words that stand on one line. */
function lineBoxes(words) {
  const lines = [];
  for (const [, , page, left, top, right, bottom] of words) {
    const last = lines.at(-1);
    const middle = (top + bottom) / 2;
    if (last?.[0] === page && last[2] < middle && middle < last[4]) {
      const [, x0, y0, x1, y1] = lines.pop();
      const corner = [Math.min(x0, left), Math.min(y0, top)];
      lines.push([page, ...corner, Math.max(x1, right), Math.max(y1, bottom)]);
    } else {
      lines.push([page, left, top, right, bottom]);
    }
  }
  return lines;
}

/** What a selection means for a place, likeliest first: "1.234,50" may fill a number. */
function meaningsOf(doc, { span, text }, form, type) {
  const written = type === "number" ? doc.numbers : form.limits.format === "date" ? doc.dates : [];
  const touched = written.filter(([from, to]) => Math.min(to, span[1]) > Math.max(from, span[0]));
  if (touched.length !== 1) return [{ type, text: text.replace(/\s+/g, " "), span }];
  const [from, to, ...readings] = touched[0];
  return readings.map((reading) => ({ type, text: reading, span: [from, to] }));
}
