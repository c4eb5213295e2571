// Links the graph, the source and the listing: what is chosen in one is shown in the others.

const ROOT = 0;
const ENDS_OF_A_TRACE = 5;

class Panes {
  constructor(camera) {
    this.camera = camera;
    this.pieces = all("#source [data-at]");
    const graph = byId("graph");
    graph.addEventListener("click", ({ target }) => camera.dragged || this.clickGraph(target));
    graph.addEventListener("keydown", (event) => {
      if (event.key === "Enter" || event.key === " ") this.clickGraph(event.target);
    });
    // On the document, since a listener for focus would make the drawing itself a tab stop.
    document.addEventListener("focusin", ({ target }) => {
      if (target.matches(".node:focus-visible")) camera.reveal(target);
    });
    byId("source").addEventListener("click", (event) => this.clickSource(event.target));
    byId("listing").addEventListener("click", (event) => this.clickListing(event.target));
  }

  /** Show a case. Its first `boxes` are the program's places, and `template` has its markup. */
  show({ boxes, arrows, instructions }, template) {
    const [drawing, listing] = template.content.cloneNode(true).children;
    this.camera.show(drawing.firstElementChild);
    fill(byId("listing"), [listing]);
    Object.assign(this, { boxes, arrows, instructions });
    this.nodes = new Map(all("#graph .node").map((node) => [Number(node.dataset.place), node]));
    const arrowsOf = (line) => line.dataset.arrows.split(" ").map((index) => arrows[index]);
    this.lines = new Map(all("#graph .edge").map((line) => [line, arrowsOf(line)]));
    this.rows = all("#listing [data-place]");
    this.choose(ROOT);
    scrollWithin(byId("source"), this.within(boxes[1]?.nameSpan)[0]);
  }

  clickGraph(target) {
    const hit = target.closest(".node, .edge");
    if (this.lines.has(hit)) this.chooseArrows(this.lines.get(hit));
    else this.choose(Number(hit?.dataset.place ?? ROOT), { from: "graph" });
  }

  clickListing(target) {
    const { place, address } = target.closest("[data-place]")?.dataset ?? {};
    if (place) this.choose(Number(place), { address: address && Number(address), from: "listing" });
  }

  /** Choose what is written most narrowly around the click. Another click takes its next copy. */
  clickSource(target) {
    const row = target.closest(".row");
    if (!row) return;
    const exact = target.matches("[data-at]") && target.textContent.trim() ? [target] : [];
    const pieces = [...exact, ...[...row.children].reverse()];
    const found = pieces.map((piece) => this.writtenAt(piece)).find((there) => there.length);
    if (!found) return;
    const next = found[(found.findIndex(({ place }) => place === this.place) + 1) % found.length];
    this.choose(next.place, { address: next.address, from: "source" });
  }

  /** Return a place, with an address if that is narrower, for each copy of what holds `piece`. */
  writtenAt(piece) {
    const offset = Number(piece.dataset.at);
    const holding = [];
    const consider = (span, place, address) => {
      if (place === ROOT || !span || offset < span[0] || offset >= span[1]) return;
      holding.push({ place, address, length: span[1] - span[0] });
    };
    this.boxes.forEach(({ extent }, place) => consider(extent, place));
    this.instructions.forEach(({ span, place }, address) => consider(span, place, address));
    const least = holding.reduce((length, one) => Math.min(length, one.length), Infinity);
    const narrowest = holding.filter(({ length }) => length === least);
    return [...new Map(narrowest.reverse().map((one) => [one.place, one])).values()].sort(
      (a, b) => a.place - b.place,
    );
  }

  /** Show a place, or one instruction of it. The pane that it was chosen `from` keeps still. */
  choose(place, { address, from } = {}) {
    const copies = this.copiesOf(place);
    const node = this.nodes.get(place);
    const feeding = this.arrows.filter(({ target }) => target === place);
    const fed = this.arrows.filter(({ source }) => source === place);
    this.markGraph([node], copies, feeding, fed);
    if (node && from !== "graph") this.camera.reveal(node);
    this.markCode(place, address, from);
    fill(byId("selection"), this.describe(place, copies.length, feeding, fed));
  }

  /** Show the wires or edges of one line. */
  chooseArrows(arrows) {
    const ends = arrows.flatMap(({ source, target }) => [source, target]);
    this.markGraph([], ends, [], arrows);
    const [{ source, address }] = arrows;
    this.markCode(this.instructions[address]?.place ?? this.boxes[source].parent, address ?? undefined);
    const rows = arrows.map((arrow) =>
      element("div", "", this.end(arrow, "source"), " → ", this.end(arrow, "target"), remark(arrow)),
    );
    fill(byId("selection"), [element("h3", "", arrows[0].ports.length ? "Wire" : "Edge"), ...rows]);
  }

