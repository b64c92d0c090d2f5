// Calls the tools through the official SDK, which checks each result against its tool's output schema.
// Usage: node client.mjs MONITOR BUSY_PID DISPOSABLE_PID

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command = "", busyText, disposableText] = process.argv.slice(2);
const [busy, disposable] = [Number(busyText), Number(disposableText)];

const client = new Client({ name: "monitor-test", version: "1" });
/** @type {Error[]} */
const protocolErrors = [];
client.onerror = (/** @type {Error} */ error) => protocolErrors.push(error);
await client.connect(
  new StdioClientTransport({
    command,
    args: ["mcp", "serve", "--toolset", "processes,machines"],
    env: /** @type {Record<string, string>} */ (process.env),
  }),
);
const { tools } = await client.listTools();
const uncalled = new Set(tools.map((tool) => tool.name));
assert.ok(tools.every((tool) => tool.outputSchema));

/**
 * @param {string} name
 * @param {Record<string, unknown>} input
 * @param {import("@modelcontextprotocol/sdk/shared/protocol.js").RequestOptions} [options]
 * @returns {Promise<Record<string, any>>}
 */
async function call(name, input = {}, options = undefined) {
  uncalled.delete(name);
  const result = await client.callTool({ name, arguments: input }, undefined, options);
  assert.ok(result.structuredContent, `${name} gave no structured content`);
  return { ...result.structuredContent, isError: result.isError === true };
}

/** @type {[string, Record<string, unknown>][]} */
const ordinary = [
  ["monitor_snapshot", {}],
  ["monitor_snapshot", { compact: true }],
  ["monitor_processes", {}],
  ["monitor_doctor", {}],
  ["monitor_issue", { id: "ISS-0000000000000000" }],
  ["monitor_record", { pid: busy, confirm: true, duration: 1 }],
  ["monitor_profile_capture", { pid: busy, confirm: true, type: "goroutine" }],
  ["process_kill", { pid: busy, confirm: false }],
  ["system_summary", {}],
  ["processes_top", {}],
  ["processes_search", { pattern: "." }],
  ["process_info", { pid: busy }],
  ["threshold_set", { cpu: 95, mem: 95, disk: 95, confirm: true }],
  ["threshold_get", {}],
  ["config_set", { theme: "dark", confirm: true }],
  ["config_get", {}],
  ["process_alerts", {}],
  ["alerts_status", {}],
  ["plugin_status", {}],
  ["system_status", {}],
  ["processes", {}],
  ["open_ports", {}],
  ["alerts", {}],
  ["alerts_history", {}],
];
for (const [index, result] of (await Promise.all(ordinary.map(([name, input]) => call(name, input)))).entries()) {
  assert.equal(result.isError, false, `${ordinary[index]?.[0]}: ${result.message}`);
}
assert.equal((await call("process_info", { pid: 0 })).error, "invalid_argument");

/** @type {number[]} */
const progress = [];
const onprogress = (/** @type {{progress: number}} */ notice) => progress.push(notice.progress);
const analysis = await call("monitor_analyze", { pid: busy, window_seconds: 4 }, { onprogress });
assert.equal(analysis.diagnoses[0].symptom, "cpu");
assert.ok(progress.length > 0, "no progress was reported");

const profile = await call("monitor_profile_capture", { pid: busy, confirm: true, type: "cpu", duration: 3 });
assert.equal(profile.artifact.verified, true);
const report = await call("monitor_investigate", { pid: busy, confirm: true });
assert.match(report.finding.culprit.func, /renderCatalog/);
assert.equal((await call("monitor_issues")).total, 1);
assert.equal((await call("monitor_issue", { id: report.issue.id })).occurrences.length, 1);

assert.deepEqual((await client.listResources()).resources.map((resource) => resource.uri), [report.stash.uri]);
assert.equal((await client.listResourceTemplates()).resourceTemplates.length, 2);
const [bundle] = (await client.readResource({ uri: report.stash.uri })).contents;
assert.ok(bundle && "text" in bundle && JSON.parse(bundle.text).verified);

await assert.rejects(call("monitor_analyze", { window_seconds: 60 }, { signal: AbortSignal.timeout(200) }));
assert.equal((await call("monitor_kill", { pid: disposable, confirm: true })).outcome, "terminated");

// A scan sends packets, so it is tested on a network of its own.
assert.deepEqual([...uncalled], ["network_scan"]);
await client.close();
// A last progress notice may cross its own result on the way.
assert.deepEqual(protocolErrors.filter((error) => !error.message.includes("progress notification")), []);
