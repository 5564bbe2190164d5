// The controls that edit one place in a value. A place is { node, form, at, label }.
//
// A control changes its node through `edits`: `set` leaves the rows as they are, `replace` and
// `add` draw them anew.

const BOOLEANS = ["true", "false"].map((text) => ({ type: "boolean", text }));
const DECIMAL_COMMA = /^(-?\d+),(\d\d?)$/;

const isEmpty = (node) => node.type === "null" || node.type === "unfilled";

/** The type that a place is edited as. For an empty one, it is the type that typing would give. */
function entryType({ node, form }) {
  return isEmpty(node) ? (typesOf(form)[0] ?? "null") : node.type;
}

function isTypedIn(place) {
  return !place.form.onlyChoices && ["string", "number"].includes(entryType(place));
}

function controlsFor(place, edits) {
  const { form } = place;
  if (form.onlyChoices) return choiceControl(place, form.choices, edits);
  const types = typesOf(form);
  const needsType = types.length > 1 || !types.includes(entryType(place));
  return [valueControl(place, edits), needsType && typeControl(place, edits)];
}

function valueControl(place, edits) {
  const { node, form, label } = place;
  const type = entryType(place);
  if (isTypedIn(place)) return textControl(place, type, edits);
  if (type === "boolean") return choiceControl(place, BOOLEANS, edits);
  if (node.parts) return null;
  const fillIn = () => edits.replace(place, blankOfType(form, type));
  const filler = type !== "null" && button("+ Fill in", `Fill in ${label}`, fillIn);
  return element("span", { class: "adders" }, element("i", {}, "empty"), filler);
}

function textControl(place, type, edits) {
  const { node, form, label } = place;
  const isNumber = type === "number";
  const control = element(isNumber ? "input" : "textarea", {
    "aria-label": label,
    rows: isNumber ? null : 1,
    inputmode: isNumber ? "decimal" : null,
    dir: "auto",
    autocomplete: "off",
    placeholder: takesNull(form) ? "empty" : null,
    input() {
      const text = isNumber ? control.value.trim().replace(DECIMAL_COMMA, "$1.$2") : control.value;
      const nothing = takesNull(form) ? NULL : isNumber ? UNFILLED : { type, text };
      edits.set(place, text ? { type, text } : nothing);
    },
    change() {
      if (node.type === "number") control.value = node.text;
    },
  });
  control.value = isEmpty(node) ? "" : node.text;
  return control;
}

function choiceControl(place, choices, edits) {
  const { node, form, label } = place;
  const offered = choices.filter((choice) => choice.type !== "null");
  if (takesNull(form)) offered.push(NULL);
  if (!offered.some((choice) => isSame(choice, node))) offered.unshift(structuredClone(node));
  const change = () => edits.set(place, offered[control.selectedIndex]);
  const options = offered.map((choice) => element("option", {}, plain(choice)));
  const control = element("select", { class: "choice", "aria-label": label, change }, options);
  control.selectedIndex = offered.findIndex((choice) => isSame(choice, node));
  return control;
}

function typeControl(place, edits) {
  const { node, form, label } = place;
  const types = [...new Set([entryType(place), ...typesOf(form)])];
  const change = ({ target: { value: type } }) => {
    const keepsText = isTypedIn(place) && !isEmpty(node) && /string|number/.test(type);
    edits.replace(place, keepsText ? { type, text: node.text } : blankOfType(form, type));
  };
  const options = types.map((value) => element("option", { value }, TYPE_NAMES[value] ?? "empty"));
  return element("select", { "aria-label": `Kind of ${label}`, change }, options);
}

/** The buttons that add a line to a list, or a field that an object lacks. */
function addersFor(place, edits) {
  const { node, form, label } = place;
  const add = (key) => edits.add(place, { key, ...blank(innerForm(form, key)) });
  if (node.type === "array") {
    const item = () => blank(innerForm(form, liveParts(node).length));
    const added = () => Math.random().toString(36).slice(2);
    const addLine = () => edits.add(place, { added: added(), ...item() });
    return [button("+ Add a line", `Add a line to ${label}`, addLine)];
  }
  const addNamed = () => {
    const key = prompt("The new field's name:");
    if (key && !partOf(node, key)) add(key);
    else if (key) say(`There is a field ${key} already.`);
  };
  const absent = [...form.keys.keys()].filter((key) => !partOf(node, key));
  const adder = (key) => {
    const name = titleOf(key, innerForm(form, key));
    return button(`+ ${name}`, `Add ${name} to ${label}`, () => add(key));
  };
  const other = form.takesOtherKeys ? [button("+ Field", `Add a field to ${label}`, addNamed)] : [];
  return [...absent.map(adder), ...other];
}

/** A field's name for people: `invoice_number` and `invoiceNumber` are "Invoice number". */
function titleOf(key, form) {
  const parted = key.replace(/(?<=\p{Ll})\p{Lu}(?=\p{Ll})/gu, (first) => ` ${first.toLowerCase()}`);
  const words = parted.replace(/(?<=[^_])_(?=[^_])/g, " ");
  return form.title || words.replace(/^\p{Ll}/u, (first) => first.toUpperCase());
}
