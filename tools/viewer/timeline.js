// Steps through a recorded run.

const DEEPEST_INDENT = 8;

class Timeline {
  constructor(steps, panes) {
    Object.assign(this, { steps, panes });
    this.rows = steps.map((step, index) => this.row(step, index));
    steps.forEach((step, index) => {
      const missing = step.number - (steps[index - 1]?.number ?? 0) - 1;
      const gap = `${missing.toLocaleString("en")} steps were not kept`;
      if (missing) byId("steps").append(element("li", "gap", gap));
      byId("steps").append(this.rows[index]);
    });
    byId("scrubber").max = steps.length - 1;
    byId("scrubber").addEventListener("input", (event) => this.show(Number(event.target.value)));
    this.show(steps.at(-1).kind === "completed" ? 0 : steps.length - 1);
  }

  row(step, index) {
    const path = this.panes.path(step.place);
    const indent = " ".repeat(Math.min(Math.max(path.length - 1, 0), DEEPEST_INDENT));
    const indices = step.instances.slice(-3).map(([, instance]) => `[${instance}]`).join("");
    const name = path.at(-1) ?? (step.kind === "enter" ? "start" : "end");
    const row = element(
      "li",
      step.kind,
      element("span", "number", String(step.number)),
      element("span", "name", indent + name + indices),
      element("span", "summary", summary(step)),
    );
    row.addEventListener("click", () => this.show(index));
    return row;
  }

  /** Go to the next step at the chosen node, or with a `direction` of -1 to the one before. */
  visit(direction) {
    for (let index = this.index + direction; this.steps[index]; index += direction) {
      if (this.steps[index].place === this.panes.place) return this.show(index);
    }
  }

  show(index) {
    this.index = Math.min(Math.max(index, 0), this.steps.length - 1);
    const step = this.steps[this.index];
    const done = this.steps.slice(0, this.index + 1).filter(({ kind }) => kind === "done");
    const node = ({ place }) => this.panes.nodes.get(place);
    markOnly(byId("graph"), "visited", done.map(node));
    markOnly(byId("graph"), "failed", step.kind === "failed" ? [node(step)] : []);
    markOnly(byId("steps"), "chosen", [this.rows[this.index]]);
    scrollWithin(byId("steps"), this.rows[this.index]);
    byId("scrubber").value = this.index;
    byId("position").textContent = `${step.number} of ${this.steps.at(-1).number}`;
    byId("step").replaceChildren(...this.details(step));
    this.panes.choose(step.place);
  }

  *details(step) {
    const trace = this.panes.trace(step.place, step.instances);
    if (trace) yield element("p", "trace", trace + attempt(step));
    if (step.kind === "failed") {
      const [headline, ...account] = step.note.split("\n");
      yield element("p", "error", headline);
      if (account.length) yield element("pre", "", account.join("\n"));
    } else if (step.note) {
      yield element("p", "note", step.note);
    } else if (step.kind === "done" && !step.changes.length) {
      yield element("p", "note", "It changed nothing.");
    }
    yield* fields("Changed", "changes", step.changes.map((one) => [one.field, ...difference(one)]));
    yield* fields(step.changes.length ? "Unchanged" : "State", "state", step.state);
    if (step.unshown) yield element("p", "note", `${step.unshown} more fields were not kept.`);
  }
}

function attempt(step) {
  return step.attempt ? ` (attempt ${step.attempt + 1})` : "";
}

function summary({ kind, place, note, changes }) {
  if (kind === "enter") return place === ROOT ? "" : "begins";
  const change = ({ field, after, grew }) => `${field} ${grew ? "+=" : "="} ${after}`;
  return (note.split("\n")[0] || changes.map(change).join(", ")).slice(0, 160);
}

function* difference({ before, after, grew }) {
  if (before !== null) yield element(grew ? "div" : "del", "", before);
  yield element("ins", grew ? "grew" : "", after);
}

function* fields(heading, className, rows) {
  if (!rows.length) return;
  const cells = ([field, ...value]) => [element("dt", "", field), element("dd", "", ...value)];
  yield element("h3", "", heading);
  yield element("dl", className, ...rows.flatMap(cells));
}
