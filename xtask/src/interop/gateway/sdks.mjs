// The JavaScript SDKs, which find the gateway and their token in their own environment variables.

import assert from "node:assert/strict";

import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const [openai, anthropic] = [new OpenAI(), new Anthropic()];

/** @typedef {(content: string, isStreamed: boolean) => Promise<{text: string, calls: [string, unknown][]}>} Ask */

/** @type {Ask} */
async function chat(content, isStreamed) {
  const [api, request] = [openai.chat.completions, { model: "m", messages: [user(content)] }];
  const { choices } = await (isStreamed ? api.stream(request).finalChatCompletion() : api.create(request));
  const { content: text, tool_calls: calls = [] } = choices[0].message;
  const functions = calls.flatMap((call) => (call.type === "function" ? [call.function] : []));
  return { text: text ?? "", calls: functions.map((it) => [it.name, JSON.parse(it.arguments)]) };
}

/** @type {Ask} */
async function responses(input, isStreamed) {
  const [api, request] = [openai.responses, { model: "m", input }];
  /** @type {OpenAI.Responses.Response} */
  const { output } = await (isStreamed ? api.stream(request).finalResponse() : api.create(request));
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  const calls = output.filter((item) => item.type === "function_call");
  const text = parts.map((part) => (part.type === "output_text" ? part.text : "")).join("");
  return { text, calls: calls.map((it) => [it.name, JSON.parse(it.arguments)]) };
}

/** @type {Ask} */
async function messages(prompt, isStreamed) {
  const [api, request] = [anthropic.messages, { model: "m", max_tokens: 99, messages: [user(prompt)] }];
  /** @type {Anthropic.Message} */
  const { content } = await (isStreamed ? api.stream(request).finalMessage() : api.create(request));
  const text = content.map((block) => (block.type === "text" ? block.text : "")).join("");
  return { text, calls: content.filter((block) => block.type === "tool_use").map((it) => [it.name, it.input]) };
}

/** @param {string} content */
function user(content) {
  return { role: /** @type {const} */ ("user"), content };
}

for (const ask of [chat, responses, messages]) {
  for (const isStreamed of [false, true]) {
    assert.deepEqual(await ask("4111 1111 1111 1111", isStreamed), { text: "Heard <CARD>, and <SSN>.", calls: [] });
    const { text, calls } = await ask("Use wipe lookup", isStreamed);
    assert.match(text, /`no-wipes`/);
    assert.deepEqual(calls, [["lookup", { customer: "Zoë" }]]);
    await assert.rejects(ask("Bluebird", isStreamed), { status: 403, message: /`no-codename`/ });
  }
  await assert.rejects(ask("Break", true), /broke off/);
}
console.log("JavaScript: openai and @anthropic-ai/sdk work through the gateway");
