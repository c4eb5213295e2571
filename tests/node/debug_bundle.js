// Hits a breakpoint in flow.fxb by each spelling of its source's path, before and after deleting it.
// Usage: node debug_bundle.js PYTHON LAUNCHER FOLDER

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const [python, launcher, cwd] = process.argv.slice(2);
const source = path.join(cwd, "flow.yaml");
const text = fs.readFileSync(source, "utf8");

async function session(folder, input) {
  const client = new DebugClient(python, launcher, "fixir", { cwd });
  client.defaultTimeout = 60000;
  await client.start();
  try {
    const launch = { program: path.join(folder, "flow.fxb"), handlers: "handlers.py", input };
    const location = { path: path.join(folder, "flow.yaml"), line: 6 };
    const [, , trace] = await client.hitBreakpoint(launch, location);
    assert.equal((await client.evaluateRequest({ expression: "x" })).body.result, "4");
    const { sourceReference } = trace.body.stackFrames[0].source;
    if (sourceReference) {
      assert.equal((await client.sourceRequest({ sourceReference })).body.content, text);
    }
    console.log(sourceReference ? "embedded" : "file");
  } finally {
    await client.stop();
  }
}

async function main() {
  for (const deleted of [false, true]) {
    if (deleted) fs.rmSync(source);
    await session(cwd, { a: 4 });
    await session(".", '{"a": 4}');
  }
}

main().then(
  () => process.exit(),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
