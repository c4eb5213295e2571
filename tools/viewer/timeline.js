// Steps through a recorded run, or through those of its steps that pass the filters.

const DEEPEST_INDENT = 8;
const WORDS = {
  enter: "begins",
  done: "done",
  failed: "failed",
  isolated: "isolated",
  suspended: "waits",
  completed: "completed",
  crashed: "crashed",
};

class Timeline {
  constructor({ steps, fields }, panes) {
    Object.assign(this, { steps, fields, panes });
    this.retried = new Set(steps.filter(({ attempt }) => attempt).map(({ place }) => place));
    this.rows = new Map(steps.map((step) => [step, this.row(step)]));
    const last = steps.at(-1);
    byId("outcome").textContent = byId("outcome").className = last.kind;
    this.offerFilters();
    byId("filters").addEventListener("input", ({ target }) => {
      if (target.id === "scrubber") this.show(this.shown[target.value]);
      else this.filter();
    });
    this.step = last.kind === "completed" ? steps[0] : last;
  }

  offerFilters() {
    const counts = new Map();
    const instances = new Map();
    for (const step of this.steps) {
      counts.set(step.kind, (counts.get(step.kind) ?? 0) + 1);
      step.instances.forEach(([place], depth) => {
        const around = step.instances.slice(0, depth + 1);
        instances.set(instanceKey(around), this.panes.trace(place, around));
      });
    }
    const kinds = [...counts].map(([kind, count]) => new Option(`${WORDS[kind]} (${count})`, kind));
    fill(byId("kind"), [new Option("Any outcome", ""), ...kinds]);
    const { compare } = new Intl.Collator("en", { numeric: true });
    const inOrder = [...instances].sort(([a], [b]) => compare(a, b));
    const options = inOrder.map(([key, trace]) => new Option(trace, key));
    fill(byId("instance"), [new Option("Any instance", ""), ...options]);
    byId("instance").hidden = !instances.size;
  }

  filter() {
    const [kind, instance] = [byId("kind").value, byId("instance").value];
    this.shown = this.steps.filter(
      (step) => (!kind || step.kind === kind) && instanceKey(step.instances).startsWith(instance),
    );
    const [kept, taken] = [this.steps.length, this.steps.at(-1).number];
    const rows = this.shown.flatMap((step, index) => {
      const missing = kind || instance ? 0 : step.number - (this.shown[index - 1]?.number ?? 0) - 1;
      const gap = element("li", "gap", `${counted(missing, "step")} not kept`);
      return missing ? [gap, this.rows.get(step)] : [this.rows.get(step)];
    });
    fill(byId("steps"), rows.length ? rows : [element("li", "gap", "No step that was kept fits.")]);
    const some = this.shown.length < taken ? `${this.shown.length.toLocaleString("en")} of ` : "";
    const why = kept < taken && !kind && !instance ? " kept" : "";
    byId("count").textContent = some + counted(taken, "step") + why;
    byId("scrubber").max = Math.max(this.shown.length - 1, 0);
    this.show(this.shown.includes(this.step) ? this.step : this.shown[0]);
  }

  /** Return the step's name, led by the instances that it is in, such as `each[2] check`. */
  name({ kind, place, instances }) {
    if (place === ROOT) return kind === "enter" ? "start" : "end";
    const { boxes } = this.panes;
    const around = instances.slice(-3).map(([at, index]) => `${boxes[at].name}[${index}]`);
    const own = instances.at(-1)?.[0] === place ? [] : [boxes[place].name];
    const depth = this.panes.path(place).length - around.length - own.length;
    return " ".repeat(Math.min(depth, DEEPEST_INDENT)) + [...around, ...own].join(" > ");
  }

  outcome({ kind, place, attempt, address }) {
    if (address !== null) return "edge failed";
    const numbered = this.retried.has(place) && attempt !== null;
    return numbered ? `attempt ${attempt + 1} ${WORDS[kind]}` : WORDS[kind];
  }

  row(step) {
    const outcome = this.outcome(step);
    const row = element(
      "li",
      step.kind,
      element("span", "number", String(step.number)),
      element("span", "name", this.name(step)),
      outcome === WORDS.done || step.place === ROOT ? "" : element("span", "outcome", outcome),
      element("span", "summary", summary(step)),
    );
    row.addEventListener("click", () => this.show(step));
    return row;
  }

