// Starts the page, and binds its buttons and keys.

const data = JSON.parse(byId("data").textContent);
const camera = new Camera(byId("graph"));
const panes = new Panes(camera);
const search = new Search(panes);
let timeline;

/** The run belongs to the case at which the page opens. */
function showCase(index) {
  const running = Boolean(data.run) && index === data.opening;
  document.body.classList.toggle("running", running);
  document.body.classList.toggle("sideways", data.cases[index].sideways);
  byId("case").selectedIndex = index;
  byId("summary").textContent = data.cases[index].summary;
  byId("search").value = "";
  panes.show(data.cases[index], all("template")[index]);
  search.find();
  showTab(running ? "run" : "source");
  if (running) (timeline ??= new Timeline(data.run, panes)).filter();
}

/** A narrow window has room for only one pane beside the graph. */
function showTab(tab) {
  byId("details").dataset.tab = tab;
  for (const button of all("#tabs button")) button.ariaPressed = button.dataset.tab === tab;
  panes.scrollToChosen();
  scrollWithin(byId("steps"), byId("steps").querySelector(".chosen"));
}

function chooseNeighbour(direction) {
  const places = [ROOT, ...panes.nodes.keys()];
  panes.choose(places.at((places.indexOf(panes.place) + direction) % places.length));
}

const graphActions = {
  "+": () => camera.zoom(1.3),
  "=": () => camera.zoom(1.3),
  "-": () => camera.zoom(1 / 1.3),
  0: () => camera.fit(),
  "/": () => byId("search").select(),
  "]": () => chooseNeighbour(1),
  "[": () => chooseNeighbour(-1),
  Escape: () => panes.choose(ROOT),
};
const runActions = {
  ArrowLeft: () => timeline.move(-1),
  ArrowUp: () => timeline.move(-1),
  ArrowRight: () => timeline.move(1),
  ArrowDown: () => timeline.move(1),
  Home: () => timeline.move(-Infinity),
  End: () => timeline.move(Infinity),
  n: () => timeline.visit(1),
  p: () => timeline.visit(-1),
};
const actionOf = (key) =>
  graphActions[key] ?? (document.body.matches(".running") ? runActions[key] : undefined);

addEventListener("keydown", (event) => {
  const typing = event.target.matches("#search, select");
  // AltGr, which many keyboards need for a bracket, counts as Ctrl and Alt together.
  if (typing || event.metaKey || event.ctrlKey !== event.altKey || !actionOf(event.key)) return;
  event.preventDefault();
  actionOf(event.key)();
});

for (const button of all("button[data-key]")) {
  button.addEventListener("click", () => actionOf(button.dataset.key)());
}

for (const button of all("#tabs button")) {
  button.addEventListener("click", () => showTab(button.dataset.tab));
}

byId("graph").addEventListener("dblclick", (event) => {
  camera.fit(event.target.closest(".node")?.getBBox());
});

addEventListener("resize", () => showTab(byId("details").dataset.tab));

for (const divider of all(".divider")) {
  divider.addEventListener("pointerdown", (start) => {
    start.preventDefault();
    const upright = divider.offsetHeight > divider.offsetWidth;
    const sides = [divider.previousElementSibling, divider.nextElementSibling];
    const lengths = sides.map((side) => (upright ? side.offsetWidth : side.offsetHeight));
    followPointer(start, (dx, dy) => {
      sides[0].style.flexGrow = Math.max(lengths[0] + (upright ? dx : dy), 1);
      sides[1].style.flexGrow = Math.max(lengths[1] - (upright ? dx : dy), 1);
    });
  });
}

for (const [index, { name, absence }] of data.cases.entries()) {
  const ran = data.run && index === data.opening && data.cases.length > 1 ? " (the run)" : "";
  const option = new Option(name + (absence ? " (not drawn)" : ran));
  byId("case").append(Object.assign(option, { disabled: Boolean(absence), title: absence ?? "" }));
}
byId("case").disabled = data.cases.length === 1;
byId("case").addEventListener("change", (event) => showCase(event.target.selectedIndex));
showCase(data.opening);
