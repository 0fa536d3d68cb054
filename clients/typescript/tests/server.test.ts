// Against `crux-jev serve` under the starter policy, and the OpenAI Agents SDK with a scripted model.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type RequestListener, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Agent, OpenAIProvider, Runner, tool } from "@openai/agents";
import { ApprovalRequired, Client, type ToolOptions, currentDecision, governed, parseJson, verifyMandate, verifyReceipt } from "crux-jev";
import { z } from "zod";

const SSN = "219-09-9999";
const client = new Client();
const [jwks, keyring] = ["jwks.json", "keyring.json"].map((name) => readFileSync(name, "utf8"));

async function operator(route: string, body?: object): Promise<any> {
  const headers = { authorization: `Bearer ${readFileSync(process.env.OPERATOR_TOKEN_FILE!, "utf8")}` };
  const method = body ? "POST" : "GET";
  const reply = await fetch(`${process.env.CRUX_JEV_URL}/v1/me/approvals${route}`, { method, headers, body: JSON.stringify(body) });
  assert.equal(reply.status, 200);
  return reply.json();
}

async function requestsFor(amount: number): Promise<{ id: string }[]> {
  return (await operator("")).approvals.filter((row: any) => row.behavior_payload.args.amount === amount);
}

async function untilAsked(amount: number): Promise<string> {
  while ((await requestsFor(amount)).length === 0) await sleep(20);
  return (await requestsFor(amount))[0].id;
}

