// A client of `crux-jev serve`. A Decision shows what was decided, not that its caller obeyed.

export { Client, type ClientOptions } from "./client.js";
export { ApprovalRequired, Blocked, CruxJevError, Invalid, Refused, Unavailable, Unverified } from "./errors.js";
export { digest, parseJson, stringifyJson, type Json, type JsonObject } from "./json.js";
export { currentDecision, governed, type ToolOptions } from "./tools.js";
export type * from "./types.js";
export { ANY_ACTION, verifyMandate, verifyReceipt, type MandateDemands, type Receipt } from "./verify.js";
