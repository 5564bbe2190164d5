// Catches the usual slips while a value is typed. `export --corrections` is the judge.

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

const length = (node) => [...node.text].length;

// By type and keyword: whether a node breaks the limit, and the words that go before the limit.
const LIMITS = {
  string: {
    minLength: [(node, limit) => length(node) < limit, "a length of at least"],
    maxLength: [(node, limit) => length(node) > limit, "a length of at most"],
    pattern: [(node, pattern) => failsPattern(node.text, pattern), "a match of"],
    format: [(node, name) => name === "date" && !isDate(node.text), "YYYY-MM-DD, a"],
  },
  number: {
    minimum: [(node, limit) => Number(node.text) < limit, "at least"],
    maximum: [(node, limit) => Number(node.text) > limit, "at most"],
    exclusiveMinimum: [(node, limit) => Number(node.text) <= limit, "more than"],
    exclusiveMaximum: [(node, limit) => Number(node.text) >= limit, "less than"],
  },
  array: {
    minItems: [(node, limit) => node.parts.length < limit, "a length of at least"],
    maxItems: [(node, limit) => node.parts.length > limit, "a length of at most"],
  },
};

/** Why the node cannot be written as JSON yet, if it cannot. */
function gapIn(node) {
  if (node.type === "number" && !JSON_NUMBER.test(node.text)) return "Write a number, as 1234.50.";
  return node.type === "boolean" && !node.text ? "Choose a value." : null;
}

/** Why the constraint seems to refuse the node, if it does. */
function objectionTo(node, form) {
  const wanted = unmetWish(node, form);
  return wanted && `The constraint asks for ${wanted}.`;
}

function unmetWish(node, form) {
  if (!(node.type === "null" ? takesNull(form) : typesOf(form).includes(node.type))) {
    return `the type ${form.types.join(" or ")}`;
  }
  if (form.onlyChoices && !form.choices.some((choice) => isSame(choice, node))) {
    return "one of the choices";
  }
  const isWhole = form.types.includes("integer") && !form.types.includes("number");
  if (node.type === "number" && isWhole && Number(node.text) % 1) return "a whole number";
  const missing = form.required.filter((key) => !node.parts?.some((part) => part.key === key));
  if (node.type === "object" && missing.length) return missing.join(", ");
  for (const [keyword, [breaks, words]] of Object.entries(LIMITS[node.type] ?? {})) {
    const limit = form.limits[keyword];
    if (limit !== undefined && breaks(node, limit)) return `${words} ${limit}`;
  }
  return null;
}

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

const anywhere = (value, check) => [...walk(value, rootForm)].some((place) => check(...place));
