// Debugs examples/debugging through `fixir dap` with Visual Studio Code's own test client.
// Usage: node debug_adapter.js PYTHON LAUNCHER EXAMPLE_FOLDER

const assert = require("node:assert/strict");
const path = require("node:path");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const [python, launcher, folder] = process.argv.slice(2);
const program = path.join(folder, "invoices.yaml");
const client = new DebugClient(python, launcher, "fixir");
client.defaultTimeout = 60000;

async function move(request, threadId) {
  const [stopped] = await Promise.all([client.waitForEvent("stopped"), client[request]({ threadId })]);
  const trace = await client.stackTraceRequest({ threadId: stopped.body.threadId });
  return { ...stopped.body, frames: trace.body.stackFrames };
}

async function state(frame) {
  const { scopes } = (await client.scopesRequest({ frameId: frame.id })).body;
  const { variables } = (await client.variablesRequest(scopes[0])).body;
  return Object.fromEntries(variables.map(({ name, value }) => [name, value]));
}

async function main() {
  await client.start();
  const launch = { program, handlers: path.join(folder, "handlers.py") };
  const moved = { path: program, line: 52 };
  await client.hitBreakpoint(launch, { path: program, line: 53 }, moved, moved);

  const breakpoints = [{ line: 35, condition: "currency == 'JPY'" }];
  await client.setBreakpointsRequest({ source: { path: program }, breakpoints });
  const { threadId, frames } = await move("continueRequest", 1);
  assert.deepEqual(frames.map((frame) => frame.name), ["bill[1] > price_postage", "bill"]);
  const { threads } = (await client.threadsRequest()).body;
  assert.equal(threads.find((thread) => thread.id === threadId).name, "bill[1]");

  const inside = await move("stepInRequest", threadId);
  assert.deepEqual(inside.frames.map((frame) => frame.line), [13, 35, 52]);
  assert.equal(inside.frames[0].source.path, program);
  assert.equal((await state(inside.frames[0])).currency, '"EUR"');
  assert.equal((await state(inside.frames[1])).currency, '"JPY"');

  const visited = [];
  for (const request of ["nextRequest", "stepBackRequest", "stepOutRequest", "reverseContinueRequest"]) {
    const stop = await move(request, threadId);
    assert.equal(stop.threadId, threadId);
    visited.push(stop.frames[0].line);
  }
  assert.deepEqual(visited, [14, 13, 39, 35]);
  const sum = await client.evaluateRequest({ expression: "goods + postage" });

  await Promise.all([client.waitForEvent("terminated"), client.continueRequest({ threadId })]);
  console.log(sum.body.result);
}

main()
  .catch((error) => {
    console.error(error);
    process.exitCode = 1;
  })
  .then(() => client.stop())
  .then(() => process.exit());
