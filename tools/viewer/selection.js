// Links the graph, the source and the listing: what is chosen in one is shown in the others.

const ROOT = 0;
const ENDS_OF_A_TRACE = 5;

const all = (selector) => [...document.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

/** Make an element. Children that are strings stay text: nothing here ever parses markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** Give `className` to `elements`, and take it from all else within `scope`. */
function markOnly(scope, className, elements) {
  for (const old of scope.querySelectorAll(`.${className}`)) old.classList.remove(className);
  for (const marked of elements) marked?.classList.add(className);
}

function scrollWithin(pane, target) {
  if (!target) return;
  const view = pane.getBoundingClientRect();
  const { top } = target.getBoundingClientRect();
  if (top < view.top || top > view.bottom - 40) target.scrollIntoView({ block: "center" });
}

class Panes {
  /** `places` and `instructions` are the program's tables, with their spans of the source. */
  constructor({ places, instructions }, camera) {
    Object.assign(this, { places, instructions, camera, place: ROOT });
    this.nodes = new Map(all("#graph .node").map((node) => [Number(node.dataset.place), node]));
    this.edges = all("#graph .edge");
    this.pieces = all("#source [data-at]");
    this.rows = all("#listing [data-place]");
    byId("graph").addEventListener("click", (event) => this.clickGraph(event.target));
    byId("source").addEventListener("click", (event) => this.clickSource(event.target));
    byId("listing").addEventListener("click", (event) => this.clickListing(event.target));
    this.choose(ROOT);
  }

  clickGraph(target) {
    if (this.camera.dragged) return;
    const { place, address } = target.closest(".node, .edge")?.dataset ?? {};
    if (address) this.choose(this.instructions[address].place, Number(address), "graph");
    else this.choose(Number(place ?? ROOT), undefined, "graph");
  }

  clickListing(target) {
    const { place, address } = target.closest("[data-place]")?.dataset ?? {};
    if (place) this.choose(Number(place), address && Number(address), "listing");
  }

  /** Choose what is written most narrowly around the click. Another click takes its next copy. */
  clickSource(target) {
    const row = target.closest(".row");
    const piece = target.closest("[data-at]") ?? row?.querySelector("[data-at]");
    if (!piece) return;
    const exact = piece.textContent.trim() && piece === target ? this.writtenAt(piece) : [];
    const alongTheRow = [...row.children].map((other) => this.writtenAt(other));
    const found = exact.length ? exact : alongTheRow.findLast((there) => there.length);
    if (!found) return;
    const next = found[(found.findIndex(({ place }) => place === this.place) + 1) % found.length];
    this.choose(next.place, next.address, "source");
  }

  /** Return a place, with an address if that is narrower, for each copy of what holds `piece`. */
  writtenAt(piece) {
    const offset = Number(piece.dataset.at);
    const holding = [];
    const consider = (span, place, address) => {
      if (place === ROOT || !span || offset < span[0] || offset >= span[1]) return;
      holding.push({ place, address, length: span[1] - span[0] });
    };
    this.places.forEach(({ extent }, place) => consider(extent, place));
    this.instructions.forEach(({ span, place }, address) => consider(span, place, address));
    const least = holding.reduce((length, one) => Math.min(length, one.length), Infinity);
    const narrowest = holding.filter(({ length }) => length === least);
    return [...new Map(narrowest.reverse().map((one) => [one.place, one])).values()].sort(
      (a, b) => a.place - b.place,
    );
  }

  /** Show a place, or one instruction of it. The pane that it was chosen `from` keeps still. */
  choose(place, address, from) {
    this.place = place;
    const copies = this.copiesOf(place);
    const node = this.nodes.get(place);
    const edges = this.edges.filter(({ dataset }) => dataset.ends.split(" ").includes(`${place}`));
    markOnly(byId("graph"), "chosen", node ? [node, ...edges] : []);
    markOnly(byId("graph"), "copy", copies.map((copy) => this.nodes.get(copy)));
    if (node && from !== "graph") this.camera.reveal(node);
    this.showInSource(place, address, from !== "source");
    this.showInListing(place, address, from !== "listing");
    byId("selection").replaceChildren(...this.describe(place, copies.length));
  }

  showInSource(place, address, scroll) {
    const within = (span) =>
      span && place !== ROOT
        ? this.pieces.filter(({ dataset }) => span[0] <= dataset.at && dataset.at < span[1])
        : [];
    const { extent, nameSpan } = this.places[place];
    const exact = within(this.instructions[address]?.span ?? nameSpan);
    markOnly(byId("source"), "around", within(extent));
    markOnly(byId("source"), "chosen", exact);
    if (scroll) scrollWithin(byId("source"), exact[0]);
  }

  showInListing(place, address, scroll) {
    const inside = new Set(place === ROOT ? [] : [place]);
    this.places.forEach(({ parent }, other) => inside.has(parent) && inside.add(other));
    const rows = this.rows.filter(({ dataset }) => inside.has(Number(dataset.place)));
    const exact = rows.filter(({ dataset }) =>
      address === undefined ? Number(dataset.place) === place : Number(dataset.address) === address,
    );
    markOnly(byId("listing"), "around", rows);
    markOnly(byId("listing"), "chosen", exact);
    if (scroll) scrollWithin(byId("listing"), exact[0] ?? rows[0]);
  }

  /** Return the other places that were inlined from the same text. */
  copiesOf(place) {
    const start = this.places[place].nameSpan?.[0];
    if (place === ROOT || start === undefined) return [];
    return [...this.nodes.keys()].filter(
      (other) => other !== place && this.places[other].nameSpan[0] === start,
    );
  }

  /** Return the names down to `place`, with the index of each of `instances`. */
  path(place, instances = []) {
    const indices = new Map(instances);
    const names = [];
    for (; place !== ROOT; place = this.places[place].parent) {
      names.push(this.places[place].name + (indices.has(place) ? `[${indices.get(place)}]` : ""));
    }
    return names.reverse();
  }

  trace(place, instances) {
    const names = this.path(place, instances);
    const hidden = names.length - 2 * ENDS_OF_A_TRACE;
    if (hidden > 1) names.splice(ENDS_OF_A_TRACE, hidden, `(${hidden} more)`);
    return names.join(" > ");
  }

  describe(place, copies) {
    if (place === ROOT) return [element("div", "note", "Click a node, an edge or a line.")];
    const { id, location, wires } = this.places[place];
    const others = copies && `one of ${copies + 1} copies: click its source again for the next`;
    const lines = [this.trace(place), [id, location].filter(Boolean).join("  at "), others];
    return [...lines, ...wires].filter(Boolean).map((line) => element("div", "", line));
  }
}
