// One document's answer as rows to read and to edit, each with its doubts, tied to the original.

const MOST_COLUMNS = 6;

const stepTo = (at, step) => `${at}/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`;

class Fields {
  #places = new Map();
  #reviews;
  #original;
  #onEdit;
  #doc;
  #current;
  #run;
  #isRedrawing = false;

  #edits = {
    set: (place, value) => {
      this.#change(place, () => assign(place.node, value), this.#run);
      this.annotate();
    },
    replace: (place, value) => {
      this.#change(place, () => assign(place.node, value));
      this.redraw();
      this.edit(place.at);
    },
    add: (place, part) => {
      const at = stepTo(place.at, part.key ?? place.node.parts.length);
      const isField = place.at === "" && part.key != null;
      this.#change(place, () => place.node.parts.push(Object.assign(part, { edited: isField })));
      this.redraw();
      this.edit(at);
    },
  };

  constructor(backend, reviews, onEdit) {
    this.#reviews = reviews;
    this.#onEdit = onEdit;
    this.#original = new OriginalPane(backend, (at) => this.edit(at), () => this.#offerSelection());
    byId("take").addEventListener("click", oncePerClick(() => this.take()));
  }

  /** Show a document with its first doubt as the current field, which takes the focus if asked. */
  open(doc, takesFocus) {
    this.#doc = doc;
    this.#current = null;
    this.#original.open(doc);
    this.#draw();
    byId("answer").scrollTop = 0;
    const first = this.#reachable().find((place) => place.isInDoubt);
    if (first) this.#makeCurrent(first.at);
    first?.row.scrollIntoView({ block: "nearest" });
    if (takesFocus) (first?.row ?? byId("answer")).focus();
  }

  /** Draw the rows anew, and leave the focus, the caret and the scrolling as they were. */
  redraw() {
    const { scrollTop } = byId("answer");
    const focused = document.activeElement;
    const focusable = (row) => [row, ...row.querySelectorAll("button, input, select, textarea")];
    const before = this.#places.get(this.#current)?.row;
    const index = before ? focusable(before).indexOf(focused) : -1;
    this.#isRedrawing = true;
    this.#draw();
    const row = this.#places.get(this.#current)?.row;
    if (index >= 0) {
      const again = row ? (focusable(row)[index] ?? row) : byId("answer");
      again.focus({ preventScroll: true });
      again.setSelectionRange?.(focused.selectionStart, focused.selectionEnd);
    }
    this.#isRedrawing = false;
    byId("answer").scrollTop = scrollTop;
  }

  move(steps) {
    const places = this.#reachable();
    const from = places.findIndex(({ at }) => at === this.#current);
    places.at(from < 0 ? Math.min(steps, 0) : (from + steps) % places.length)?.row.focus();
  }

  moveToDoubt() {
    const places = this.#reachable();
    const after = places.findIndex(({ at }) => at === this.#current) + 1;
    const found = [...places.slice(after), ...places.slice(0, after)].find((each) => each.isInDoubt);
    if (found) found.row.focus();
    else say("No value here is in doubt.");
  }

  moveToProblem() {
    const found = this.#reachable().find((place) => place.problem);
    if (found) this.edit(found.at);
  }

  /** Focus a field's row, or its nearest holder's if the field is gone. */
  moveTo(at) {
    const place = this.#places.get(at);
    if (place?.row.offsetParent) place.row.focus();
    else if (at) this.moveTo(at.slice(0, at.lastIndexOf("/")));
  }

  /** Put the caret in a field, or in the first one within it, so that typing goes there. */
  edit(at = this.#current ?? "") {
    const place = this.#places.get(at);
    const control = place?.box.querySelector("textarea, input, select");
    (control ?? place?.row)?.focus();
    control?.select?.();
  }

  /** Put the field that is being edited back as it was when it took the focus. */
  cancelEdit() {
    if (this.#reviews.cancel(this.#run)) this.redraw();
    this.#onEdit();
  }

  empty(place = this.#places.get(this.#current)) {
    if (!place || place.isStruck) return say("Choose a field first.");
    if (!takesNull(place.form)) return say(`${place.label} cannot be left empty.`);
    this.#change(place, () => assign(place.node, NULL));
    this.redraw();
    this.moveTo(place.at);
  }

  /** Fill the current field from what is selected in the original. */
  take() {
    const place = this.#places.get(this.#current);
    this.#original.readSelection();
    const { selection } = this.#original;
    if (!selection || !this.#takesText(place)) {
      return say("Choose a field that holds text or a number, and select its value in the document.");
    }
    const [meaning, ...others] = meaningsOf(this.#doc, selection, place.form, entryType(place));
    getSelection().removeAllRanges();
    this.#original.select(null);
    this.#change(place, () => assign(place.node, meaning));
    this.redraw();
    this.moveTo(place.at);
    if (others.length) say(`That may also mean ${others.map(plain).join(" or ")}.`);
  }

  zoom() {
    this.#original.zoom();
  }

  /** Say what is known of each value. What the model reported is shown only while it stands. */
  annotate() {
    const highlights = [];
    for (const place of this.#places.values()) {
      const { node, at, label, row, findings, answered } = place;
      const stands = answered && spelled(answered) === spelled(node);
      const report = (stands && answered.report) || {};
      const span = node.span ?? report.span;
      place.problem = this.#problemAt(place);
      const doubts = place.isStruck ? [] : this.#doubtsAt(place, report);
      const isChanged = !stands && !node.parts && (Boolean(answered) || !isEmpty(node));
      place.isInDoubt = Boolean(place.problem) || doubts.length > 0;
      row.classList.toggle("changed", isChanged);
      row.classList.toggle("doubtful", doubts.length > 0);
      place.entry.firstChild?.setAttribute("aria-invalid", Boolean(place.problem));
      const said = [
        place.problem && finding("failed", place.problem),
        doubts.map((doubt) => finding("doubtful", doubt)),
        node.rival && this.#rivalOf(place),
        isChanged && answered && finding("was", `The model had: ${plain(answered)}`),
        UNSEEN.test(node.text ?? "") && finding("was", node.text),
      ].flat().filter(Boolean);
      fill(findings, place.isCell && said.length > 0 && element("b", {}, `${place.name}: `), said);
      if (span && !place.isStruck) {
        const boxes = node.span ? null : report.boxes;
        highlights.push({ at, label, span, boxes, isDoubtful: place.isInDoubt });
      }
    }
    this.#original.highlight(highlights);
  }

  #problemAt({ node, form, at, isStruck }) {
    if (isStruck) return null;
    const isJudged = this.#reviews.isSaved(this.#doc);
    return problemWith(node, form) ?? (isJudged ? this.#doc.verdict.problems[at] : null);
  }

  #doubtsAt({ node, at, field }, report) {
    const { verdict, review, newFields } = this.#doc;
    const failed = verdict.checks.filter((check) => check.at.includes(at)).map(({ says }) => says);
    if (review.status === "marked" || field?.checked) return failed;
    const isNew = node === field && newFields.includes(at);
    return [...failed, ...(isNew ? [batch.words.unchecked] : []), ...(report.doubts ?? [])];
  }

  #rivalOf(place) {
    const { rival } = place.node;
    const use = button("Use that", null, () => this.#edits.replace(place, rival));
    return finding("doubtful", `Meanwhile this was changed elsewhere to: ${plain(rival)} `, use);
  }

  #change(place, change, run) {
    const edit = (review) => {
      change();
      if (place.field) Object.assign(place.field, { edited: true, checked: false });
      review.status = "editing";
    };
    this.#reviews.change(this.#doc, place.at, edit, run);
    this.#onEdit();
  }

  #reachable() {
    return [...this.#places.values()].filter(({ row, isStruck }) => row.offsetParent && !isStruck);
  }

  #takesText(place) {
    return Boolean(place) && isTypedIn(place) && !place.isStruck;
  }

  #draw() {
    const { review: { value: node }, answer: answered } = this.#doc;
    const field = node.type === "object" ? null : node;
    const root = { node, answered, field, form: rootForm, at: "", name: "Answer", label: "Answer" };
    this.#places.clear();
    fill(byId("fields"), this.#box({ ...root, depth: 0 }));
    this.#places.get(this.#current)?.row.classList.add("current");
    this.annotate();
    this.#offerSelection();
  }

  /** A place's row, and for a list or an object all that is within it. */
  #box(place) {
    const { node, form, label, at, isStruck } = place;
    const row = (place.box = this.#row(place));
    if (!node.parts || form.onlyChoices) return row;
    const parts = this.#partsOf(place);
    const boxes = parts.map((part) => this.#box(part));
    const adders = isStruck ? [] : addersFor(place, this.#edits);
    place.box = element(
      "div",
      { class: `group ${isLine(place) ? "line" : ""}`, role: "group", "aria-label": label },
      row,
      element("div", { class: "parts" }, boxes),
      isLine(place) && parts.map((part) => part.findings),
      adders.length > 0 && element("div", { class: "adders" }, adders),
    );
    place.box.classList.toggle("struck", Boolean(node.removed));
    row.classList.toggle("bare", at === "" && !place.entry.firstChild);
    return place.box;
  }

  #partsOf(holder) {
    let live = 0;
    return inSchemaOrder(holder.node, holder.form).map((node, index) => {
      const form = innerForm(holder.form, node.key ?? live);
      live += node.removed ? 0 : 1;
      const name = node.key == null ? `${index + 1}` : titleOf(node.key, form);
      const isOwn = holder.depth === 0 && node.key != null;
      return {
        node,
        form,
        name,
        label: isOwn ? name : `${holder.depth ? holder.label : "Line"} ${name}`,
        at: stepTo(holder.at, node.key ?? index),
        depth: holder.depth + 1,
        field: holder.field ?? node,
        answered: node.added ? null : partOf(holder.answered, node.key ?? index),
        isCell: isLine(holder),
        isStruck: holder.isStruck || node.removed,
        isRemovable: !holder.isStruck && !holder.form.required.includes(node.key),
      };
    });
  }

  #row(place) {
    const { node, form, at, name, label, isStruck, isCell } = place;
    const id = `findings-${this.#places.size}`;
    const struck = () => !node.parts && element("s", { class: node.type }, plain(node));
    const shown = isStruck ? struck() : controlsFor(place, this.#edits);
    place.entry = element("span", { class: "entry" }, shown);
    place.findings = element("div", { class: "findings", id });
    place.entry.firstChild?.setAttribute("aria-describedby", id);
    const description = !isCell && form.description && element("small", {}, form.description);
    place.row = element(
      "div",
      {
        class: "row",
        tabindex: -1,
        role: "group",
        "aria-label": `Field ${label}`,
        "aria-describedby": id,
        focusin: () => this.#onFocus(at),
      },
      element("span", { class: "key", title: form.description || null }, name, description),
      [place.entry, element("span", { class: "tools" }, this.#tool(place)), place.findings],
    );
    place.row.style.setProperty("--depth", Math.max(0, place.depth - 1));
    this.#places.set(at, place);
    return place.row;
  }

  /** The button that removes a part stays where it is, with the focus, and then restores it. */
  #tool(place) {
    const { node, form, label, at } = place;
    const toggle = () => {
      this.#change(place, () => (node.removed = !node.removed));
      this.redraw();
      this.#places.get(at).row.querySelector(".tools button").focus({ preventScroll: true });
    };
    if (place.isRemovable && node.removed) return button("↩", `Restore ${label}`, toggle);
    if (place.isRemovable) return button("×", `Remove ${label}`, toggle);
    const canEmpty = node.parts && takesNull(form) && !place.isStruck;
    return canEmpty && button("×", `Empty ${label}`, () => this.empty(place));
  }

  #onFocus(at) {
    if (this.#isRedrawing) return;
    this.#run = Symbol("The keystrokes while one control has the focus");
    this.#makeCurrent(at);
  }

  #makeCurrent(at) {
    this.#places.get(this.#current)?.row.classList.remove("current");
    this.#places.get(at).row.classList.add("current");
    this.#current = at;
    this.#original.showPlaceOf(at);
    this.#offerSelection();
  }

  #offerSelection() {
    const place = this.#places.get(this.#current);
    const { selection } = this.#original;
    byId("take").hidden = !selection;
    byId("take").disabled = !this.#takesText(place);
    const use = this.#takesText(place) ? `Use for ${place.label}` : "Choose a field for";
    if (selection) fill(byId("take"), `${use}: ${selection.text}`);
  }
}

const finding = (tone, ...words) => element("span", { class: tone }, words);

/** Whether a place is a list's item of a few plain values, which are then drawn side by side. */
function isLine({ node, depth }) {
  const isItem = depth > 0 && node.key == null && node.type === "object";
  return isItem && node.parts.length <= MOST_COLUMNS && node.parts.every((part) => !part.parts);
}
