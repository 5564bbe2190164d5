// One document's answer as rows to read and to edit, tied to the marks in its text.

const MOST_RIVALS = 5;

class Fields {
  #text = new TextPane((node) => this.#focus(node), () => this.#offerSelection());
  #places = new Map();
  #origins = [];
  #doc;
  #current;
  #onEdit;
  value;

  #edits = {
    typed: () => {
      this.#annotate();
      this.#onEdit(this.value);
    },
    reshaped: (node) => {
      this.#draw();
      this.#onEdit(this.value);
      this.#focus(node);
    },
    replace: (node, value) => {
      assign(node, value);
      this.#edits.reshaped(node);
    },
  };

  constructor(onEdit) {
    this.#onEdit = onEdit;
  }

  /** A failed document starts from its rejected answer, if that is of any use, or else blank. */
  open(doc, reviewed) {
    const isUsable = doc.rejected && typesOf(rootForm).includes(doc.rejected.type);
    const answer = doc.value ?? (isUsable ? doc.rejected : null);
    this.#doc = doc;
    this.#origins = [];
    this.#current = null;
    const draft = answer ? draftOf(answer, this.#origins) : blank(rootForm);
    this.value = reviewed ?? draft;
    this.#text.open(doc);
    this.#draw();
  }

  move(steps) {
    const nodes = [...this.#places.keys()].filter((node) => !this.#places.get(node).row.hidden);
    const from = nodes.indexOf(this.#current);
    const to = from < 0 ? Math.min(steps, 0) : (from + steps) % nodes.length;
    if (nodes.length) this.#focus(nodes.at(to));
  }

  /** To the next field that has something against it. */
  moveToDoubt() {
    const nodes = [...this.#places.keys()];
    const after = nodes.indexOf(this.#current) + 1;
    const inTurn = [...nodes.slice(after), ...nodes.slice(0, after)];
    const found = inTurn.find((node) => this.#places.get(node).isInDoubt);
    if (found) this.#focus(found);
    else say("No field here is in doubt.");
  }

  edit() {
    if (!this.#current) this.move(1);
    const control = this.#places.get(this.#current)?.entry.querySelector(":enabled");
    control?.focus();
    control?.select?.();
  }

  setNull(node = this.#current) {
    if (!node) say("Choose a field first.");
    else if (takesNull(this.#places.get(node).form)) this.#edits.replace(node, NULL);
    else say("The constraint does not let this field be null.");
  }

  take(node = this.#current) {
    const place = this.#places.get(node);
    this.#text.readSelection();
    const { selection } = this.#text;
    if (!place || !isTypedIn(place) || !selection) {
      say("Choose a field that holds text or a number, and select its value in the text.");
      return;
    }
    const [meaning, ...others] = meaningsOf(this.#doc, selection, place.form, entryType(place));
    say(others.length > 0 && `That may also mean ${others.map(plain).join(" or ")}.`);
    this.#edits.replace(node, meaning);
  }

  #focus(node) {
    this.#places.get(node).row.focus();
  }

  #draw() {
    this.#places.clear();
    const root = { node: this.value, form: rootForm, name: "answer", label: "answer", depth: 0 };
    fill(byId("fields"), this.#group(root));
    const { row, entry } = this.#places.get(this.value);
    row.hidden = Boolean(this.value.parts) && !entry.querySelector(":enabled");
    this.#annotate();
    this.#offerSelection();
  }

  #group(place) {
    const { node, form, label, depth } = place;
    const row = this.#row(place);
    if (!node.parts || form.onlyChoices) return row;
    const parts = node.parts.map((part, index) => {
      const name = part.key ?? `#${index + 1}`;
      return this.#group({
        node: part,
        form: innerForm(form, part.key ?? index),
        name,
        label: depth ? `${label} ${name}` : name,
        depth: depth + 1,
        holder: form.required.includes(part.key) ? null : node,
      });
    });
    const within = element("div", { class: "parts" }, parts);
    return element("div", { class: "group", role: "group", "aria-label": label }, row, within);
  }

  #row(place) {
    const { node, form, name, label, depth } = place;
    const id = `findings-${this.#places.size}`;
    const entry = element("span", { class: "entry" }, controlsFor(place, this.#edits));
    const meter = element("span", { class: "meter" });
    const findings = element("span", { class: "findings", id });
    const row = element(
      "div",
      {
        class: "row",
        tabindex: -1,
        role: "group",
        "aria-label": `Field ${label}`,
        "aria-describedby": id,
        focusin: () => this.#makeCurrent(node),
      },
      element("span", { class: "key", title: form.description || null }, name),
      [entry, meter, element("span", { class: "tools" }, this.#tools(place)), findings],
    );
    row.style.setProperty("--depth", Math.max(0, depth - 1));
    entry.firstChild.setAttribute("aria-describedby", id);
    this.#places.set(node, { ...place, row, entry, meter, findings });
    return row;
  }

  #tools(place) {
    const { node, form, label, holder } = place;
    const remove = () => {
      holder.parts.splice(holder.parts.indexOf(node), 1);
      this.#edits.reshaped(holder);
    };
    const taker = button("take", `Take the selected text for ${label}`, () => this.take(node));
    taker.className = "take";
    return [
      isTypedIn(place) && taker,
      takesNull(form) && button("null", `Set ${label} to null`, () => this.setNull(node)),
      holder && button("×", `Remove ${label}`, remove),
    ];
  }

  #offerSelection() {
    for (const taker of byId("fields").querySelectorAll(".take")) {
      taker.disabled = !this.#text.selection;
    }
  }

  #makeCurrent(node) {
    this.#places.get(this.#current)?.row.classList.remove("current");
    this.#places.get(node).row.classList.add("current");
    this.#current = node;
    this.#text.showPlaceOf(node);
  }

  /** What was reported of a value is shown only while that value stands. */
  #annotate() {
    const marks = [];
    for (const place of this.#places.values()) {
      const { node, form, row, entry, meter, findings } = place;
      const origin = this.#origins[node.origin];
      const stands = origin && spelled(origin) === spelled(node);
      const isChanged = Boolean(origin) && !stands && !(origin.parts && node.parts);
      const report = (stands && origin.report) || {};
      const problem = gapIn(node) ?? objectionTo(node, form);
      place.isInDoubt = Boolean(problem || report.ungrounded || report.low || report.overruled);
      row.classList.toggle("changed", isChanged);
      entry.firstChild.setAttribute("aria-invalid", Boolean(problem));
      fill(meter, confidenceMeter(report.confidence, report.low));
      fill(findings, findingsOf(node, report, problem), isChanged && aside(`was ${spelled(origin)}`));
      const span = node.span ?? report.span;
      if (span) marks.push({ span, owner: node, isDoubtful: place.isInDoubt });
    }
    this.#text.mark(marks);
  }
}

const aside = (text, tone) => element("span", { class: tone }, text);

function findingsOf(node, report, problem) {
  const rivals = (report.probabilities ?? []).slice(0, MOST_RIVALS);
  return [
    problem && aside(problem, "failed"),
    report.ungrounded && badge("not in the text", "ungrounded"),
    report.overruled && badge("overruled", "doubtful"),
    rivals.map(([choice, chance]) => badge(`${choice} ${chance.toFixed(2)}`, "")),
    UNSEEN.test(node.text ?? "") && aside(node.text),
  ];
}
