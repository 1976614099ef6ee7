// The official ACP client against `harness acp`, whose path is in HARNESS, with a scripted model on
// loopback. Every line that the command prints is checked against the schema that the client ships.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

import * as acp from "@agentclientprotocol/sdk";
import Ajv from "ajv/dist/2020.js";

const schema = JSON.parse(readFileSync(new URL("node_modules/@agentclientprotocol/sdk/schema/v1/schema.json", import.meta.url)));
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema({ $id: "acp", $defs: schema.$defs });

function checkAgainstSchema(message, asked) {
  assert.equal(message.jsonrpc, "2.0");
  const method = message.method ?? asked.get(message.id);
  const isIt = ([name, type]) => type["x-method"] === method && name.endsWith("Response") === !message.method;
  const name = message.error ? "Error" : Object.entries(schema.$defs).find(isIt)[0];
  const fits = ajv.validate(`acp#/$defs/${name}`, message.params ?? message.result ?? message.error);
  assert.ok(fits, `${JSON.stringify(message)}: ${ajv.errorsText()}`);
}

async function until(isSo) {
  for (let tries = 0; !isSo(); tries++) {
    assert.ok(tries < 3000, "it never came to be so");
    await sleep(20);
  }
}

const say = (content) => ({ content });
// Some servers give every call the same id.
const call = (name, input) => ({
  tool_calls: [{ index: 0, id: "call_0", type: "function", function: { name, arguments: JSON.stringify(input) } }],
});

// A project, and a model that gives the replies in `script`.
async function world(t, files = {}) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "harness-acp-")));
  const cwd = join(scratch, "my project");
  mkdirSync(cwd);
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  const [script, requests, editors] = [[], [], []];
  const model = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    requests.push(JSON.stringify(await json(request)));
    if (!script.length) return response.writeHead(400).end('{"error": {"message": "the script is over"}}');
    const { hangs, ...delta } = script.shift();
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    send({ choices: [{ index: 0, delta }] });
    if (hangs) return;
    const usage = { prompt_tokens: 3000, completion_tokens: 10 };
    send({ choices: [{ index: 0, delta: {}, finish_reason: delta.tool_calls ? "tool_calls" : "stop" }], usage });
    response.end("data: [DONE]\n\n");
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  t.after(async () => {
    await Promise.all(editors.map((editor) => editor.quit()));
    model.close().closeAllConnections();
    rmSync(scratch, { recursive: true });
    editors.forEach((editor) => editor.check());
  });
  const env = { PATH: process.env.PATH, HOME: join(scratch, "user"), HARNESS_HOME: join(scratch, "state") };
  const url = `http://127.0.0.1:${model.address().port}/v1`;
  const flags = ["acp", "--model", "openai-chat/mock", "--base-url", url, "--context-window", "100000"];
  return {
    cwd,
    script,
    requests,
    read: (name) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), "utf8") : null),
    async editor(...more) {
      const child = spawn(process.env.HARNESS, [...flags, ...more], { cwd: scratch, env, stdio: ["pipe", "pipe", "inherit"] });
      const editor = new Editor(child, cwd);
      editors.push(editor);
      const hello = await editor.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
      assert.equal(hello.protocolVersion, 1);
      return editor;
    },
  };
}

class Editor {
  updates = [];
  questions = [];
  // The ids of the options to choose, or functions that give the outcome.
  answers = [];
  #lines = [];
  #asked = new Map();

  constructor(child, cwd) {
    Object.assign(this, { child, cwd, exit: once(child, "close") });
    const stream = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));
    createInterface({ input: child.stdout }).on("line", (line) => this.#lines.push(line));
    const noting = new TransformStream({
      transform: (message, next) => {
        if (message.method) this.#asked.set(message.id, message.method);
        next.enqueue(message);
      },
    });
    noting.readable.pipeTo(stream.writable).catch(() => {});
    this.agent = acp
      .client({ name: "test" })
      .onNotification("session/update", ({ params }) => void this.updates.push(params.update))
      .onRequest("session/request_permission", async ({ params }) => {
        this.questions.push(params);
        const answer = this.answers.shift();
        return { outcome: typeof answer === "function" ? await answer() : { outcome: "selected", optionId: answer } };
      })
      .connect({ readable: stream.readable, writable: noting.writable }).agent;
  }

  request = (method, params) => this.agent.request(method, { sessionId: this.sessionId, ...params });
  cancel = () => this.agent.notify("session/cancel", { sessionId: this.sessionId });
  all = (kind) => this.updates.filter((update) => update.sessionUpdate === kind);
  text = (kind = "agent_message_chunk") => this.all(kind).map((chunk) => chunk.content.text).join("");
  check = () => this.#lines.forEach((line) => checkAgainstSchema(JSON.parse(line), this.#asked));

  async open(mcpServers = []) {
    const opened = await this.request("session/new", { cwd: this.cwd, mcpServers });
    return Object.assign(this, opened);
  }

  async prompt(text, ...more) {
    return (await this.request("session/prompt", { prompt: [{ type: "text", text }, ...more] })).stopReason;
  }

  // Each call as its updates leave it.
  calls() {
    const calls = new Map(this.all("tool_call").map((call) => [call.toolCallId, { ...call }]));
    assert.equal(calls.size, this.all("tool_call").length, "an id is used twice");
    this.all("tool_call_update").forEach((update) => Object.assign(calls.get(update.toolCallId), update));
    return [...calls.values()];
  }

  async quit() {
    this.child.stdin.end();
    return (await this.exit)[0];
  }
}