  markGraph(chosen, related, feeding, fed) {
    const graph = byId("graph");
    markOnly(graph, "chosen", [...chosen, ...this.linesOf(fed)]);
    markOnly(graph, "feeding", this.linesOf(feeding));
    markOnly(graph, "related", related.map((place) => this.nodes.get(place)));
    graph.classList.toggle("traced", [...feeding, ...fed].some(({ ports }) => ports.length));
    // Wires from one port share their first stretch, where the last to be drawn hides the rest.
    for (const line of all("#graph .edge:is(.chosen, .feeding)")) this.camera.scene.append(line);
  }

  linesOf(arrows) {
    const wanted = new Set(arrows);
    const lines = [...this.lines].filter(([, own]) => own.some((arrow) => wanted.has(arrow)));
    return lines.map(([line]) => line);
  }

  markCode(place, address, from) {
    this.place = place;
    const { extent, nameSpan } = place === ROOT ? {} : this.boxes[place];
    const span = place === ROOT ? null : (this.instructions[address]?.span ?? nameSpan);
    markOnly(byId("source"), "around", this.within(extent));
    markOnly(byId("source"), "chosen", this.within(span));

    const inside = new Set(place === ROOT ? [] : [place]);
    this.boxes.forEach(({ parent }, other) => inside.has(parent) && inside.add(other));
    const rows = this.rows.filter(({ dataset }) => inside.has(Number(dataset.place)));
    const exact = rows.filter(({ dataset }) =>
      address === undefined ? Number(dataset.place) === place : Number(dataset.address) === address,
    );
    markOnly(byId("listing"), "around", rows);
    markOnly(byId("listing"), "chosen", exact);
    this.scrollToChosen(from);
  }

  scrollToChosen(from) {
    for (const pane of ["source", "listing"].filter((id) => id !== from).map(byId)) {
      scrollWithin(pane, pane.querySelector(".chosen") ?? pane.querySelector(".around"));
    }
  }

  within(span) {
    const holds = ({ dataset }) => span[0] <= dataset.at && dataset.at < span[1];
    return span ? this.pieces.filter(holds) : [];
  }

  /** Return the other places that were inlined from the same text. */
  copiesOf(place) {
    const start = this.boxes[place].nameSpan?.[0];
    if (place === ROOT || start === undefined) return [];
    return [...this.nodes.keys()].filter(
      (other) => other !== place && this.boxes[other].nameSpan[0] === start,
    );
  }

  /** Return the names down to `place`, with the index of each of `instances`. */
  path(place, instances = []) {
    const indices = new Map(instances);
    const names = [];
    for (; place !== ROOT; place = this.boxes[place].parent) {
      names.push(this.boxes[place].name + (indices.has(place) ? `[${indices.get(place)}]` : ""));
    }
    return names.reverse();
  }

  trace(place, instances) {
    const names = this.path(place, instances);
    const hidden = names.length - 2 * ENDS_OF_A_TRACE;
    if (hidden > 1) names.splice(ENDS_OF_A_TRACE, hidden, `(${hidden} more)`);
    return names.join(" > ");
  }

  *describe(place, copies, feeding, fed) {
    if (place === ROOT) {
      return yield element("p", "note", "Choose a node, an edge or a line. Drag to pan, scroll to zoom.");
    }
    const { id, caption, location, binding = [], declaration } = this.boxes[place];
    yield element("div", "trace", this.trace(place), element("small", "", caption && ` ${caption}`));
    yield element("div", "", [id, location].filter(Boolean).join("  at "));
    if (copies) yield element("div", "", `one of ${copies + 1} copies: click its source again for the next`);
    for (const [index, line] of binding.entries()) {
      yield element("div", "", index ? line : link(line, () => this.showDeclaration(declaration)));
    }
    if (feeding.length) yield element("h3", "feeding", "In");
    for (const arrow of feeding) yield this.way(arrow, 1, "←", "source");
    if (fed.length) yield element("h3", "fed", "Out");
    for (const arrow of fed) yield this.way(arrow, 0, "→", "target");
  }

  /** Return a row with the node's own port, which chooses the wire, and the wire's other end. */
  way(arrow, side, sign, other) {
    const own = link(`${arrow.ports[side] ?? ""} ${sign}`.trim(), () => this.chooseArrows([arrow]));
    return element("div", "way", own, " ", this.end(arrow, other), remark(arrow));
  }

  end(arrow, which) {
    const [place, port] = [arrow[which], arrow.ports[which === "source" ? 0 : 1]];
    const name = this.boxes[place].name + (port === undefined ? "" : `.${port}`);
    if (!this.nodes.has(place)) return name;
    return link(name, () => {
      this.choose(place);
      byId("selection").focus(); // The link that had the focus is gone.
    });
  }

  showDeclaration(span) {
    markOnly(byId("source"), "around", []);
    markOnly(byId("source"), "chosen", this.within(span));
    showTab("source");
  }
}

function remark({ kind, label }) {
  return { edge: label && `  ${label}`, wire: "", loop: "  (next round)" }[kind];
}
