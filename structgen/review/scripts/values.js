// Values as nodes (see nodes.py), and the forms that say what a place takes (see forms.py).
// A number is only ever its spelling.

const JSON_TYPES = ["string", "number", "boolean", "array", "object"];
const NULL = { type: "null", text: "null" };
const DEEPEST_BLANK = 12;

const forms = batch.forms.all.map((form) => ({ ...form, keys: new Map(form.keys) }));
const rootForm = forms[batch.forms.root];

/** `step` is a key or an index. */
function innerForm(form, step) {
  if (typeof step === "string") return forms[form.keys.get(step) ?? form.otherKeys];
  return forms[form.items[Math.min(step, form.items.length - 1)]];
}

const takesNull = (form) => form.types.length === 0 || form.types.includes("null");

/** The types of node that a place takes, beside null. */
function typesOf(form) {
  const named = form.types.map((type) => (type === "integer" ? "number" : type));
  return JSON_TYPES.filter((type) => named.length === 0 || named.includes(type));
}

/** What a place holds before anybody has filled it in. */
function blank(form, depth = 0) {
  if (takesNull(form) || depth > DEEPEST_BLANK) return { ...NULL };
  return blankOfType(form, typesOf(form)[0], depth);
}

function blankOfType(form, type, depth = 0) {
  if (form.onlyChoices && form.choices.length === 1) return structuredClone(form.choices[0]);
  if (form.onlyChoices || type === "boolean") return { type: "boolean", text: "" };
  if (type === "array") return { type, parts: [] };
  if (type !== "object") return { type, text: "" };
  const keys = [...form.keys.keys()].filter((key) => form.required.includes(key));
  return { type, parts: keys.map((key) => ({ key, ...blank(innerForm(form, key), depth + 1) })) };
}

/** Gives a node another value. It keeps its key and its origin. */
function assign(node, { type, text, parts, span }) {
  Object.assign(node, { type, text, parts: structuredClone(parts), span });
}

/** A copy to edit. `origin` numbers the model's node that each began as, wherever it moves. */
function draftOf(node, origins = []) {
  const origin = origins.push(node) - 1;
  const { key, type, text } = node;
  return { key, type, text, origin, parts: node.parts?.map((part) => draftOf(part, origins)) };
}

/** Gives each node the origin of the one at the same place in a draft. */
function tie(node, draft) {
  node.origin = draft?.origin;
  for (const [index, part] of (node.parts ?? []).entries()) {
    tie(part, draft?.parts?.find((other, at) => (other.key ?? at) === (part.key ?? index)));
  }
}

function* walk(node, form) {
  yield [node, form];
  for (const [index, part] of (node.parts ?? []).entries()) {
    yield* walk(part, innerForm(form, part.key ?? index));
  }
}

/** The node as JSON, on one line. */
function spelled(node) {
  if (node.type === "string") return quoted(node.text);
  if (node.type === "array") return `[${node.parts.map(spelled).join(", ")}]`;
  if (node.type !== "object") return node.text;
  return `{${node.parts.map((part) => `${quoted(part.key)}: ${spelled(part)}`).join(", ")}}`;
}

// Some readers of JSONL take U+0085, U+2028 and U+2029 for the end of a line.
function quoted(text) {
  const unsafe = /[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
  return JSON.stringify(text).replace(unsafe, (character) => `\\u${hex(character)}`);
}

const plain = (node) => (node.type === "string" ? node.text : spelled(node));
