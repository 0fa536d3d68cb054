// Drives the dashboard in headless Chromium with virtual authenticators.
// Usage: node check.mjs CRUX_JEV CHROMIUM POLICY. Prints the receipt id of each passkey grant.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const [program, executablePath, policy] = process.argv.slice(2);
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"];
const HOSTILE = '<img src=x onerror="document.title=1">\u202egnp.exe';

/** @param {string[]} args */
const cli = (...args) => JSON.parse(execFileSync(program, args, { encoding: "utf8", stdio: "pipe" }));
const algorithms = () => cli("passkey", "list").passkeys.map((/** @type {any} */ key) => key.algorithm);
const operatorToken = cli("token", "create", "--operator", "on-call").token;
const agentToken = cli("token", "create", "--agent", "billing-bot").token;

const server = spawn(program, ["serve", "--listen", "127.0.0.1:0", "--policy", policy]);
process.on("exit", () => server.kill());
let origin = "";
for await (const line of createInterface(server.stderr)) {
  origin = /http:\/\/localhost:\d+/.exec(line)?.[0] ?? "";
  if (origin) break;
}
assert(origin, "the server did not start");
const byAddress = origin.replace("localhost", "127.0.0.1");

/** @type {(tool: string, amount: number) => Promise<any>} */
const govern = async (tool, amount) => {
  const response = await fetch(`${byAddress}/v1/decisions`, {
    method: "POST",
    headers: { authorization: `Bearer ${agentToken}`, "content-type": "application/json" },
    body: JSON.stringify({ type: "TOOL_CALL", payload: { tool, args: { amount, memo: HOSTILE } } }),
  });
  return response.json();
};

/** @type {(page: Page, name: string) => Promise<void>} */
const press = (page, name) => page.getByRole("button", { name }).first().click();

/** @param {Page} page */
async function signIn(page) {
  await page.getByLabel("Operator token").fill(operatorToken);
  await press(page, "Sign in");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/** @type {(page: Page, name: string) => Promise<void>} */
const enrol = async (page, name) => {
  await page.getByLabel("Name").fill(name);
  await press(page, "Enrol passkey");
  await page.getByRole("cell", { name }).waitFor();
};

/** @type {(page: Page, tool: string, amount: number, button: string) => Promise<void>} */
const approvesExactlyOnce = async (page, tool, amount, button) => {
  const held = await govern(tool, amount);
  assert.equal(held.outcome, "escalate");
  await page.goto(new URL(`/approvals/${held.approval.request_id}`, page.url()).href);
  assert.match(await page.locator(".action").innerText(), /<img src=x .*>U\+202Egnp\.exe/);
  await press(page, button);
  await page.getByText("It may run once").waitFor();
  const [first, second] = [await govern(tool, amount), await govern(tool, amount)];
  assert.deepEqual([first.outcome, second.outcome], ["allow", "escalate"]);
  assert.equal(first.approval.decided_by, "on-call");
};

const browser = await chromium.launch({ executablePath, args: QUIET, chromiumSandbox: process.getuid?.() !== 0 });
const page = await browser.newPage();
/** @type {string[]} */
const complaints = [];
page.on("console", (message) => ["error", "warning"].includes(message.type()) && complaints.push(message.text()));
page.on("pageerror", (error) => complaints.push(error.message));
page.on("request", (request) => {
  if (![origin, byAddress].includes(new URL(request.url()).origin)) complaints.push(request.url());
});

const devtools = await page.context().newCDPSession(page);
await devtools.send("WebAuthn.enable");
const plugIn = () =>
  devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: { protocol: "ctap2", transport: "usb", hasResidentKey: true, hasUserVerification: true, isUserVerified: true },
  });
let device = await plugIn();
await page.exposeFunction("swapKey", async () => {
  await devtools.send("WebAuthn.removeVirtualAuthenticator", device);
  device = await plugIn();
});

/**
 * When this page asks for a new passkey, plugs in another device, which prefers a COSE algorithm.
 * @param {number} algorithm
 */
const swapKeyOnCreate = (algorithm) =>
  page.evaluate(`{
    const create = navigator.credentials.create.bind(navigator.credentials);
    navigator.credentials.create = async (options) => {
      await swapKey();
      options.publicKey.pubKeyCredParams.sort((a, b) => (b.alg === ${algorithm}) - (a.alg === ${algorithm}));
      return create(options);
    };
  }`);

// Someone who opens the address that the server listens on is led to the name that passkeys need.
await govern("wire", 1);
await page.goto(byAddress);
await page.getByRole("link", { name: origin }).click();
await signIn(page);
await page.getByRole("link", { name: "Enrol a passkey to approve" }).click();
await enrol(page, "First key");

await page.goto(`${origin}/approvals`);
await devtools.send("WebAuthn.setResponseOverrideBits", { ...device, isBogusSignature: true });
await press(page, "Approve with passkey");
await page.getByText("its signature is wrong").waitFor();
assert.equal((await govern("wire", 1)).outcome, "escalate");
assert.match(complaints.pop() ?? "", /status of 400/);
await devtools.send("WebAuthn.setResponseOverrideBits", { ...device, isBogusSignature: false });
await approvesExactlyOnce(page, "wire", 1, "Approve with passkey");

// The first key consents and is swapped for a second, of another algorithm, which then removes it.
await page.goto(`${origin}/passkeys`);
await swapKeyOnCreate(-8);
await enrol(page, "Second key");
assert.deepEqual(algorithms(), ["ES256", "EdDSA"]);
await press(page, "Remove");
await page.getByRole("cell", { name: "First key" }).waitFor({ state: "detached" });
await approvesExactlyOnce(page, "wire", 2, "Approve with passkey");

// After a reset, a token is enough again.
assert.equal(cli("passkey", "reset", "on-call").removed, 1);
await page.goto(`${origin}/passkeys`);
await swapKeyOnCreate(-257);
await enrol(page, "Third key");
assert.deepEqual(algorithms(), ["RS256"]);
await approvesExactlyOnce(page, "wire", 3, "Approve with passkey");

// A link from another site arrives without the cookie, yet must not ask for the token again.
await page.goto(`${byAddress}/sign-in?next=/decisions`);
await page.getByRole("link", { name: origin }).click();
await page.locator("tbody a").first().click();
await page.getByText("Verified just now").waitFor();
await page.getByRole("link", { name: "What-if" }).click();
await page.getByLabel("Policy").fill('default = "block"');
await press(page, "Compare");
await page.getByText("would change").waitFor();
await press(page, "Sign out");
await page.getByLabel("Operator token").waitFor();
assert.deepEqual(complaints, []);

// That silence means something only if a violation would have been heard.
await page.addScriptTag({ content: "document.title = 'ran'" }).catch(() => {});
assert.notEqual(await page.title(), "ran");
assert.match(complaints.join(), /Content Security Policy/);

const plain = await browser.newPage({ javaScriptEnabled: false });
await plain.goto(origin);
await signIn(plain);
await approvesExactlyOnce(plain, "refund", 1, "Approve once");

await browser.close();
server.kill();
for (const grant of cli("audit", "list", "--kind", "approval_grant").records) {
  if (grant.assertion) console.log(grant.receipt_id);
}
