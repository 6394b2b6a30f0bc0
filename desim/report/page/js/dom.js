// Making elements, the signs of keys, and the tooltip.

const INK = "#1f2933";
const GREY = "#66727f";
const FAINT = "#e4e8ec";
const ALERT = "#b3261e";
const BLUE = "#0072b2";
const SKY = "#56b4e9";
const GREEN = "#009e73";
const RED = "#d55e00";
const GOLD = "#e69f00";
const HATCH = "repeating-linear-gradient(135deg, #aab3bc 0 1px, white 1px 4px)";

const $ = (id) => document.getElementById(id);
const isPrinting = () => document.body.classList.contains("printing");

/** Strings among the children become text nodes, so a name is never read as markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** Replace an element's children. Those that are false are left out. */
function fill(parent, children) {
  parent.replaceChildren(...children.filter(Boolean));
}

function sign(className, style, ...text) {
  const made = element("span", { className }, ...text);
  Object.assign(made.style, style);
  return made;
}

/** Entries of a key: words after a patch of colour, a piece of line, or a symbol. */
const patchKey = (background, words) => element("span", {}, sign("swatch", { background }), words);
const lineKey = (borderTop, words) => element("span", {}, sign("stroke", { borderTop }), words);
const symbolKey = (symbol, color, words) =>
  element("span", {}, sign("", { color }, symbol), ` ${words}`);

/** Show lines beside the pointer, or hide the tooltip if there are none. */
function showTooltip(event, lines = []) {
  const tip = $("tooltip");
  fill(
    tip,
    lines.map((line) => line && element("div", {}, line)),
  );
  tip.hidden = !tip.children.length;
  if (tip.hidden) return;
  tip.dataset.scrollY = scrollY;
  const beside = (at, size, room) => Math.max(4, at + 14 + size < room ? at + 14 : at - 14 - size);
  Object.assign(tip.style, { left: 0, top: 0 }); // so that it takes its natural width
  const { offsetWidth, offsetHeight } = tip;
  tip.style.left = `${beside(event.clientX, offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(event.clientY, offsetHeight, innerHeight)}px`;
}

/** Say what a key has picked, for those who have no pointer to point with. */
function readOut(lines) {
  fill(
    $("readout"),
    lines.filter(Boolean).flatMap((line, i) => [i && " · ", line]),
  );
}
