// Starts the page, and binds its buttons and keys.

const data = JSON.parse(byId("data").textContent);
const camera = new Camera(byId("graph"));
const panes = new Panes(data, camera);
const timeline = data.steps && new Timeline(data.steps, panes);

const actions = {
  "+": () => camera.zoom(1.3),
  "=": () => camera.zoom(1.3),
  "-": () => camera.zoom(1 / 1.3),
  0: () => camera.fit(),
  Escape: () => panes.choose(ROOT),
  ...(timeline && {
    ArrowLeft: () => timeline.show(timeline.index - 1),
    ArrowUp: () => timeline.show(timeline.index - 1),
    ArrowRight: () => timeline.show(timeline.index + 1),
    ArrowDown: () => timeline.show(timeline.index + 1),
    Home: () => timeline.show(0),
    End: () => timeline.show(Infinity),
    n: () => timeline.visit(1),
    p: () => timeline.visit(-1),
  }),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
});

for (const button of all("button[data-key]")) {
  button.addEventListener("click", actions[button.dataset.key]);
}

byId("graph").addEventListener("dblclick", (event) => {
  camera.fit(event.target.closest(".node")?.getBBox());
});

for (const divider of all(".divider")) {
  divider.addEventListener("pointerdown", (start) => {
    start.preventDefault();
    const widths = new Map(all(".column").map((column) => [column, column.offsetWidth]));
    const { previousElementSibling: left, nextElementSibling: right } = divider;
    followPointer(start, (dx) => {
      for (const [column, width] of widths) {
        const change = column === left ? dx : column === right ? -dx : 0;
        column.style.flexGrow = Math.max(width + change, 1);
      }
    });
  });
}
