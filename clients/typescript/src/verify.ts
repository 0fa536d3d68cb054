// Offline checks, by the code of the verifier that is tested against the golden vectors.

import * as canon from "../../../fixtures/verifiers/js/canon.js";
import * as log from "../../../fixtures/verifiers/js/log.js";
import * as mandates from "../../../fixtures/verifiers/js/mandates.js";
import * as records from "../../../fixtures/verifiers/js/records.js";
import { Invalid, Unverified } from "./errors.js";
import { type JsonObject, digest, fromExact, parseJson, refusingAs, stringifyJson } from "./json.js";

/** As the `action` of `verifyMandate`: the mandate need vouch only for the tool, not for its arguments. */
export const ANY_ACTION: unique symbol = Symbol("any action");

export interface MandateDemands {
  /** What `crux-jev key show --jwks` prints, parsed or not. */
  jwks: string | object;
  /** Such as "tool:call:refund". */
  capability: string;
  /** The payload that is about to run. Read it with `parseJson`, or take it from the Decision. */
  action: object | typeof ANY_ACTION;
  /** This executor's name, if the Behavior named one. */
  audience?: string;
  now?: Date;
}

/** Returns the mandate's claims, or throws `Unverified`. To refuse a second use, remember `mandate_id` until `exp`. */
export function verifyMandate(token: string | null | undefined, demands: MandateDemands): JsonObject {
  const { capability, audience, action, now = new Date() } = demands;
  const jwks = parseJson(asText(demands.jwks)) as { keys: JsonObject[] } | null;
  if (!Array.isArray(jwks?.keys)) throw new Invalid("malformed_jwks", "jwks is not a key set");
  // A missing action is hashed as null, which no mandate names.
  const actionHash = action === ANY_ACTION ? undefined : digest(action);
  const expected = { capability, audience, actionHash, now: now.getTime() / 1000 };
  return refusingAs(Unverified, "the mandate does not verify", () => {
    const mandate_id = mandates.verifyMandate(token ?? "", jwks, expected);
    return { ...(parseJson(Buffer.from(token!.split(".")[1], "base64url")) as JsonObject), mandate_id };
  });
}

export interface Receipt {
  /** What was signed. */
  body: JsonObject;
  keyId: string;
  /** The record's place, and the size of the log whose signed checkpoint holds it. Only a proof has them. */
  inLog?: { index: number; size: number };
}

/**
 * Checks a proof from `Client.proof` or `audit prove`, or a record from `receipt show`, or throws `Unverified`.
 * `keyring` is what `crux-jev key show --keyring` prints. Get it once, by a way that you trust.
 */
export function verifyReceipt(
  evidence: string,
  demands: { keyring: string | object; receiptId?: string; kind?: string; actor?: string },
): Receipt {
  const keyring = refusingAs(Invalid, "the keyring is unusable", () => records.readKeyring(asText(demands.keyring)));
  const expected = { receipt_id: demands.receiptId, kind: demands.kind, actor: demands.actor };
  return refusingAs(Unverified, "the receipt does not verify", () => {
    const proved = evidence.trimStart().startsWith("{") ? undefined : log.verifyProof(evidence, keyring);
    const record = proved ? Buffer.from(/^extra (\S*)/m.exec(evidence)![1], "base64") : evidence;
    const { body, keyId } = records.verify(canon.parse(record), keyring.keys, expected);
    const inLog = proved && { index: Number(proved.index), size: Number(proved.size) };
    return { body: fromExact(body) as JsonObject, keyId: String(keyId), inLog };
  });
}

function asText(document: string | object): string {
  return typeof document === "string" ? document : stringifyJson(document);
}
