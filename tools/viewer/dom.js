// Small helpers over the document.

const all = (selector) => [...document.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Make an element. Children that are strings stay text: nothing here ever parses markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function link(text, followed) {
  const made = element("button", "link", text);
  made.addEventListener("click", followed);
  return made;
}

/** Give a pane new contents, and show them from their beginning. */
function fill(pane, children) {
  pane.replaceChildren();
  for (const child of children) pane.append(child);
  pane.scrollTo(0, 0);
}

/** Give `className` to `elements`, and take it from all else within `scope`. */
function markOnly(scope, className, elements) {
  for (const old of scope.querySelectorAll(`.${className}`)) old.classList.remove(className);
  for (const marked of elements) marked?.classList.add(className);
}

function scrollWithin(pane, target) {
  if (!target) return;
  // Rows out of sight have only an estimated height, so the way there must be measured again.
  const chunk = target.closest(".chunk");
  markOnly(pane, "measured", [chunk?.previousElementSibling, chunk, chunk?.nextElementSibling]);
  const view = pane.getBoundingClientRect();
  const { top, bottom } = target.getBoundingClientRect();
  const hidden = top < view.top + 24 || bottom > view.bottom;
  if (hidden) pane.scrollTop += top - view.top - view.height / 3;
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
