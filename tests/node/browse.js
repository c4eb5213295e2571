// Keeps one headless browser open. For each line of its input it opens a page of `fixir view`,
// acts on it, and prints what the page shows as a line of JSON.
//
//     echo '["page.html", [["click", ".node", "write"], ["press", "End"]]]' |
//         node browse.js firefox /usr/bin/firefox-esr

const { createInterface } = require("node:readline");
const { pathToFileURL } = require("node:url");
const puppeteer = require("puppeteer-core");

// No telemetry, no background requests, and no name is ever looked up.
const OFFLINE = {
  chrome: {
    args: [
      ...["--disable-background-networking", "--disable-component-update", "--disable-sync"],
      ...["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
      ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []), // Chromium has no sandbox for root.
    ],
  },
  firefox: {
    extraPrefsFirefox: {
      "app.normandy.enabled": false,
      "browser.region.network.url": "",
      "datareporting.healthreport.uploadEnabled": false,
      "datareporting.usage.uploadEnabled": false,
      "dom.push.connection.enabled": false,
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
      "network.dns.disabled": true,
      "network.trr.mode": 5,
      "services.settings.server": "data:,#remote-settings-dummy/v1",
      "toolkit.telemetry.unified": false,
    },
  },
};

const ACTIONS = {
  click: async (page, ...target) => page.mouse.click(...(await page.evaluate(pointAt, ...target))),
  async dblclick(page, ...target) {
    await page.mouse.click(...(await page.evaluate(pointAt, ...target)), { count: 2 });
  },
  press: (page, key) => page.keyboard.press(key),
  type: (page, text) => page.keyboard.type(text),
  async select(page, selector, text) {
    const valueOf = (options, text) => options.find((one) => one.text.startsWith(text)).value;
    await page.select(selector, await page.$$eval(`${selector} option`, valueOf, text));
  },
  scroll: (page, selector) => page.$eval(selector, (pane) => pane.scrollTo(0, pane.scrollHeight)),
  resize: (page, width, height) => page.setViewport({ width, height }),
  screenshot: (page, path) => page.screenshot({ path }),
  async drag(page, dx, dy) {
    await page.mouse.move(100, 300);
    await page.mouse.down();
    await page.mouse.move(100 + dx, 300 + dy, { steps: 2 });
    await page.mouse.up();
  },
  async wheel(page, deltaY) {
    await page.mouse.move(100, 300);
    const before = await page.$eval("#graph > g", (scene) => scene.getAttribute("transform"));
    await page.mouse.wheel({ deltaY });
    await page.waitForSelector(`#graph > g:not([transform="${before}"])`);
  },
};

/** Runs within the page. Return a point on the first match whose own text begins with `text`. */
function pointAt(selector, text = "") {
  const matches = [...document.querySelectorAll(selector)];
  const found = matches.find((one) => one.textContent.trim().startsWith(text));
  if (!found) throw new Error(`nothing is ${selector} with the text ${text}`);
  const path = found.querySelector(".line");
  if (path) {
    const { x, y } = path.getPointAtLength(path.getTotalLength() - 3).matrixTransform(path.getScreenCTM());
    return [x, y];
  }
  if (!found.closest("svg")) found.scrollIntoView({ block: "center" });
  const [{ x, y, width, height }] = (found.querySelector("text") ?? found).getClientRects();
  return [x + width / 2, y + height / 2];
}

