// Every error of the package. None of them allows anything.

import type { Decision } from "./types.js";

/** A stable `code`, the same as on the command line and over HTTP, and the `fix` if one is known. */
export class CruxJevError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly fix?: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.name = new.target.name;
  }
}

/** The server gave no usable answer. Trying again may help. */
export class Unavailable extends CruxJevError {}

/** The request, the token or the configuration is wrong. */
export class Invalid extends CruxJevError {}

/** A mandate or a receipt does not verify. */
export class Unverified extends CruxJevError {}

/** The policy did not allow a tool's call or, if `toolRan`, its result. The message is fit for the model. */
export class Refused extends CruxJevError {
  constructor(
    code: string,
    message: string,
    readonly decision: Decision,
    readonly toolRan: boolean,
  ) {
    super(code, message);
  }
}

/** The outcome was "block", or the request that was waited for ended without a grant. */
export class Blocked extends Refused {}

/** The outcome was "escalate". Once a person approves, the same call is allowed once. */
export class ApprovalRequired extends Refused {
  get requestId(): string {
    return this.decision.approval!.request_id;
  }
}