  /** Go `distance` steps on or back, as far as there are any. */
  move(distance) {
    const index = Math.max(this.shown.indexOf(this.step) + distance, 0);
    this.show(this.shown[Math.min(index, this.shown.length - 1)]);
  }

  /** Go to the next step at the chosen node, or with a `direction` of -1 to the one before. */
  visit(direction) {
    const beyond = ({ place, number }) =>
      place === this.panes.place && Math.sign(number - this.step.number) === direction;
    this.show(direction > 0 ? this.shown.find(beyond) : this.shown.findLast(beyond));
  }

  show(step) {
    if (!step) return;
    this.step = step;
    const { nodes, arrows } = this.panes;
    const { place, address } = step;
    const done = this.steps.filter(({ kind, number }) => kind === "done" && number <= step.number);
    markOnly(byId("graph"), "visited", done.map((one) => nodes.get(one.place)));
    const lines = this.panes.linesOf(arrows.filter((arrow) => arrow.address === address));
    const culprits = address === null ? [nodes.get(place)] : lines;
    markOnly(byId("graph"), "failed", step.kind === "failed" ? culprits : []);
    markOnly(byId("steps"), "chosen", [this.rows.get(step)]);
    scrollWithin(byId("steps"), this.rows.get(step));
    byId("scrubber").value = this.shown.indexOf(step);
    byId("position").textContent = `${step.number} of ${this.steps.at(-1).number}`;
    fill(byId("step"), this.details(step));
    this.panes.choose(place, { address: address ?? undefined });
    if (place === ROOT) for (const pane of all(".code")) pane.scrollTo(0, 0);
  }

  *details(step) {
    const trace = this.panes.trace(step.place, step.instances);
    if (trace) yield element("p", "trace", trace, element("small", "", ` ${this.outcome(step)}`));
    if (step.kind === "failed") {
      const [headline, ...account] = step.note.split("\n");
      yield element("p", "error", headline);
      if (account.length) yield element("pre", "", account.join("\n"));
    } else if (step.note) {
      yield element("p", "note", step.note);
    } else if (step.kind === "done" && !step.changes.length) {
      yield element("p", "note", "It changed nothing.");
    }
    yield* table("Changed", "changes", step.changes.map((one) => [one.path, ...difference(one)]));
    yield* table("State", "state", step.state.map((field) => this.fields[field]));
    if (step.unshown) yield element("p", "note", `${counted(step.unshown, "more field")} not kept.`);
  }
}

function instanceKey(instances) {
  return instances.map(([place, index]) => `${place}:${index} `).join("");
}

function summary({ note, changes }) {
  const change = ({ path, before, after, grew }) =>
    after !== null ? `${path} ${grew ? "+=" : "="} ${after}` : path + (before ? " removed" : "");
  const headline = note.split("\n")[0].replace(/^error\[\w+\]: /, "");
  return (headline || changes.map(change).join(", ")).slice(0, 160);
}

/** Yield the old and the new text. Where they begin or end alike, what lies between is marked. */
function* difference({ before, after, grew }) {
  const [old, now] = [before, after].map((text) => text?.match(/\w+|\W/gu) ?? []);
  const most = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === now[start]) start++;
  while (start + end < most && old.at(-1 - end) === now.at(-1 - end)) end++;
  const marked = (words) => {
    const cuts = [[0, start], [start, words.length - end], [words.length - end]];
    const [head, middle, tail] = cuts.map((cut) => words.slice(...cut).join(""));
    return start + end ? [head, element("mark", "", middle), tail] : [middle];
  };
  if (before !== null) yield element("del", "", ...marked(old));
  if (after !== null) yield element("ins", grew ? "grew" : "", ...marked(now));
}

function* table(heading, className, rows) {
  if (!rows.length) return;
  const cells = ([field, ...value]) => [element("dt", "", field), element("dd", "", ...value)];
  yield element("h3", "", heading);
  yield element("dl", className, ...rows.flatMap(cells));
}
