// The golden vectors, through the package's own functions.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { ANY_ACTION, CruxJevError, digest, parseJson, stringifyJson, verifyMandate, verifyReceipt } from "crux-jev";

/** `run` gives the outputs to compare, or nothing for a case that the package has no function for. */
function vectors(name: string, skipped: number, run: (given: any) => object | undefined) {
  test(`${name} vectors`, (context) => {
    const { count, defaults, cases } = JSON.parse(readFileSync(`${process.env.VECTORS}/${name}.v1.json`, "utf8"));
    let passed = 0;
    for (const vector of cases) {
      let result;
      try {
        result = run({ ...defaults, ...vector });
        if (!result) continue;
      } catch (error) {
        if (!(error instanceof CruxJevError)) throw error;
        result = { expect: error.code };
      }
      assert.deepEqual({ ...vector, expect: "ok", ...result }, vector);
      passed++;
    }
    assert.equal(passed, count - skipped);
    context.diagnostic(`${passed} of ${count}`);
  });
}

// The package refuses a repeated key, which an executor's own parser might read in another way.
vectors("canon-hash", 1, ({ id, input_json, input_hex }) => {
  if (id === "repeated-key") return void assert.throws(() => parseJson(input_json), { code: "duplicate_key" });
  const value = parseJson(input_json ?? Buffer.from(input_hex, "hex"));
  if (typeof value !== "number") return { canonical: stringifyJson(value), digest: digest(value) };
  // A number remembers how it was written only inside a list or an object.
  return { canonical: stringifyJson(parseJson(`[${input_json}]`)).slice(1, -1) };
});

vectors("mandate", 0, ({ token, jwks_json, capability, audience, action_json, now }) => {
  const action = action_json ? (parseJson(action_json) as object) : ANY_ACTION;
  const demands = { jwks: jwks_json, capability, audience, action, now: new Date(now * 1000) } as const;
  return { mandate_id: verifyMandate(token, demands).mandate_id };
});

// The package checks one claim at a time, and only of the tenant "local".
vectors("record", 4, ({ claims_json, keyring_json, demand = {} }) => {
  if (claims_json.length !== 1 || demand.tenant) return undefined;
  const { body, keyId } = verifyReceipt(claims_json[0], { ...demand, receiptId: demand.receipt_id, keyring: keyring_json });
  return { kind: body.kind, receipt_id: body.receipt_id, key_id: keyId };
});

vectors("tlog-proof", 0, ({ proof, keyring_json }) => {
  const { body, inLog } = verifyReceipt(proof, { keyring: keyring_json });
  return { receipt_id: body.receipt_id, ...inLog };
});

test("a changed member is written anew, and the others as they were", () => {
  const value = parseJson('{"b":1.0,"2":2.0,"1":[3.0,18446744073709551617],"gone":0,"__proto__":{}}') as any;
  assert.equal(value[1][1], 18446744073709551617n);
  value.b = 5;
  value.added = new Date(0);
  delete value.gone;
  const expected = '{"b":5,"2":2.0,"1":[3.0,18446744073709551617],"__proto__":{},"added":"1970-01-01T00:00:00.000Z"}';
  assert.equal(stringifyJson(value), expected);
});

test("what JSON.stringify would drop is refused", () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  for (const value of [new Map([["a", 1]]), new Set([1]), NaN, () => 1, new Uint8Array(1), new Error("x"), cycle]) {
    assert.throws(() => stringifyJson({ value }), { name: "Invalid" });
  }
});