/** Runs within the page. */
async function observe() {
  await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  const all = (selector) => [...document.querySelectorAll(selector)];
  const visible = (selector) => all(selector).filter((found) => found.checkVisibility());
  const texts = (selector) => all(selector).map((found) => found.textContent);
  const names = (selector) => all(selector).map((node) => node.querySelector(".name").firstChild.data);
  const boxOf = (selector) => document.querySelector(selector)?.getBoundingClientRect();
  const holds = (view, box) =>
    box.left >= view.left && box.right <= view.right && box.top >= view.top && box.bottom <= view.bottom;
  const inSight = (pane) => {
    const [view, box] = [boxOf(pane), boxOf(`${pane} .chosen:not(.edge)`)];
    return Boolean(box) && box.bottom > view.top && box.top < view.bottom;
  };
  const overflows = (text) => text.getBBox().width > text.parentNode.querySelector("rect").getBBox().width;
  const screen = new DOMRect(0, 0, innerWidth, innerHeight);
  const { a: scale, e: x, f: y } = document.querySelector("#graph > g").getCTM();
  return {
    nodes: names("#graph .node"),
    ports: texts("#graph .port"),
    labels: texts("#graph .edge text"),
    overflowing: all("#graph .node text").filter(overflows).length,
    chosen: names("#graph .node.chosen"),
    related: names("#graph .node.related"),
    found: names("#graph .node.found"),
    visited: names("#graph .node.visited"),
    failed: names("#graph .node.failed"),
    lines: Object.fromEntries(["chosen", "feeding", "failed"].map((mark) => [mark, texts(`.edge.${mark} title`).sort()])),
    selection: texts("#selection > div"),
    matches: texts("#matches")[0],
    cases: texts("#case option"),
    source: texts("#source .chosen").join(""),
    wholeSource: texts("#source .row, #source .note").join("\n"),
    listing: texts("#listing .chosen").map((line) => line.trim()),
    inSight: ["#graph", "#source", "#listing"].filter(inSight),
    scrolled: visible(".pane").filter((pane) => pane.scrollTop).map((pane) => pane.id),
    offScreen: visible(":is(button, input, select):not(.link)")
      .filter((control) => !holds(screen, control.getBoundingClientRect()))
      .map((control) => control.outerHTML),
    camera: { scale, x, y },
    fitted: holds(boxOf("#graph"), boxOf("#graph > g")),
    run: visible("#outcome, #count").map((found) => found.textContent),
    rows: all("#steps li").map((row) => [...row.childNodes].map((part) => part.textContent.trim()).filter(Boolean).join(" | ")),
    step: texts("#step > p"),
    changes: texts("#step .changes :is(dt, del, ins)"),
    marked: texts("#step mark"),
    state: texts("#step .state > *"),
    tags: [...new Set(all("body *").map((found) => found.localName))],
    scripts: document.scripts.length,
  };
}

/** Runs within the page. Return the lowest contrast of any text with its ground, by WCAG 2. */
function lowestContrast() {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const linear = (byte) => (byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const ground = (found) => {
    const shape = found.closest("g")?.querySelector("rect");
    const colour = shape ? getComputedStyle(shape).fill : getComputedStyle(found).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? ground(found.parentElement) : colour;
  };
  const contrast = (found, part) => {
    const ink = getComputedStyle(found, part)[found.closest("svg") ? "fill" : "color"];
    const [a, b] = [ink, ground(found)].map((colour) => luminance(colour) + 0.05);
    return Math.max(a / b, b / a);
  };
  const worded = [...document.querySelectorAll("header *, main *:not(title, option)")].filter((found) =>
    [...found.childNodes].some((child) => child.data?.trim()),
  );
  const prefixed = [...document.querySelectorAll(".row, del, ins")];
  const ratios = [...worded.map((one) => contrast(one)), ...prefixed.map((one) => contrast(one, "::before"))];
  return ratios.reduce((a, b) => Math.min(a, b));
}

async function visit(browser, path, actions) {
  const page = await browser.newPage();
  const [address, problems, views] = [pathToFileURL(path).href, [], []];
  try {
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(String(error)));
    page.on("request", (request) => request.url() === address || problems.push(request.url()));
    await page.goto(address);
    views.push(await page.evaluate(observe));
    for (const [action, ...details] of actions) {
      if (action === "contrast") {
        await page.$eval("html", (root, scheme) => (root.style.colorScheme = scheme), details[0]);
        views.push(await page.evaluate(lowestContrast));
      } else {
        await ACTIONS[action](page, ...details);
        views.push(await page.evaluate(observe));
      }
    }
  } catch (error) {
    problems.push(error.stack);
  }
  await page.close();
  return { problems, views };
}

async function main(name, executablePath) {
  const browser = await puppeteer.launch({
    browser: name,
    executablePath,
    defaultViewport: { width: 1600, height: 1000 },
    ...OFFLINE[name],
  });
  try {
    for await (const line of createInterface({ input: process.stdin })) {
      console.log(JSON.stringify(await visit(browser, ...JSON.parse(line))));
    }
  } finally {
    await browser.close();
  }
}

main(...process.argv.slice(2));