async function serve(context: TestContext, listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  context.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Has the model call `refund` once. Gives what it was told, and the arguments that the tool ran with. */
async function runAgent(context: TestContext, amount: number, options: Partial<ToolOptions> = {}) {
  const call = { name: "refund", arguments: JSON.stringify({ amount, note: `SSN ${SSN}` }) };
  const baseURL = await serve(context, async (request, response) => {
    const last = ((await json(request)) as any).messages.at(-1);
    const said = last.role === "tool" ? { content: last.content } : { tool_calls: [{ id: "c1", type: "function", function: call }] };
    const choices = [{ index: 0, finish_reason: "stop", message: { role: "assistant", ...said } }];
    response.setHeader("content-type", "application/json").end(JSON.stringify({ id: "1", choices }));
  });
  const ran: object[] = [];
  const refund = tool({
    name: "refund",
    description: "Refunds an order.",
    parameters: z.object({ amount: z.number(), note: z.string() }),
    execute: governed(client, { name: "refund", onRefusal: "return", ...options }, (args: { amount: number; note: string }) => {
      ran.push(args);
      return `refunded ${args.amount} to SSN ${SSN}`;
    }),
  });
  const modelProvider = new OpenAIProvider({ baseURL, apiKey: "loopback", useResponses: false });
  const agent = new Agent({ name: "support", model: "scripted", tools: [refund] });
  const result = await new Runner({ modelProvider, tracingDisabled: true }).run(agent, "go");
  return { heard: String(result.finalOutput), ran };
}

test("an agent's tool gets masked arguments, and the model a masked result", async (context) => {
  const expected = { heard: "refunded 20 to SSN <SSN>", ran: [{ amount: 20, note: "SSN <SSN>" }] };
  assert.deepEqual(await runAgent(context, 20), expected);
});

test("the model is told of a held call, which runs once it is approved", async (context) => {
  const held = await runAgent(context, 901);
  const id = await untilAsked(901);
  assert.deepEqual(held.ran, []);
  assert.match(held.heard, new RegExp(`needs approval as request ${id} .*rule`));
  await operator(`/${id}/decide`, { decision: "approve" });
  assert.equal((await runAgent(context, 901)).ran.length, 1);
  assert.equal((await runAgent(context, 901)).ran.length, 0);
});

for (const [amount, route, body, heard, runs] of [
  [902, "decide", { decision: "approve" }, /^refunded 902/, 1],
  [903, "decide", { decision: "deny", reason: "too much" }, /denied request apr_\w+, saying "too much" \(approval_denied/, 0],
  [904, "cancel", {}, /approval_cancelled/, 0],
] as const) {
  test(`a call that waits ends on ${JSON.stringify({ route, ...body })}, and opens no second request`, async (context) => {
    const running = runAgent(context, amount, { waitMs: Infinity });
    await operator(`/${await untilAsked(amount)}/${route}`, body);
    const result = await running;
    assert.match(result.heard, heard);
    assert.deepEqual([result.ran.length, (await requestsFor(amount)).length], [runs, 1]);
  });
}

test("a wait that runs out or is aborted runs nothing", async () => {
  const refund = (options: object) => governed(client, { name: "refund", ...options }, () => assert.fail("it ran"));
  const error = await refund({ waitMs: 300 })({ amount: 905 }).catch((error) => error);
  assert.ok(error instanceof ApprovalRequired);
  assert.equal(error.requestId, await untilAsked(905));

  const stop = new AbortController();
  const waiting = refund({ waitMs: Infinity, signal: () => stop.signal })({ amount: 906 });
  await untilAsked(906);
  stop.abort();
  await assert.rejects(waiting, { name: "AbortError" });
});

test("a wait outlasts an outage, and ends on any settled state", async (context) => {
  const replies: [number, object][] = [[503, {}], [200, { state: "timed_out" }], [200, { state: "cancelled", void: true }]];
  const url = await serve(context, (_, response) => {
    const [status, body] = replies.shift()!;
    response.writeHead(status).end(JSON.stringify(body));
  });
  const flaky = new Client({ url });
  assert.deepEqual([await flaky.waitForApproval("apr_1"), await flaky.waitForApproval("apr_1")], ["expired", "void"]);
});

test("a block, a bad token and any reply that is no Decision all stop the tool", async (context) => {
  const shell = (through: Client) => governed(through, { name: "Bash" }, () => assert.fail("it ran"))({ command: "rm -rf ~" });
  await assert.rejects(shell(client), { name: "Blocked", code: "dangerous_command", toolRan: false });
  await assert.rejects(shell(new Client({ token: "wrong" })), { name: "Invalid" });
  for (const body of ["<html>", "null", '{"outcome":"allow","receipt_id":"r"}', '{"outcome":"constructor","receipt_id":"r"}']) {
    const url = await serve(context, (_, response) => response.end(body));
    await assert.rejects(shell(new Client({ url })), { name: "Unavailable", code: "bad_server_reply" });
  }
  const silent = new Client({ url: await serve(context, () => {}), timeoutMs: 50 });
  await assert.rejects(shell(silent), { code: "server_unreachable" });
});

test("a mandate binds 1.0, big integers and the order of keys", async () => {
  const text = '{"amount":1.0,"id":18446744073709551617,"2":"b","1":"a"}';
  const demands = { jwks, capability: "tool:call:pay", audience: "bank" };
  const pay = governed(client, { name: "pay", audience: "bank" }, (args: any) => {
    const { mandate, payload } = currentDecision()!;
    assert.equal(args.id, 18446744073709551617n);
    for (const altered of [text.replace("1.0", "1"), text.replace("617", "616")]) {
      const action = { tool: "pay", args: parseJson(altered) };
      assert.throws(() => verifyMandate(mandate, { ...demands, action }), { name: "Unverified", code: "wrong_action" });
    }
    assert.throws(() => verifyMandate(mandate, { ...demands, action: undefined as any }), { code: "wrong_action" });
    return [payload, { tool: "pay", args: parseJson(text) }].map((action) => verifyMandate(mandate, { ...demands, action }).sub);
  });
  assert.deepEqual(await pay(parseJson(text)), ["support-bot", "support-bot"]);
});

test("Jev's answers come with a receipt that verifies, and only as itself", async () => {
  const questions = { risky: { type: "noul", instructions: "Is it risky?" } } as const;
  const { answers, receipt_id } = await client.decide({ entity: "agent:support-bot", questions });
  assert.deepEqual(answers.risky, { type: "noul", noul: 0.25 });
  const proof = await client.proof(receipt_id);
  assert.equal(verifyReceipt(proof, { keyring, receiptId: receipt_id }).body.kind, "model_invocation");
  assert.throws(() => verifyReceipt(proof, { keyring, receiptId: "r_other" }), { code: "wrong_receipt_id" });
});
