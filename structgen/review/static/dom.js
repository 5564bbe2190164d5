// Building the page. Strings reach it through `fill` alone, and never as markup.

const byId = (id) => document.getElementById(id);

// What page.py says of the batch. A portable page has its `documents` here too.
const batch = JSON.parse(byId("batch").textContent);

// Controls but tab and newline, and the characters that make text read in another order.
const UNSEEN = /([\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069])/;
const MESSAGE_MS = 8000;

/** Make an element. An attribute that is a function is a listener; a null one is left out. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value != null) made.setAttribute(name, value);
  }
  return fill(made, ...children);
}

/** Replace an element's children with nodes, strings and lists of them. Falsy ones are skipped. */
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity).filter(Boolean)) {
    for (const node of typeof child === "string" ? legible(child) : [child]) parent.append(node);
  }
  return parent;
}

/** Show each unseen character as a label that is one unit long, so that offsets hold. */
function legible(text) {
  return text.split(UNSEEN).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const code = `U+${hex(piece).toUpperCase()}`;
    return element("span", { class: "control", "data-code": code }, "\ufffd");
  });
}

const hex = (character) => character.charCodeAt(0).toString(16).padStart(4, "0");
const figure = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${figure(count)} ${noun}${count == 1 ? "" : "s"}`;
const folded = (text) => text.normalize("NFC").toLowerCase();

/** Wrap a click's listener, so that the second click of a double click does nothing. */
const oncePerClick = (action) => (event) => event.detail > 1 || action();

function button(text, label, action) {
  return element("button", { "aria-label": label, title: label, click: oncePerClick(action) }, text);
}

let messageTimer;

/** Show a message, or none. It goes with the next thing that the person does, or after a while. */
function say(...message) {
  fill(byId("status"), message);
  clearTimeout(messageTimer);
  if (message.length) messageTimer = setTimeout(say, MESSAGE_MS);
}

const warnings = new Map();

/** Show a warning across the page, until its topic is given no text. */
function warn(topic, text) {
  if ((warnings.get(topic) ?? null) === (text || null)) return;
  if (text) warnings.set(topic, text);
  else warnings.delete(topic);
  fill(byId("warnings"), [...warnings.values()].map((each) => element("p", {}, each)));
}
