// What is sent to the server and received from it. Members are spelt as in its JSON.

import type { Json, JsonObject } from "./json.js";

/** An action to judge. The token names the agent. */
export interface Behavior {
  type:
    | "TOOL_CALL"
    | "LLM_CALL"
    | "SYSTEM_OF_RECORD_WRITE"
    | "STATE_TRANSITION"
    | "CODE_EXEC"
    | "CREDENTIAL_ACCESS"
    | "PROMPT_SUBMIT";
  payload: object;
  /** With "post", `payload.response` is the result that is judged. */
  phase?: "pre" | "post";
  session_id?: string;
  behavior_id?: string;
  pipeline_id?: string;
  cwd?: string;
  /** The executor that the mandate is for. */
  audience?: string;
}

/** A recorded verdict. On an allow, run its `payload`, not the one that was sent. */
export type Decision =
  | (Verdict & { outcome: "allow"; payload: JsonObject })
  | (Verdict & { outcome: "block" })
  | (Verdict & { outcome: "escalate"; approval: Approval });

interface Verdict {
  reason: string;
  behavior_id: string;
  pipeline_id: string;
  decided_at: string;
  details: { rule_id: string | null; rule_kind: string | null; category: string | null; evidence: Json };
  obligations: JsonObject[];
  mandate: string | null;
  approval: Approval | null;
  policy_hash: string;
  receipt_id: string;
  proof?: string | null;
}

/** The request that a Decision opened, spent or was blocked by. */
export interface Approval {
  request_id: string;
  tier: "authenticated" | "elevated" | "signed";
  matched_rule: string;
  expires_at: string;
  decided_by?: string | null;
  /** What the person who ruled said. */
  reason?: string | null;
}

/** Where a request stands. "approved" includes a grant that has been spent. */
export type ApprovalState = "pending" | "approved" | "denied" | "cancelled" | "expired" | "void";

/** Typed questions for Jev, about an entity's facts and an untrusted input. */
export interface DecideRequest<Id extends string = string> {
  entity: string;
  questions: Record<Id, { type: "noul" | "choice" | "score"; instructions: string; criteria?: Json }>;
  untrusted?: unknown;
  state_layout?: "v0" | "split-v1";
  untrusted_source?: string;
  token_budget?: number;
  crux_query?: string;
  model?: string;
  provider?: string;
  store_state?: boolean;
}

export type Answer =
  | { type: "noul"; noul: number }
  | { type: "choice"; choice: string; probabilities: Record<string, number>; confidence: number }
  | { type: "score"; score: number; probabilities: Record<string, number>; confidence: number };

/** Jev's answers, which are on record. */
export interface Decided<Id extends string = string> {
  answers: Record<Id, Answer>;
  receipt_id: string;
  fact_id: string;
  model_version: string;
  request_id: string | null;
}
