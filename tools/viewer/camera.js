// Pans and zooms the graph: by dragging, by the wheel, to show a node, and as its pane changes.

const READING_SCALE = 0.85; // For a graph that cannot be read as a whole.
const LEAST_READABLE_SCALE = 0.5;
const MOST_SCALE = 4;
const MARGIN = 16;

class Camera {
  constructor(svg) {
    this.svg = svg;
    svg.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    svg.addEventListener("pointerdown", (event) => this.drag(event));
    new ResizeObserver(() => this.resize()).observe(svg);
  }

  show(scene) {
    this.svg.replaceChildren(scene);
    this.view = this.svg.getBoundingClientRect();
    Object.assign(this, { scene, whole: scene.getBBox() });
    this.fit();
  }

  /** Fit a box, and keep it so as the pane changes, until something else moves the camera. */
  fit(box = this.whole) {
    this.centre(box, this.fittingScale(box));
    this.fitted = box;
  }

  resize() {
    const [old, { width, height }] = [this.view, this.svg.getBoundingClientRect()];
    this.view = { width, height };
    if (this.fitted) this.fit(this.fitted);
    else this.move(this.x + (width - old.width) / 2, this.y + (height - old.height) / 2);
  }

  move(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale, fitted: null });
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  fittingScale(box) {
    const room = (length) => Math.max(length - 2 * MARGIN, MARGIN);
    return Math.min(room(this.view.width) / box.width, room(this.view.height) / box.height, 1.25);
  }

  centre(box, scale) {
    const x = this.view.width / 2 - (box.x + box.width / 2) * scale;
    this.move(x, this.view.height / 2 - (box.y + box.height / 2) * scale, scale);
  }

  /** Move only if the node cannot be read where it is. Of one that holds others, show the name. */
  reveal(node) {
    const part = node.querySelector(node.classList.contains("box") ? "text" : "rect");
    const [view, { left, right, top, bottom }] = [this.svg, part].map((one) =>
      one.getBoundingClientRect(),
    );
    const within = left >= view.left && right <= view.right && top >= view.top;
    if (this.scale < LEAST_READABLE_SCALE) this.centre(part.getBBox(), READING_SCALE);
    else if (!within || bottom > view.bottom) this.centre(part.getBBox(), this.scale);
  }

  /** Zoom about a point of the pane, which is its middle unless given. */
  zoom(factor, x = this.view.width / 2, y = this.view.height / 2) {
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
      if (this.dragged) this.move(x + dx, y + dy);
    });
  }
}
