// Building the page. Strings reach it through `fill` alone, and never as markup.

const byId = (id) => document.getElementById(id);

// `documents` are in the batch's order, and `queue` has them in order of concern (see page.py).
const [batch, documents, ranked] = JSON.parse(byId("batch").textContent);
const queue = ranked.map(([index, exhibit]) => Object.assign(documents[index], { exhibit }));

// Controls but tab and newline, and the characters that make text read in another order.
const UNSEEN = /([\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069])/;

/** An attribute that is a function is a listener; one that is null or undefined is left out. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value != null) made.setAttribute(name, value);
  }
  return fill(made, ...children);
}

/** Children are nodes, strings, lists of them, or anything falsy for nothing. */
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity).filter(Boolean)) {
    for (const node of typeof child === "string" ? legible(child) : [child]) parent.append(node);
  }
  return parent;
}

/** Each unseen character becomes a label that is one unit long, so offsets hold. */
function legible(text) {
  return text.split(UNSEEN).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const code = `U+${hex(piece).toUpperCase()}`;
    return element("span", { class: "control", "data-code": code }, "\ufffd");
  });
}

const hex = (character) => character.charCodeAt(0).toString(16).padStart(4, "0");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const badge = (word, tone = word) => word && element("span", { class: `badge ${tone}` }, word);
const say = (...message) => fill(byId("status"), message);

function button(text, label, click) {
  return element("button", { "aria-label": label, title: label, click }, text);
}

function confidenceMeter(confidence, isLow) {
  if (confidence == null) return null;
  const title = `Confidence ${confidence}. It ranks values, and is not a calibrated chance.`;
  const tone = isLow ? "doubtful" : "";
  const meter = element("span", { class: `confidence ${tone}`, title }, confidence.toFixed(2));
  meter.style.setProperty("--share", `${confidence * 100}%`);
  return meter;
}
