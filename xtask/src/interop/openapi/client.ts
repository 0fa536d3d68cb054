// A client whose types all come from the served document. It has no cast.
// Arguments: the server's URL, then the files that hold an agent's and an operator's token.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import createClient, { type Client } from "openapi-fetch";

import type { components, paths } from "./api.js";

type Schemas = components["schemas"];

const [baseUrl, agentFile, operatorFile] = process.argv.slice(2);
const [agent, operator] = [connect(agentFile), connect(operatorFile)];

function connect(tokenFile: string): Client<paths> {
  const headers = { authorization: `Bearer ${readFileSync(tokenFile, "utf8")}` };
  return createClient<paths>({ baseUrl, headers });
}

async function ok<T>(request: Promise<{ data?: T; error?: Schemas["Problem"] }>): Promise<T> {
  const { data, error } = await request;
  assert(data !== undefined, error?.detail);
  return data;
}

function govern(body: Schemas["Behavior"]): Promise<Schemas["Decision"]> {
  return ok(agent.POST("/v1/decisions", { body }));
}

const mail = await govern({
  type: "TOOL_CALL",
  payload: { tool: "send_email", args: { to: "billing", body: "SSN 219-09-9999" } },
});
assert.equal(mail.outcome, "allow");
assert.deepEqual(mail.payload?.args, { to: "billing", body: "SSN <SSN>" });
const [mask] = mail.obligations;
assert(mask.type === "redact");
assert.equal(mask.findings[0].path, "$.args.body");
assert.equal(mail.details.rule_id, mask.rule_id);

assert(mail.mandate !== null);
const query = { token: mail.mandate, action: mail.payload };
assert.equal((await ok(agent.POST("/v1/tokens/verify", { body: query }))).valid, true);

const chat = await govern({
  type: "LLM_CALL",
  payload: { model: "small", messages: [{ role: "user", content: "Hello" }], temperature: 0 },
});
assert.equal(chat.outcome, "allow");

const refund: Schemas["Behavior"] = {
  type: "TOOL_CALL",
  session_id: "s1",
  payload: { tool: "refund", args: { order: "A-1042", amount: 900 } },
};
const { approval } = await govern(refund);
assert(approval !== null);
const params = { path: { id: approval.request_id } };
const ruled = await ok(operator.POST("/v1/me/approvals/{id}/decide", { params, body: { decision: "approve" } }));
assert.equal(ruled.state, "approved");
assert.equal((await govern(refund)).reason, "approval_granted");

const trail = await ok(agent.GET("/v1/audit", { params: { query: { outcome: "escalate" } } }));
assert.deepEqual(trail.records.map((record) => record.tool), ["refund"]);

const fact = { entity: "agent:support-bot", key: "limit", value: "500" };
assert.equal((await ok(operator.PUT("/v1/facts", { body: fact }))).version, 1);

const question = { entity: "agent:support-bot", questions: { safe: { type: "noul" } }, untrusted: { text: "hi" } };
assert.equal((await agent.POST("/v1/decide", { body: question })).error?.code, "missing_scope");

// @ts-expect-error The document knows which types of action there are.
const { error } = await agent.POST("/v1/decisions", { body: { type: "TELEPORT", payload: {} } });
assert.equal(error?.status, 400);

console.log("a TypeScript client generated from /openapi.json compiles under --strict, and works");
