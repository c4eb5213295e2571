// Finds nodes by their name, flat id, type or ports.

class Search {
  constructor(panes) {
    this.panes = panes;
    byId("search").addEventListener("input", () => this.find());
    byId("search").addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.visit(this.index + (event.shiftKey ? -1 : 1));
      if (event.key === "Escape") byId("search").blur();
    });
  }

  /** Names come before the rest, and a name that is just what was typed before other names. */
  find() {
    const { boxes, arrows, nodes } = this.panes;
    const wanted = byId("search").value.trim().toLowerCase();
    const has = (text) => text?.toLowerCase().includes(wanted);
    const places = [...nodes.keys()];
    const ranked = new Set([
      ...places.filter((place) => boxes[place].name.toLowerCase() === wanted),
      ...places.filter((place) => has(boxes[place].name)),
      ...places.filter((place) => has(boxes[place].id) || has(boxes[place].caption)),
      ...arrows.filter(({ ports }) => has(ports[0])).map(({ source }) => source),
      ...arrows.filter(({ ports }) => has(ports[1])).map(({ target }) => target),
    ]);
    this.found = wanted ? [...ranked].filter((place) => nodes.has(place)) : [];
    markOnly(byId("graph"), "found", this.found.map((place) => nodes.get(place)));
    byId("matches").textContent = wanted && "no match";
    this.visit(0);
  }

  visit(index) {
    const count = this.found.length;
    if (!count) return;
    this.index = (index + count) % count;
    byId("matches").textContent = `${this.index + 1} of ${count}`;
    this.panes.choose(this.found[this.index]);
  }
}
