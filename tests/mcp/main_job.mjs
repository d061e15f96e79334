// usage: node main_job.mjs handshake|discover COMMAND [ARGUMENT]...
//
// Repairs tools/sample/bookings, the current directory, through one of the official clients: the
// SDK, which begins with initialize, or its successor, which asks server/discover.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const [form, command, ...args] = process.argv.slice(2);
const modern = form === "discover";
const base = `@modelcontextprotocol/${modern ? "client" : "sdk/client"}`;
const { Client } = await import(modern ? base : `${base}/index.js`);
const { StdioClientTransport } = await import(modern ? `${base}/stdio` : `${base}/stdio.js`);

const patient = { timeout: 120_000 };
const client = new Client(
  { name: "snapfs-tests", version: "1" },
  modern ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {},
);
const errors = [];
client.onerror = (error) => errors.push(error.message);
await client.connect(new StdioClientTransport({ command, args, env: process.env }), patient);

function start(name, parameters, options) {
  const request = { name, arguments: parameters };
  options = { ...patient, ...options };
  return modern ? client.callTool(request, options) : client.callTool(request, undefined, options);
}

async function call(name, parameters = {}) {
  const result = await start(name, parameters);
  assert.equal(result.isError, false, result.content[0].text);
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  return result.structuredContent;
}

assert.equal(client.getServerVersion().name, "snapfs");
assert.match(client.getInstructions(), /fork/);
const tools = (await client.listTools(undefined, patient)).tools.map((tool) => tool.name);

const [{ name: project }] = (await call("workspaces")).workspaces;
await call("fork", { ref: project, name: "work" });
const test = "python3 -B -m unittest";
const failed = await call("run", { workspace: "work", command: test });
assert.equal(failed.exit, 1);
assert.match(failed.stderr, /does_not_shorten_it/);

await call("run", { workspace: "work", command: "rm -rf ./*" });
await call("undo", { workspace: "work" });
const patches = [1, 2, 3].map((number) =>
  readFileSync(new URL(`../../tools/sample/fixes/fix-${number}.patch`, import.meta.url), "utf8"),
);
const { winner, candidates } = await call("explore", { ref: "work", test, patches });
assert.deepEqual(candidates.map((candidate) => candidate.passed), [false, true, false]);
await call("merge", { workspace: "work", ref: winner });
assert.match((await call("diff", { ref: "work" })).patch, /^\+.*max\(/m);
assert.equal((await call("run", { workspace: "work", command: test })).exit, 0);

const missing = await start("read", { ref: "wrok", path: "bookings.py" });
assert.equal(missing.isError, true);
assert.match(missing.structuredContent.error.message, /did you mean "work"/);
await assert.rejects(start("no_such_tool", {}), { code: -32602 });
assert.deepEqual(errors, []);

// A run that never ends reports progress, holds up no other call, and ends when it is cancelled.
const abort = new AbortController();
let endless;
await new Promise((onprogress) => {
  const options = { signal: abort.signal, onprogress };
  endless = start("run", { workspace: "work", command: "sleep 600" }, options);
});
let running = [];
while (!running.length) ({ running } = await call("log", { workspace: "work" }));
abort.abort();
await assert.rejects(endless);
assert.equal((await call("output", { run: running[0].run, wait_seconds: 100 })).reason, "killed");

if (tools.includes("apply")) await call("apply", { ref: "work" });
await client.close();
console.log(JSON.stringify({ tools }));
