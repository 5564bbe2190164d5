// Values as nodes, and the forms that say what each place takes (forms.py describes both).
// A number is only ever its spelling.
//
// A part never moves while it is edited: a removed one stays, marked `removed`, and a new item is
// appended with a random `added`. So a position names the same thing in every version of a value.
// A top-level field is `edited` once a person has changed it, and `checked` once they vouch for it.

const JSON_TYPES = ["string", "number", "boolean", "array", "object"];
const NULL = { type: "null", text: "null" };
const UNFILLED = { type: "unfilled", text: "" };
const DEEPEST_BLANK = 12;

const forms = batch.forms.all.map((form) => ({ ...form, keys: new Map(form.keys) }));
const rootForm = forms[batch.forms.root];

/** The form of the part at `step`, which is a key or an index. */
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
  if (form.onlyChoices || !["array", "object"].includes(type)) return { ...UNFILLED };
  return completed({ type, parts: [] }, form, depth);
}

/** Give each object in a node the required fields that it lacks, as blanks. */
function completed(node, form, depth = 0) {
  for (const [index, part] of (node.parts ?? []).entries()) {
    completed(part, innerForm(form, part.key ?? index), depth + 1);
  }
  if (node.type !== "object") return node;
  const isLacking = (key) => form.required.includes(key) && !partOf(node, key);
  for (const key of [...form.keys.keys()].filter(isLacking)) {
    node.parts.push({ key, ...blank(innerForm(form, key), depth + 1) });
  }
  return node;
}

/** A node's parts as they are shown. A field that was filled in later still has its usual place. */
function inSchemaOrder({ type, parts }, form) {
  if (type !== "object") return parts;
  const declared = [...form.keys.keys()];
  const rank = ({ key }) => (form.keys.has(key) ? declared.indexOf(key) : declared.length);
  return [...parts].sort((one, other) => rank(one) - rank(other));
}

/** Give a node another value. It keeps its key and its flags. */
function assign(node, { type, text, parts, span }) {
  Object.assign(node, { type, text, parts: structuredClone(parts), span, rival: undefined });
}

const nameOf = (part, index) => part.key ?? part.added ?? index;
const partOf = (node, name) => node?.parts?.find((part, index) => nameOf(part, index) === name);
const liveParts = (node) => node.parts.filter((part) => !part.removed);

/** The units that corrections are stored by: an object's fields, or else the whole answer. */
const fieldsOf = (value) => (value.type === "object" ? value.parts : [value]);

/** Each node that has not been removed, with its form. */
function* walk(node, form) {
  yield [node, form];
  for (const [index, part] of (node.parts ? liveParts(node) : []).entries()) {
    yield* walk(part, innerForm(form, part.key ?? index));
  }
}

/** The node as JSON, on one line. */
function spelled(node) {
  if (node.type === "string") return quoted(node.text);
  if (!node.parts) return node.text;
  if (node.type === "array") return `[${liveParts(node).map(spelled).join(", ")}]`;
  return `{${liveParts(node).map((part) => `${quoted(part.key)}: ${spelled(part)}`).join(", ")}}`;
}

// Some readers of JSONL take U+0085, U+2028 and U+2029 for the end of a line.
function quoted(text) {
  const unsafe = /[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
  return JSON.stringify(text).replace(unsafe, (character) => `\\u${hex(character)}`);
}

/** The node as a person would say it. */
function plain(node) {
  if (node.type === "boolean") return node.text === "true" ? "yes" : "no";
  if (node.type === "null") return "empty";
  return node.parts ? liveParts(node).map(plain).join(", ") : node.text;
}

const isAlike = (one, other) =>
  Boolean(one && other) && spelled(one) === spelled(other) && !one.removed === !other.removed;

/**
 * Merge two reviews that both began as `base`, keeping the changes of each.
 *
 * It serves a second tab's edits, and undoing one step among later ones. A document stays marked
 * only if the merged value is the very one that was marked.
 */
function mergedReview(base, mine, theirs) {
  const value = merged(base.value, mine.value, theirs.value);
  const { status, value: seen } = mine.status === base.status ? theirs : mine;
  const hasOtherChanges = !isAlike(value, seen) && status !== "skipped";
  return { value, status: hasOtherChanges ? "editing" : status };
}

function merged(base, mine, theirs) {
  const node = { ...mergedContent(base, mine, theirs) };
  const newer = (flag) => (!mine[flag] === !base?.[flag] ? theirs : mine)[flag];
  const sides = [mine, theirs];
  node.removed = newer("removed");
  node.checked = newer("checked") && sides.some((side) => side.checked && isAlike(node, side));
  node.edited = newer("edited") || sides.some((side) => side.edited && !isAlike(side, base));
  return node;
}

/** Where both changed one value, mine stands, and theirs is kept beside it as its `rival`. */
function mergedContent(base, mine, theirs) {
  if (mine.parts && mine.type === theirs.type) {
    return { ...mine, parts: mergedParts(base, mine, theirs) };
  }
  const [was, ours, other] = [base, mine, theirs].map((node) => node && spelled(node));
  if (ours === was) return theirs;
  const isClash = other !== was && other !== ours;
  const { type, text, parts } = theirs;
  return isClash ? { ...mine, rival: { type, text, parts } } : mine;
}

/** A part that only one side has is new, or else the other side has undone its addition. */
function mergedParts(base, mine, theirs) {
  const names = new Set([theirs, mine].flatMap((node) => node.parts.map(nameOf)));
  return [...names].flatMap((name) => {
    const [was, ours, other] = [base, mine, theirs].map((node) => partOf(node, name));
    if (ours && other) return [merged(was, ours, other)];
    return isAlike(ours ?? other, was) ? [] : [ours ?? other];
  });
}