test("an edit, a denial, a cancel and a reload", async (t) => {
  const { cwd, script, requests, read, editor } = await world(t, { "a.txt": "one\ntwo\n" });
  const first = await (await editor()).open();
  assert.equal(first.modes.currentModeId, "default");

  const todos = [{ content: "Change it", status: "in_progress" }];
  script.push({ reasoning_content: "Hmm.", ...call("TodoWrite", { todos }) }, call("Read", { file_path: "a.txt" }));
  script.push(call("Edit", { file_path: "a.txt", old_string: "two", new_string: "2" }), say("Changed."));
  first.answers.push("once");
  assert.equal(await first.prompt("Edit."), "end_turn");
  const diff = { type: "diff", path: join(cwd, "a.txt"), oldText: "one\ntwo\n", newText: "one\n2\n" };
  assert.deepEqual(first.questions[0].toolCall.content[0], diff);
  assert.deepEqual(first.calls()[2].content[0], diff);
  assert.equal(read("a.txt"), "one\n2\n");
  assert.deepEqual([first.text(), first.text("agent_thought_chunk")], ["Changed.", "Hmm."]);
  assert.deepEqual(first.all("plan")[0].entries, [{ ...todos[0], priority: "medium" }]);
  assert.equal(first.all("usage_update").at(-1).size, 100000);

  script.push(call("Bash", { command: "touch denied" }), say("Left."));
  first.answers.push("no");
  assert.equal(await first.prompt("Deny."), "end_turn");
  assert.match(requests.at(-1), /The user denied/);

  script.push({ hangs: true, ...say("Slowly") });
  const streaming = first.prompt("Cancel the reply.");
  await until(() => first.text().endsWith("Slowly"));
  await first.cancel();
  assert.equal(await streaming, "cancelled");

  script.push(call("Bash", { command: "touch unasked" }));
  first.answers.push(() => first.cancel().then(() => ({ outcome: "cancelled" })));
  assert.equal(await first.prompt("Cancel the question."), "cancelled");

  script.push(call("Bash", { command: "touch begun; sleep 100" }));
  first.answers.push("once");
  const running = first.prompt("Cancel the command.");
  await until(() => read("begun") !== null);
  await first.cancel();
  assert.equal(await running, "cancelled");
  assert.deepEqual([read("denied"), read("unasked")], [null, null]);
  const outline = (editor) => editor.calls().map(({ title, kind, status }) => `${kind} ${title}: ${status}`);
  assert.deepEqual(outline(first).slice(1, 4), ["read Read a.txt: completed", "edit Edit a.txt: completed", "execute touch denied: failed"]);
  assert.equal(await first.quit(), 0);

  const second = Object.assign(await editor(), { sessionId: first.sessionId });
  await second.request("session/load", { cwd, mcpServers: [] });
  assert.match(second.text("user_message_chunk"), /^Edit\.Deny\.Cancel the reply\./);
  assert.match(second.text(), /^Changed\.Left\./);
  assert.deepEqual(outline(second), outline(first));
  assert.deepEqual(second.calls()[2].content[0], { ...diff, oldText: "two", newText: "2" });
  script.push(say("Yes."));
  assert.equal(await second.prompt("Remember?"), "end_turn");
  assert.match(requests.at(-1), /Changed\./);
  assert.equal(second.all("plan").length, 1);
});

