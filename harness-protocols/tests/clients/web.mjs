// Other people's clients against the test server, whose path is in HARNESS_TEST_SERVER.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { HttpAgent } from "@ag-ui/client";
import * as ai from "ai";

const folder = mkdtempSync(join(tmpdir(), "harness-clients-"));
let server, base;

async function start(port = "0") {
  server = spawn(process.env.HARNESS_TEST_SERVER, [folder, port], { stdio: ["ignore", "pipe", "inherit"] });
  base = String((await once(server.stdout, "data"))[0]).trim();
}

async function stop() {
  server.kill("SIGKILL");
  await once(server, "exit");
}

async function restart() {
  await stop();
  await start(new URL(base).port);
}

before(() => start());
after(() => stop().then(() => rmSync(folder, { recursive: true })));

async function until(isSo) {
  for (let tries = 0; !isSo(); tries++) {
    assert.ok(tries < 3000, "it never came to be so");
    await sleep(20);
  }
}

// The state that a framework's `useChat` would keep.
class Chat extends ai.AbstractChat {
  constructor({ messages = [], ...options } = {}) {
    const state = {
      status: "ready",
      messages,
      pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
      snapshot: structuredClone,
    };
    const sendAutomaticallyWhen = (chat) =>
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
      ai.lastAssistantMessageIsCompleteWithToolCalls(chat);
    const transport = new ai.DefaultChatTransport({ api: `${base}/vercel` });
    super({ state, transport, sendAutomaticallyWhen, ...options });
  }

  static async load(id) {
    const messages = await (await fetch(`${base}/vercel/${id}`)).json();
    return new Chat({ id, messages: await ai.validateUIMessages({ messages }) });
  }

  parts(isWanted) {
    return this.lastMessage.parts.filter(isWanted);
  }

  get texts() {
    const stands = (part) => part.type === "text" && !part.providerMetadata?.harness?.void;
    return this.parts(stands).map((part) => part.text);
  }

  get calls() {
    return this.parts(ai.isToolUIPart).map((part) => `${ai.getToolName(part)} ${part.state}`);
  }

  async decide(approved) {
    const [part] = this.parts((part) => part.state === "approval-requested");
    await this.addToolApprovalResponse({ id: part.approval.id, approved, reason: approved ? undefined : "no" });
    await this.answered();
  }

  async answered() {
    await until(() => this.error || (this.status === "ready" && this.texts.at(-1).startsWith("Got")));
    assert.ifError(this.error);
  }
}

async function said(text, options) {
  const chat = new Chat(options);
  await chat.sendMessage({ text });
  return chat;
}

test("ai: a call, and an approval that outlives a restart", async () => {
  const chat = await said("look refund+look");
  assert.deepEqual(chat.calls, ["look output-available", "refund approval-requested"]);
  assert.deepEqual(chat.parts((part) => part.type === "data-payload")[0].data, { rows: [1, 2] });
  await restart();
  await chat.decide(true);
  assert.deepEqual(chat.texts, ["On it.", "On it.", "Got: seen, refunded 7, seen"]);
  assert.equal(chat.messages.length, 2);
  const loaded = await Chat.load(chat.id);
  assert.deepEqual([loaded.texts, loaded.calls, loaded.lastMessage.id], [chat.texts, chat.calls, chat.lastMessage.id]);
});

test("ai: a page that was reloaded denies", async () => {
  const chat = await Chat.load((await said("refund")).id);
  await chat.decide(false);
  assert.deepEqual([chat.calls, chat.messages.length], [["refund output-denied"], 2]);
  assert.deepEqual((await Chat.load(chat.id)).calls, chat.calls);
});

test("ai: a subagent's approval", async () => {
  const chat = await said("helper");
  await chat.decide(true);
  assert.equal(chat.texts.at(-1), "Got: Got: refunded 7");
  assert.deepEqual(chat.calls, ["helper output-available", "refund output-available"]);
});

test("ai: the page carries out its own tool, once, and no other", async () => {
  const asked = [];
  const onToolCall = ({ toolCall: { toolName, toolCallId } }) => {
    asked.push(toolName);
    chat.addToolOutput({ tool: toolName, toolCallId, output: { city: "Oslo" } });
  };
  const chat = new Chat({ onToolCall });
  await chat.sendMessage({ text: "look locate" });
  await chat.answered();
  assert.deepEqual([asked, chat.texts.at(-1)], [["locate"], 'Got: seen, {"city":"Oslo"}']);
});

test("ai: thinking, retries and errors", async () => {
  assert.equal((await said("think")).parts((part) => part.type === "reasoning")[0].text, "Hm, well.");
  assert.deepEqual((await said("same")).parts((part) => part.type === "text").map((part) => part.text), ["Hello, world."]);
  assert.deepEqual((await said("other")).texts, ["Hello, world."]);
  assert.equal((await said("fail")).error.message, "Something went wrong. Try again.");
  const refused = await said("rude");
  assert.deepEqual([refused.error.message, refused.messages.length], ["Be polite.", 1]);
});

