// JSON that keeps its hash. `JSON.parse` rounds big integers, turns 1.0 into 1 and moves keys that look
// like numbers to the front. Here a big integer is a bigint, and each parsed array or object remembers
// how it was written, which is used again for every member that has not changed.

import * as canon from "../../../fixtures/verifiers/js/canon.js";
import { Refused } from "../../../fixtures/verifiers/js/common.js";
import { type CruxJevError, Invalid } from "./errors.js";

export type Json = null | boolean | string | number | bigint | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

const MAX_DEPTH = 512;
const asWritten = new WeakMap<object, canon.Json>();

/** Like `JSON.parse`, but an object or a list keeps the text's `digest`, and a repeated key is refused. */
export function parseJson(text: string | Uint8Array): Json {
  return refusingAs(Invalid, "the text is not usable JSON", () => fromExact(canon.parse(text)));
}

/** Like `JSON.stringify`, but it writes a bigint, and refuses what that would drop, such as a Map or NaN. */
export function stringifyJson(value: unknown): string {
  return refusingAs(Invalid, "the value has no JSON form", () => canon.canonical(toExact(value, undefined, 0)));
}

/** `sha256:…`, as in every receipt and mandate. */
export function digest(value: unknown): string {
  return refusingAs(Invalid, "the value has no JSON form", () => canon.digest(toExact(value, undefined, 0)));
}

/** @internal Runs the verifier's code, and throws a refusal of it as `Kind`. */
export function refusingAs<T>(Kind: typeof CruxJevError, message: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof Refused ? new Kind(error.message, `${message}: ${error.message}`) : error;
  }
}

/** @internal */
export function fromExact(exact: canon.Json): Json {
  if (typeof exact === "bigint") return Number.isSafeInteger(Number(exact)) ? Number(exact) : exact;
  if (exact === null || typeof exact !== "object") return exact;
  const plain = Array.isArray(exact)
    ? exact.map(fromExact)
    : Object.fromEntries([...exact].map(([key, item]) => [key, fromExact(item)]));
  asWritten.set(plain, exact);
  return plain;
}

function toExact(given: any, written: canon.Json | undefined, depth: number): canon.Json {
  const value = typeof given?.toJSON === "function" ? given.toJSON() : given;
  if (typeof value === "number") {
    const isInteger = !Object.is(value, written) && /^-?\d+$/.test(String(value));
    return isInteger ? BigInt(String(value)) : value;
  }
  if (value === undefined || value === null) return null;
  if (typeof value === "string" || typeof value === "boolean" || typeof value === "bigint") return value;
  if (depth >= MAX_DEPTH) throw new Refused("too_deep");
  const before = asWritten.get(value);
  if (Array.isArray(value)) {
    return Array.from(value, (item, at) => toExact(item, (before as canon.Json[] | undefined)?.[at], depth + 1));
  }
  if (Object.prototype.toString.call(value) !== "[object Object]") throw new Refused("not_serializable");
  const known = before instanceof Map ? before : new Map<string, canon.Json>();
  const keys = [...new Set([...known.keys(), ...Object.keys(value)])];
  const present = keys.filter((key) => Object.hasOwn(value, key) && value[key] !== undefined);
  return new Map(present.map((key) => [key, toExact(value[key], known.get(key), depth + 1)]));
}
