import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { CruxJevError, Invalid, Unavailable } from "./errors.js";
import { type JsonObject, parseJson, stringifyJson } from "./json.js";
import type { ApprovalState, Behavior, DecideRequest, Decided, Decision } from "./types.js";

export interface ClientOptions {
  /** The server's address. The default is CRUX_JEV_URL. */
  url?: string;
  /** An agent's token. The default is the file in CRUX_JEV_TOKEN_FILE, else CRUX_JEV_TOKEN. */
  token?: string;
  /** How long one request may take. The default is 30 seconds. */
  timeoutMs?: number;
}

interface Abortable {
  signal?: AbortSignal;
}

const LONG_POLL_MS = 25_000;
const RETRY_MS = 1000;

/** One server, reached with one token. When a method throws, there is no Decision and nothing may run. */
export class Client {
  readonly #url: string;
  readonly #token: string;
  readonly #timeoutMs: number;

  constructor({ url = process.env.CRUX_JEV_URL, token = tokenFromEnvironment(), timeoutMs = 30_000 }: ClientOptions = {}) {
    this.#url = (url ?? "").trim().replace(/\/+$/, "");
    this.#token = (token ?? "").trim();
    this.#timeoutMs = timeoutMs;
    if (!/^https?:\/\/[^?#@]+$/.test(this.#url) || !URL.canParse(this.#url)) {
      throw new Invalid("bad_server_url", "the server's URL is missing or malformed", "pass url, or set CRUX_JEV_URL");
    }
    // fetch would quote a malformed token in its error.
    if (!/^[!-~]+$/.test(this.#token)) {
      throw new Invalid("bad_token", "the token is missing or malformed", "pass token, or set CRUX_JEV_TOKEN_FILE");
    }
  }

  /** Judges one action. A block or an escalation is returned, not thrown. */
  async govern(behavior: Behavior, options: Abortable & { idempotencyKey?: string } = {}): Promise<Decision> {
    const headers = options.idempotencyKey === undefined ? undefined : { "idempotency-key": options.idempotencyKey };
    const reply = toObject(await this.#send("/v1/decisions", { ...options, headers, body: stringifyJson(behavior) }));
    const needed = new Map([["allow", reply.payload], ["escalate", reply.approval], ["block", reply.reason]]);
    if (!needed.get(String(reply.outcome)) || !reply.receipt_id) throw badReply();
    return reply as unknown as Decision;
  }

  /**
   * Gives a request's state once it is settled, or "pending" after `timeoutMs`. If it is "approved", send
   * the same action again. The wait outlives a restart of the server.
   */
  async waitForApproval(requestId: string, options: Abortable & { timeoutMs?: number } = {}): Promise<ApprovalState> {
    const { signal, timeoutMs = Infinity } = options;
    const deadline = performance.now() + timeoutMs;
    const left = () => Math.max(deadline - performance.now(), 0);
    do {
      const pollMs = Math.ceil(Math.min(left(), LONG_POLL_MS));
      const route = `/v1/me/approvals/${encodeURIComponent(requestId)}/wait?timeout_seconds=${pollMs / 1000}`;
      try {
        const row = toObject(await this.#send(route, { signal, extraMs: pollMs }));
        // The API spells these two for TapPass's clients.
        if (row.void) return "void";
        return row.state === "timed_out" ? "expired" : (row.state as ApprovalState);
      } catch (error) {
        if (!(error instanceof Unavailable)) throw error;
        if (error.code !== "still_pending") await sleep(Math.min(left(), RETRY_MS), undefined, { signal });
      }
    } while (left() > 0);
    return "pending";
  }

  /** Asks Jev, and gives the answers once they are on record. The token needs the scope `decide:run`. */
  async decide<Id extends string>(request: DecideRequest<Id>, options: Abortable = {}): Promise<Decided<Id>> {
    const reply = toObject(await this.#send("/v1/decide", { ...options, body: stringifyJson(request) }));
    if (!reply.answers || !reply.receipt_id) throw badReply();
    return reply as unknown as Decided<Id>;
  }

  /** One of this agent's records with the proof that it is in the log, for `verifyReceipt`. */
  async proof(receiptId: string, options: Abortable = {}): Promise<string> {
    return this.#send(`/v1/audit/${encodeURIComponent(receiptId)}/proof`, options);
  }

  async #send(route: string, request: Abortable & { body?: string; headers?: object; extraMs?: number }): Promise<string> {
    const { body, signal, extraMs = 0 } = request;
    const timeout = AbortSignal.timeout(this.#timeoutMs + extraMs);
    let response: Response, text: string;
    try {
      response = await fetch(this.#url + route, {
        method: body === undefined ? "GET" : "POST",
        headers: { ...request.headers, authorization: `Bearer ${this.#token}`, "content-type": "application/json" },
        body,
        // A redirect could carry the action to another host.
        redirect: "error",
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      });
      text = await response.text();
    } catch (cause) {
      signal?.throwIfAborted();
      const fix = "check that `crux-jev serve` is running at that address";
      throw new Unavailable("server_unreachable", `no answer from ${this.#url}`, fix, { cause });
    }
    if (response.status !== 200) throw problem(response, text);
    return text;
  }
}

function problem({ status, headers }: Response, text: string): CruxJevError {
  const Kind = status >= 500 || status === 408 || status === 429 ? Unavailable : Invalid;
  if (!headers.get("content-type")?.startsWith("application/problem+json")) {
    return new Kind("server_refused", `the server answered ${status}`);
  }
  const { code, detail, fix } = toObject(text) as { code: string; detail: string; fix?: string };
  return new Kind(code, detail, fix);
}

function toObject(text: string): JsonObject {
  try {
    return Object(parseJson(text));
  } catch {
    throw badReply();
  }
}

function badReply(): Unavailable {
  return new Unavailable("bad_server_reply", "the reply is not one of crux-jev's", "check the server's URL");
}

function tokenFromEnvironment(): string | undefined {
  const file = process.env.CRUX_JEV_TOKEN_FILE;
  try {
    return file ? readFileSync(file, "utf8") : process.env.CRUX_JEV_TOKEN;
  } catch {
    // The name is left out, since it may be a token that was put there by mistake.
    throw new Invalid("cannot_read", "cannot read the file in CRUX_JEV_TOKEN_FILE", "check the path and its permissions");
  }
}