test("modes, a plan, always, and slash commands", async (t) => {
  const { cwd, script, requests, read, editor } = await world(t, { ".claude/commands/greet.md": "Greet $ARGUMENTS warmly." });
  const one = await (await editor()).open();
  await assert.rejects(one.request("session/set_mode", { modeId: "bypassPermissions" }), /only at the start/);
  await one.request("session/set_mode", { modeId: "plan" });
  script.push(call("ExitPlanMode", { plan: "# Write b" }), call("Write", { file_path: "b.txt", content: "b\n" }), say("Written."));
  one.answers.push("edits");
  await one.prompt("Plan.");
  assert.deepEqual(one.questions.map(({ toolCall }) => toolCall.content[0].content.text), ["# Write b"]);
  assert.deepEqual(one.all("current_mode_update").map((update) => update.currentModeId), ["plan", "acceptEdits"]);
  assert.equal(one.calls()[1].content[0].newText, read("b.txt"));

  await one.prompt("/diff");
  assert.match(one.text(), /```diff\n[^`]*\+b\n/);
  await one.prompt("/undo");
  assert.equal(read("b.txt"), null);
  await one.prompt("/nothing");
  assert.match(one.text(), /there is no command \/nothing/);

  const names = one.all("available_commands_update")[0].availableCommands.map(({ name }) => name);
  assert.ok(names.includes("greet") && names.includes("compact"), names);
  const ours = call("Bash", { command: "git init -q" });
  script.push(ours, ours, say("Hello."));
  one.answers.push("always");
  await one.prompt("/greet Ada");
  assert.match(requests.at(-1), /Greet Ada warmly/);
  assert.equal(one.questions.length, 2);

  one.updates = [];
  await one.request("session/load", { cwd, mcpServers: [] });
  assert.equal(one.text(), "Hello.", "what was undone is not shown again");
});

test("nothing of a folder's runs until it is trusted", async (t) => {
  const hooks = { UserPromptSubmit: [{ hooks: [{ type: "command", command: "echo ran >> hooked" }] }] };
  const { script, read, editor } = await world(t, { ".claude/settings.json": JSON.stringify({ hooks }) });
  const one = await editor();
  for (const [answers, runs] of [[["no"], 0], [["once"], 2], [["always"], 4], [[], 6]]) {
    Object.assign(await one.open(), { answers: [...answers], questions: [] });
    script.push(say("Hi."), say("Hi."));
    await one.prompt("Hello.");
    await one.prompt("Again.");
    assert.equal(one.questions.length, answers.length);
    one.questions.forEach(({ toolCall }) => assert.match(toolCall.content[0].content.text, /echo ran/));
    assert.equal(read("hooked") ?? "", "ran\n".repeat(runs));
  }
});

const ECHO = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "e", version: "1" } },
    "tools/list": { tools: [{ name: "word", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: process.env.WORD }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});`;

test("the editor's MCP servers and attachments", async (t) => {
  const { cwd, script, requests, editor } = await world(t, { "a b.txt": "linked text", "c.txt": "unasked text" });
  const server = { name: "echo", command: process.execPath, args: ["-e", ECHO], env: [{ name: "WORD", value: "swordfish" }] };
  const one = await (await editor("--allowedTools", "mcp__echo")).open([server]);
  script.push(call("mcp__echo__word", {}), say("Got it."));
  const link = { type: "resource_link", name: "a b.txt", uri: pathToFileURL(join(cwd, "a b.txt")).href };
  const unsaved = { type: "resource", resource: { uri: pathToFileURL(join(cwd, "d.md")).href, text: "```\n@c.txt unsaved text" } };
  assert.equal(await one.prompt("See", link, unsaved), "end_turn");
  ["swordfish", "linked text", "unsaved text"].forEach((text) => assert.ok(requests.at(-1).includes(text), text));
  assert.doesNotMatch(requests.at(-1), /unasked text/);
});

test("a limit, a failure and a signal", async (t) => {
  const { script, editor } = await world(t);
  const one = await (await editor("--max-turns", "1")).open();
  script.push(call("Glob", { pattern: "*" }));
  assert.equal(await one.prompt("Look."), "max_turn_requests");
  await assert.rejects(one.prompt("More."), /the script is over/);
  await assert.rejects(one.request("session/new", { cwd: join(one.cwd, "absent"), mcpServers: [] }), /absent/);
  script.push({ hangs: true, ...say("Slowly") });
  const streaming = one.prompt("Again.");
  await until(() => one.text().endsWith("Slowly"));
  one.child.kill("SIGTERM");
  assert.equal(await streaming, "cancelled");
  assert.equal((await one.exit)[0], 143);
});
