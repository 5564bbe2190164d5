// Says what is wrong with a value while it is typed. The server, or `structgen correct` for a
// portable page, checks the whole constraint.

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

const TYPE_NAMES = {
  string: "text",
  number: "a number",
  boolean: "yes or no",
  array: "a list",
  object: "a group of fields",
};

const PATTERN_HINTS = new Map(batch.forms.hints);

const length = (node) => (node.parts ? liveParts(node) : [...node.text]).length;

// By type and keyword, a function that returns its complaint if a node breaks the limit.
const LIMITS = {
  string: {
    minLength: (node, n) => length(node) < n && `Write at least ${counted(n, "character")}.`,
    maxLength: (node, n) => length(node) > n && `Write at most ${counted(n, "character")}.`,
    pattern: (node, pattern) => failsPattern(node.text, pattern) && PATTERN_HINTS.get(pattern),
    format: (node, name) =>
      name === "date" && !isDate(node.text) && "Write a date as year-month-day, like 2026-03-31.",
  },
  number: {
    minimum: (node, limit) => Number(node.text) < limit && `This must be at least ${limit}.`,
    maximum: (node, limit) => Number(node.text) > limit && `This must be at most ${limit}.`,
    exclusiveMinimum: (node, limit) => Number(node.text) <= limit && `This must be over ${limit}.`,
    exclusiveMaximum: (node, limit) => Number(node.text) >= limit && `This must be under ${limit}.`,
  },
  array: {
    minItems: (node, n) => length(node) < n && `This needs at least ${counted(n, "line")}.`,
    maxItems: (node, n) => length(node) > n && `This takes at most ${counted(n, "line")}.`,
  },
};

/** A sentence that says why a place cannot take a node, or null if it seems to. */
function problemWith(node, form) {
  if (node.type === "unfilled") return "Fill this in.";
  if (node.type === "null") return takesNull(form) ? null : "Fill this in.";
  if (node.type === "number" && !JSON_NUMBER.test(node.text)) return "Write a number, like 1234.50.";
  if (!typesOf(form).includes(node.type)) {
    return `This must be ${typesOf(form).map((type) => TYPE_NAMES[type]).join(" or ") || "empty"}.`;
  }
  if (form.onlyChoices && !form.choices.some((choice) => isSame(choice, node))) {
    return "Choose one from the list.";
  }
  const isWhole = form.types.includes("integer") && !form.types.includes("number");
  if (node.type === "number" && isWhole && Number(node.text) % 1) return "Write a whole number.";
  for (const [keyword, complaint] of Object.entries(LIMITS[node.type] ?? {})) {
    const said = keyword in form.limits && complaint(node, form.limits[keyword]);
    if (said) return said;
  }
  return null;
}

const hasProblem = (value) => [...walk(value, rootForm)].some((place) => problemWith(...place));

function isSame(one, other) {
  const areNumbers = one.type === "number" && other.type === "number";
  return areNumbers ? Number(one.text) === Number(other.text) : spelled(one) === spelled(other);
}

function isDate(text) {
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);
}

function failsPattern(text, pattern) {
  try {
    return !new RegExp(pattern, "u").test(text);
  } catch {
    return false; // It has Python's syntax, which structgen takes and a browser does not.
  }
}