test("ai: regenerating and editing take the old answer back", async () => {
  const chat = await said("number");
  const first = chat.texts;
  await chat.regenerate();
  assert.notDeepEqual(chat.texts, first);
  await chat.sendMessage({ text: "think" });
  await chat.sendMessage({ text: "history", messageId: chat.messages[2].id });
  assert.deepEqual(chat.texts, ["number | history"]);
  const loaded = await Chat.load(chat.id);
  await loaded.regenerate({ messageId: loaded.messages[1].id });
  await loaded.sendMessage({ text: "history" });
  assert.deepEqual([loaded.texts, (await Chat.load(chat.id)).messages.length], [["number | history"], 4]);
});

test("ai: a page reconnects to an answer that began before an approval", async () => {
  const chat = await said("refund slow");
  await chat.addToolApprovalResponse({ id: chat.parts((part) => part.approval)[0].approval.id, approved: true });
  await until(() => chat.texts.at(-1) === "First, ");
  await chat.stop();
  const loaded = await Chat.load(chat.id);
  await loaded.resumeStream();
  assert.ifError(loaded.error);
  assert.deepEqual([loaded.texts, loaded.messages.length], [["On it.", "First, second."], 2]);
  assert.deepEqual(loaded.calls, ["refund output-available"]);
  await loaded.resumeStream();
  assert.equal(loaded.messages.length, 2);
});

function thread(content, path = "ag-ui") {
  const initialMessages = [{ id: randomUUID(), role: "user", content }];
  return new HttpAgent({ url: `${base}/${path}`, threadId: randomUUID(), initialMessages });
}

// A client that has nothing but the thread's id.
async function reloaded({ threadId }) {
  const agent = new HttpAgent({ url: `${base}/ag-ui/${threadId}`, threadId });
  await agent.runAgent();
  agent.url = `${base}/ag-ui`;
  return agent;
}

const outline = (agent) =>
  agent.messages.map((it) => [it.role, it.content, ...(it.toolCalls ?? []).map((call) => call.function.name)].join(" "));
const resolved = (agent, approved) => ({
  resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved } })),
});

test("ag-ui: a call, and an approval that outlives a restart", async () => {
  const agent = thread("look refund");
  await agent.runAgent();
  assert.equal(agent.pendingInterrupts[0].toolCallId, agent.messages.at(-1).toolCalls[0].id);
  assert.deepEqual(JSON.parse(agent.messages.at(-1).toolCalls[0].function.arguments), { order: 7 });
  await restart();
  await agent.runAgent(resolved(agent, true));
  const expected = ["user look refund", "assistant On it. look", "tool seen", "assistant On it. refund"];
  assert.deepEqual(outline(agent), [...expected, "tool refunded 7", "assistant Got: seen, refunded 7"]);
  assert.deepEqual(outline(await reloaded(agent)), outline(agent));
});

test("ag-ui: a page that was reloaded answers a subagent's interrupt", async () => {
  const first = thread("helper");
  await first.runAgent();
  const agent = await reloaded(first);
  await agent.runAgent(resolved(agent, false));
  assert.equal(outline(agent).at(-1), "assistant Got: Got: The user denied this call.");
});

test("ag-ui: a tool that the page declares", async () => {
  const tools = [{ name: "paint", description: "Paints.", parameters: { type: "object" } }];
  const agent = thread("paint");
  await agent.runAgent({ tools });
  agent.addMessage({ id: "result", role: "tool", toolCallId: agent.messages[1].toolCalls[0].id, content: "blue" });
  await agent.runAgent({ tools });
  assert.deepEqual(outline(agent), ["user paint", "assistant On it. paint", "tool blue", "assistant Got: blue"]);
});

test("ag-ui: thinking, retries, typed output and errors", async () => {
  const outcome = async (...request) => {
    const agent = thread(...request);
    let error;
    const { result } = await agent.runAgent({}, { onRunErrorEvent: ({ event }) => void (error = event.message) });
    return error ?? result ?? outline(agent).slice(1);
  };
  assert.deepEqual(await outcome("think"), ["reasoning Hm, well.", "assistant Thought."]);
  assert.deepEqual(await outcome("same"), ["assistant Hello, world."]);
  assert.deepEqual(await outcome("other"), ["assistant Hello, world."]);
  assert.deepEqual(await outcome("json", "typed"), { team: "billing" });
  assert.equal(await outcome("fail"), "Something went wrong. Try again.");
});

test("ag-ui: regenerating, and reconnecting", async () => {
  const agent = thread("number");
  await agent.runAgent();
  const first = outline(agent);
  agent.setMessages(agent.messages.slice(0, 1));
  await agent.runAgent();
  assert.notDeepEqual(outline(agent), first);
  agent.addMessage({ id: "next", role: "user", content: "slow" });
  const running = agent.runAgent();
  await until(() => agent.messages.length === 4);
  const [other] = await Promise.all([reloaded(agent), running]);
  assert.deepEqual(outline(other), outline(agent));
  assert.equal(outline(other).at(-1), "assistant First, second.");
});
