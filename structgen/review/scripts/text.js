// The document's text, with the places of its values marked, and what is selected in it.

class TextPane {
  #pane = byId("text");
  #doc;
  #drawn;
  #marks = [];
  #current;
  #onPick;

  /** [start, end], or null. It outlasts the browser's own, which ends when a field is focused. */
  selection = null;

  /** `onPick` gets the owner of a mark that is clicked. */
  constructor(onPick, onSelect) {
    this.#onPick = onPick;
    document.addEventListener("selectionchange", () => {
      this.readSelection();
      onSelect();
    });
  }

  open(doc) {
    this.#doc = doc;
    this.#drawn = this.selection = this.#current = null;
    this.#pane.scrollTop = 0;
  }

  /** A place is { span, owner, isDoubtful }. Spans may overlap, so the text is cut at each end. */
  mark(places) {
    const isAsDrawn = ({ span, owner }, i) =>
      span === this.#drawn[i].span && owner === this.#drawn[i].owner;
    if (places.length === this.#drawn?.length && places.every(isAsDrawn)) return;
    this.#drawn = places;
    this.#marks = [];
    const { text } = this.#doc;
    const ends = new Set([0, text.length, ...places.flatMap(({ span }) => span)]);
    const cuts = [...ends].sort((one, other) => one - other);
    const pieces = cuts.slice(1).map((end, index) => {
      const start = cuts[index];
      const over = places.filter(({ span }) => span[0] <= start && end <= span[1]);
      return over.length ? this.#marked(text.slice(start, end), over) : text.slice(start, end);
    });
    fill(this.#pane, pieces);
    this.#light();
  }

  showPlaceOf(owner) {
    this.#current = owner;
    this.#light();
    this.#pane.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }

  readSelection() {
    const selected = getSelection();
    const range = selected.rangeCount ? selected.getRangeAt(0) : null;
    if (!range || !this.#pane.contains(range.startContainer)) return;
    const before = new Range();
    before.setStart(this.#pane, 0);
    before.setEnd(range.startContainer, range.startOffset);
    const start = before.toString().length;
    const text = this.#doc.text.slice(start, start + range.toString().length);
    const end = start + text.trimEnd().length;
    this.selection = text.trim() ? [end - text.trim().length, end] : null;
  }

  #marked(text, places) {
    const owners = places.map(({ owner }) => owner);
    const click = () => {
      const next = owners[(owners.indexOf(this.#current) + 1) % owners.length];
      if (getSelection().isCollapsed) this.#onPick(next);
    };
    const mark = element("mark", { click }, text);
    mark.classList.toggle("shared", places.length > 1);
    mark.classList.toggle("doubtful", places.some(({ isDoubtful }) => isDoubtful));
    this.#marks.push([mark, owners]);
    return mark;
  }

  #light() {
    for (const [mark, owners] of this.#marks) {
      mark.classList.toggle("current", owners.includes(this.#current));
    }
  }
}

/** What the selected text means for a place, likeliest first: "1.234,50" may fill a number. */
function meaningsOf(doc, [start, end], form, type) {
  const written = type === "number" ? doc.numbers : form.limits.format === "date" ? doc.dates : [];
  const overlap = ([from, to]) => Math.min(to, end) - Math.max(from, start);
  const touched = written.filter((each) => overlap(each) > 0);
  if (touched.length === 1) {
    const [from, to, ...readings] = touched[0];
    return readings.map((text) => ({ type, text, span: [from, to] }));
  }
  return [{ type, text: doc.text.slice(start, end).replace(/\s+/g, " "), span: [start, end] }];
}
