// A function that runs only as the policy allows.

import { AsyncLocalStorage } from "node:async_hooks";

import type { Client } from "./client.js";
import { ApprovalRequired, Blocked, Refused } from "./errors.js";
import { type JsonObject, parseJson, stringifyJson } from "./json.js";
import type { Behavior, Decision } from "./types.js";

type Allowed = Extract<Decision, { outcome: "allow" }>;

/** `rest` is what a call passes after the tool's arguments, such as a framework's context. It is not judged. */
export interface ToolOptions {
  /** The tool's name in the policy. */
  name: string;
  sessionId?: string | ((...rest: any[]) => string | undefined);
  /** The executor that the mandate is for. */
  audience?: string;
  /** How long a held call waits for a ruling. By default it is refused at once. */
  waitMs?: number;
  /** Gives the signal that ends a call's wait, so that the tool does not run once nobody wants it. */
  signal?: (...rest: any[]) => AbortSignal | undefined;
  /** With "return", a refusal is returned as text for the model. The default is to throw it. */
  onRefusal?: "throw" | "return";
  /** With false, the result is returned unseen. */
  judgeResult?: boolean;
}

const current = new AsyncLocalStorage<Allowed>();

/** Inside a governed tool, the Decision that allowed it, whose mandate an executor may want. */
export function currentDecision(): Allowed | undefined {
  return current.getStore();
}

/** Wraps a tool, so that it gets the masked arguments and its caller gets the masked result. */
export function governed<Args extends object, Rest extends unknown[], Result>(
  client: Client,
  options: ToolOptions & { onRefusal?: "throw" },
  tool: (args: Args, ...rest: Rest) => Result,
): (args: Args, ...rest: Rest) => Promise<Awaited<Result>>;
export function governed<Args extends object, Rest extends unknown[], Result>(
  client: Client,
  options: ToolOptions,
  tool: (args: Args, ...rest: Rest) => Result,
): (args: Args, ...rest: Rest) => Promise<Awaited<Result> | string>;
export function governed(client: Client, options: ToolOptions, tool: (args: unknown, ...rest: unknown[]) => unknown) {
  const { name, sessionId, audience, waitMs = 0, judgeResult = true } = options;
  const refuse = (refusal: Refused) => {
    if (options.onRefusal === "return") return refusal.message;
    throw refusal;
  };
  return async (args: unknown, ...rest: unknown[]) => {
    const session_id = typeof sessionId === "function" ? sessionId(...rest) : sessionId;
    const call = { type: "TOOL_CALL", cwd: process.cwd(), session_id, audience } as const;
    const patience = { waitMs, signal: options.signal?.(...rest) };

    const before = await ask(client, name, { ...call, payload: { tool: name, args } }, patience);
    if (before instanceof Refused) return refuse(before);
    // Copied now, since the tool may change its arguments.
    const payload = copy(before.payload);
    const result = await current.run(before, () => tool(asJudged(args, copy(payload).args), ...rest));
    if (!judgeResult) return result;

    const post = { phase: "post", pipeline_id: before.pipeline_id, payload: { ...payload, response: result ?? null } } as const;
    const after = await ask(client, name, { ...call, ...post }, patience);
    return after instanceof Refused ? refuse(after) : asJudged(result, after.payload.response);
  };
}

/** The Decision that allows the Behavior, after any wait for a person, or else its refusal. */
async function ask(
  client: Client,
  name: string,
  given: Behavior,
  { waitMs, signal }: { waitMs: number; signal?: AbortSignal },
): Promise<Allowed | Refused> {
  const [behavior, toolRan, deadline] = [copy(given), given.phase === "post", performance.now() + waitMs];
  const subject = toolRan ? `${name} ran, but its result` : `this call of ${name}`;
  for (;;) {
    const decision = await client.govern(behavior, { signal });
    if (decision.outcome === "allow") return decision;
    const refusal = (Kind: typeof Refused, code: string, what: string, next = "Do not try to get round this; tell the user.") =>
      new Kind(code, `crux-jev: ${subject} ${what} (${code}${cause(decision)}). ${next}`, decision, toolRan);
    if (decision.outcome === "block") return refusal(Blocked, decision.reason, `is blocked${denial(decision)}`);

    const [id, timeoutMs] = [decision.approval.request_id, deadline - performance.now()];
    const state = timeoutMs > 0 ? await client.waitForApproval(id, { timeoutMs, signal }) : "pending";
    if (state === "pending") {
      const next = "Give the user the request's id. Once a person has approved it, make exactly the same call again.";
      return refusal(ApprovalRequired, decision.reason, `needs approval as request ${id}`, next);
    }
    // Asking again would open a new request for what nobody has granted.
    if (state !== "approved" && state !== "denied") {
      return refusal(Blocked, `approval_${state}`, `is blocked: request ${id} is ${state}`);
    }
  }
}

function cause({ details }: Decision): string {
  const advice = (details.evidence as JsonObject | null)?.advice;
  return (details.rule_id ? `, rule \`${details.rule_id}\`` : "") + (advice ? `: ${advice}` : "");
}

function denial({ reason, approval }: Decision): string {
  if (reason !== "approval_denied" || !approval) return "";
  return `: a person denied request ${approval.request_id}${approval.reason ? `, saying "${approval.reason}"` : ""}`;
}

/** The original, with its classes and dates, if it says just what was allowed. Otherwise the allowed JSON. */
function asJudged(original: unknown, judged: unknown): unknown {
  return stringifyJson(original) === stringifyJson(judged) ? original : judged;
}

function copy<T>(value: T): T {
  return parseJson(stringifyJson(value)) as T;
}
