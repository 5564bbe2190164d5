// The controls that edit one place: { node, form, label }.
// `edits.typed()` follows a change of text, and `edits.reshaped(node)` one that needs new rows.

const BOOLEANS = ["true", "false"].map((text) => ({ type: "boolean", text }));

/** For a null, it is the type that typing would give it. */
function entryType({ node, form }) {
  return node.type === "null" ? (typesOf(form)[0] ?? "null") : node.type;
}

function isTypedIn(place) {
  return !place.form.onlyChoices && ["string", "number"].includes(entryType(place));
}

function controlsFor(place, edits) {
  const { form } = place;
  if (form.onlyChoices) return choiceControl(place, form.choices, edits);
  const needsType = typesOf(form).length > 1 || !fits(place);
  return [valueControl(place, edits), needsType && typeControl(place, edits)];
}

const fits = (place) => typesOf(place.form).includes(entryType(place));

function valueControl(place, edits) {
  const { node, form, label } = place;
  const type = entryType(place);
  if (isTypedIn(place)) return textControl(place, type, edits);
  if (type === "boolean") return choiceControl(place, BOOLEANS, edits);
  if (node.parts) return element("span", { class: "adders" }, adders(place, edits));
  const fillIn = () => edits.replace(node, blankOfType(form, type));
  const filler = type !== "null" && button("+ fill in", `Fill in ${label}`, fillIn);
  return element("span", { class: "adders" }, element("i", {}, "null"), filler);
}

function textControl({ node, form, label }, type, edits) {
  const control = element(type === "number" ? "input" : "textarea", {
    "aria-label": label,
    rows: type === "number" ? null : 1,
    dir: "auto",
    autocomplete: "off",
    placeholder: node.type === "null" ? "null" : null,
    input() {
      const text = type === "number" ? control.value.trim() : control.value;
      const isNull = !text && takesNull(form);
      assign(node, isNull ? NULL : { type, text });
      control.placeholder = isNull ? "null" : "";
      edits.typed();
    },
  });
  control.value = node.type === "null" ? "" : node.text;
  return control;
}

function choiceControl({ node, form, label }, choices, edits) {
  const offered = choices.filter((choice) => choice.type !== "null");
  if (takesNull(form)) offered.push(NULL);
  if (!offered.some((choice) => isSame(choice, node))) offered.unshift(structuredClone(node));
  const change = () => {
    assign(node, offered[control.selectedIndex]);
    edits.typed();
  };
  const options = offered.map((choice) => element("option", {}, plain(choice)));
  const control = element("select", { class: "choice", "aria-label": label, change }, options);
  control.selectedIndex = offered.findIndex((choice) => isSame(choice, node));
  return control;
}

function typeControl(place, edits) {
  const { node, form, label } = place;
  const types = [...new Set([entryType(place), ...typesOf(form)])];
  const change = ({ target: { value: type } }) => {
    const keepsText = isTypedIn(place) && node.type !== "null" && /string|number/.test(type);
    edits.replace(node, keepsText ? { type, text: node.text } : blankOfType(form, type));
  };
  const options = types.map((type) => element("option", {}, type));
  return element("select", { "aria-label": `Type of ${label}`, change }, options);
}

function adders({ node, form, label }, edits) {
  const add = (key) => {
    const part = { key, ...blank(innerForm(form, key ?? node.parts.length)) };
    node.parts.push(part);
    edits.reshaped(part);
  };
  if (node.type === "array") return button("+ item", `Add an item to ${label}`, () => add());
  const isAbsent = (key) => !node.parts.some((part) => part.key === key);
  const addNamed = () => {
    const key = prompt("The new field's name:");
    if (key && isAbsent(key)) add(key);
    else if (key) say(`There is a field ${key} already.`);
  };
  const absent = [...form.keys.keys()].filter(isAbsent);
  return [
    absent.map((key) => button(`+ ${key}`, `Add ${key} to ${label}`, () => add(key))),
    form.takesOtherKeys && button("+ field", `Add a field to ${label}`, addNamed),
  ];
}
