// Opens a page of `fixir view` in headless Chromium, acts on it, and prints what it shows as JSON.
//
//     node browse.js CHROMIUM PAGE '[["click", "#graph .node"], ["press", "End"]]'

const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const ACTIONS = {
  click: (page, selector) => page.locator(selector).first().click(),
  dblclick: (page, selector) => page.locator(selector).first().dblclick(),
  press: (page, key) => page.keyboard.press(key),
  async drag(page, dx, dy) {
    await page.mouse.move(100, 300);
    await page.mouse.down();
    await page.mouse.move(100 + dx, 300 + dy, { steps: 2 });
    await page.mouse.up();
  },
  async wheel(page, pixels) {
    await page.mouse.move(100, 300);
    const before = await page.locator("#graph > g").getAttribute("transform");
    await page.mouse.wheel(0, pixels);
    await page.locator(`#graph > g:not([transform="${before}"])`).waitFor();
  },
};

/** Runs within the page. */
function observe() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((found) => found.textContent);
  const names = (selector) =>
    all(selector).map((node) => node.querySelector("text").firstChild.data);
  const inSight = (pane) => {
    const view = document.querySelector(pane).getBoundingClientRect();
    const box = document.querySelector(`${pane} .chosen:not(.edge)`)?.getBoundingClientRect();
    return Boolean(box) && box.bottom > view.top && box.top < view.bottom;
  };
  const overflows = (node) =>
    node.querySelector("text").getBBox().width > node.querySelector("rect").getBBox().width;
  const { a: scale, e: x, f: y } = document.querySelector("#graph > g").getCTM();
  return {
    nodes: names("#graph .node"),
    labels: texts("#graph .edge text"),
    overflowing: all("#graph .node").filter(overflows).length,
    chosen: names("#graph .node.chosen"),
    copies: names("#graph .node.copy"),
    visited: names("#graph .node.visited"),
    failed: names("#graph .node.failed"),
    selection: texts("#selection > div"),
    source: texts("#source .chosen").join(""),
    wholeSource: texts("#source .row, #source .note").join("\n"),
    listing: texts("#listing .chosen").map((line) => line.trim()),
    inSight: ["#graph", "#source", "#listing"].filter(inSight),
    camera: { scale, x, y },
    run: texts("#run > h2:first-child > :not(button), #steps .gap"),
    step: texts("#step > p"),
    changes: texts("#step .changes :is(dt, del, ins)"),
    state: texts("#step .state > *"),
    tags: [...new Set(all("body *").map((found) => found.localName))],
    scripts: document.scripts.length,
  };
}

async function main(executablePath, path, actions) {
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage({ viewport: { width: 1600, height: 1000 } });
    const [address, problems] = [pathToFileURL(path).href, []];
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(String(error)));
    page.on("request", (request) => request.url() === address || problems.push(request.url()));
    await page.goto(address);
    const views = [await page.evaluate(observe)];
    for (const [action, ...details] of JSON.parse(actions)) {
      await ACTIONS[action](page, ...details);
      views.push(await page.evaluate(observe));
    }
    console.log(JSON.stringify({ problems, views }));
  } finally {
    await browser.close();
  }
}

main(...process.argv.slice(2));
