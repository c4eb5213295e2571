// Pans and zooms the graph: by dragging, by the wheel, and to show a node.

const OPENING_SCALE = 0.8; // For a graph that cannot be read as a whole.
const LEAST_READABLE_SCALE = 0.5;
const MOST_SCALE = 4;
const MARGIN = 16;

class Camera {
  constructor(svg) {
    this.svg = svg;
    this.scene = svg.firstElementChild;
    this.whole = this.scene.getBBox();
    this.dragged = false;
    svg.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    svg.addEventListener("pointerdown", (event) => this.drag(event));
    this.fit(this.whole);
    if (this.scale < LEAST_READABLE_SCALE) this.showTheBeginning();
  }

  showTheBeginning() {
    const scale = Math.min((this.svg.clientWidth - 2 * MARGIN) / this.whole.width, OPENING_SCALE);
    if (scale < LEAST_READABLE_SCALE) {
      this.centre(this.svg.querySelector(".node:not(.box)"), OPENING_SCALE);
    } else {
      this.fit(this.whole, scale);
      this.move(this.x, MARGIN - this.whole.y * scale, scale);
    }
  }

  move(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  fittingScale(box) {
    const { width, height } = this.svg.getBoundingClientRect();
    const room = (length) => Math.max(length - 2 * MARGIN, MARGIN);
    return Math.min(room(width) / box.width, room(height) / box.height, 1.25);
  }

  fit(box = this.whole, scale = this.fittingScale(box)) {
    const { width, height } = this.svg.getBoundingClientRect();
    const x = width / 2 - (box.x + box.width / 2) * scale;
    this.move(x, height / 2 - (box.y + box.height / 2) * scale, scale);
  }

  centre(node, scale) {
    if (node) this.fit(node.querySelector("text").getBBox(), scale);
  }

  /** Move only if the node's name cannot be read where it is. */
  reveal(node) {
    const view = this.svg.getBoundingClientRect();
    const name = node.querySelector("text").getBoundingClientRect();
    const across = name.left >= view.left && name.right <= view.right;
    const within = across && name.top >= view.top + MARGIN && name.bottom <= view.bottom - MARGIN;
    if (this.scale < LEAST_READABLE_SCALE) this.centre(node, OPENING_SCALE);
    else if (!within) this.centre(node, this.scale);
  }

  /** Zoom about a point of the pane, which is its middle unless given. */
  zoom(factor, x = this.svg.clientWidth / 2, y = this.svg.clientHeight / 2) {
    const least = this.fittingScale(this.whole) / 2;
    const scale = Math.min(Math.max(this.scale * factor, least), MOST_SCALE);
    const ratio = scale / this.scale;
    this.move(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  wheel(event) {
    event.preventDefault();
    const { left, top } = this.svg.getBoundingClientRect();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    this.zoom(Math.exp(-pixels / 400), event.clientX - left, event.clientY - top);
  }

  drag(start) {
    const { x, y } = this;
    this.dragged = false;
    followPointer(start, (dx, dy) => {
      this.dragged ||= Math.hypot(dx, dy) > 4;
      if (this.dragged) this.move(x + dx, y + dy, this.scale);
    });
  }
}

/** Call `moved` with the distance from the event `start`, until the pointer is let go. */
function followPointer(start, moved) {
  if (start.button !== 0) return;
  const held = new AbortController();
  const options = { signal: held.signal };
  const follow = (event) => moved(event.clientX - start.clientX, event.clientY - start.clientY);
  addEventListener("pointermove", follow, options);
  addEventListener("pointerup", () => held.abort(), options);
  addEventListener("pointercancel", () => held.abort(), options);
}
