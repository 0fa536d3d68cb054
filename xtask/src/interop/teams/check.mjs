// Usage: node check.mjs CRUX_JEV CHROMIUM POLICY SCREENSHOT_FOLDER

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { startCompany } from "./company.mjs";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").BrowserContextOptions} Options */

const [program, executablePath, policy, screenshots] = process.argv.slice(2);
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"];

/** @type {(args: string, env?: object, stdin?: string) => Promise<{out: string, err: string}>} */
const run = (args, env = {}, stdin = "") =>
  new Promise((resolve) => {
    const options = { env: { ...process.env, ...env } };
    execFile(program, args.split(" "), options, (_, out, err) => resolve({ out, err })).stdin?.end(stdin);
  });
/** @type {(args: string) => Promise<any>} */
const cli = async (args) => JSON.parse((await run(args)).out);

const agent = (await cli("token create --agent billing-bot")).token;
const outsider = (await cli("token create --operator night-shift --group support --expires 1h")).token;
const insider = (await cli("token create --operator day-shift --group managers --expires 1h")).token;
const { origin, issuer } = await startCompany(program, policy);

/** @type {(token: string, path: string, body?: object) => Promise<any>} */
const api = async (token, path, body) => {
  const headers = { authorization: `Bearer ${token}` };
  return (await fetch(origin + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })).json();
};
/** @type {(tool: string, args: object) => Promise<any>} */
const govern = (tool, args) => api(agent, "/v1/decisions", { type: "TOOL_CALL", payload: { tool, args } });
/** @type {(tool: string, args: object) => Promise<string>} */
const ask = async (tool, args) => (await govern(tool, args)).approval.request_id;
const pending = async () => (await api(agent, "/v1/me/approvals?state=pending")).approvals.length;

const browser = await chromium.launch({ executablePath, args: QUIET, chromiumSandbox: process.getuid?.() !== 0 });
/** @type {string[]} */
const complaints = [];

/** @type {(options?: Options) => Promise<Page>} */
const newPage = async (options) => {
  const page = await browser.newPage({ ignoreHTTPSErrors: true, viewport: { width: 1200, height: 900 }, ...options });
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && complaints.push(message.text()));
  return page;
};

/** @type {(account: string, path?: string) => Promise<Page>} */
const signIn = async (account, path = "/approvals") => {
  const page = await newPage();
  await page.goto(origin + path);
  await page.getByRole("link", { name: "single sign-on" }).click();
  await page.getByRole("link", { name: account }).click();
  await page.locator("#problem, .account").waitFor();
  return page;
};

/** @type {(page: Page, name: string) => Promise<void>} */
const photograph = async (page, name) => {
  for (const [shape, width] of /** @type {const} */ ([["narrow", 390], ["wide", 1200]])) {
    await page.setViewportSize({ width, height: 900 });
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${name} scrolls sideways`);
    await page.screenshot({ path: `${screenshots}/${name}-${shape}.png`, fullPage: true, animations: "disabled" });
  }
};

const REFUND = { order: "A-1042", amount: 900, note: "Paid with 4111 1111 1111 1111" };
const id = await ask("refund", REFUND);

async function outsidersCannotApprove() {
  for (const [account, refusal] of [["visitor", "not_an_operator"], ["unverified", "no_name_claim"]]) {
    const page = await signIn(account);
    await page.getByText(refusal).waitFor();
    // Nor does the provider's answer work in a browser that did not ask for it.
    const callback = page.url();
    await page.context().clearCookies();
    await page.goto(callback);
    await page.getByText("sign_in_stale").waitFor();
    await page.goto(origin);
    await photograph(page, "sign-in");
    await page.getByLabel("Operator token").waitFor();
    await page.close();
  }

  const clerk = await signIn("clerk", `/approvals/${id}`);
  await clerk.getByText("You may not approve this.").waitFor();
  await clerk.getByRole("button", { name: "Deny" }).evaluate((button) => button.setAttribute("value", "approve"));
  await clerk.getByRole("button", { name: "Deny" }).click();
  await clerk.getByText("not_an_approver").waitFor();
  await clerk.close();

  const call = { agent_id: "billing-bot", tool: "refund", args: (await api(agent, `/v1/me/approvals/${id}`)).behavior_payload.args };
  for (const [token, code] of [[outsider, "not_an_approver"], [agent, "operator_required"]]) {
    assert.equal((await api(token, `/v1/me/approvals/${id}/decide`, { decision: "approve" })).code, code);
    assert.equal((await api(token, "/v1/govern/approve", call)).code, code);
    assert.ok((await run(`approvals approve ${id}`, { CRUX_JEV_URL: origin, CRUX_JEV_TOKEN: token })).err.includes(code));
  }
  assert.match((await run(`approvals approve ${id} --by on-call`)).err, /not_an_approver/);
  assert.equal((await govern("refund", REFUND)).outcome, "escalate");

  // A host's own prompt may stand in for any operator, but not for a named approver.
  for (const [tool, asks] of /** @type {const} */ ([["export", true], ["refund", false]])) {
    const event = { hook_event_name: "PreToolUse", session_id: "s", cwd: "/", permission_mode: "default" };
    const stdin = JSON.stringify({ ...event, tool_name: tool, tool_input: { amount: 900 } });
    const { out, err } = await run(`hook claude --policy ${policy}`, { CLAUDE_CODE_ENTRYPOINT: "cli" }, stdin);
    assert.equal(out.includes('"ask"'), asks, out + err);
  }
}

/** @param {Page} page */
async function aMemberApproves(page) {
  assert.equal(page.url(), `${origin}/approvals/${id}`);
  await page.getByLabel("Reason").fill("The customer sent the goods back.");
  await page.getByRole("button", { name: "Approve once" }).click();
  await page.getByText("It may run once").waitFor();
  const { outcome, approval } = await govern("refund", REFUND);
  assert.deepEqual([outcome, approval.decided_by, approval.reason], ["allow", "manager@corp.example", "The customer sent the goods back."]);
  const [grant] = (await cli("audit list --kind approval_grant")).records;
  assert.deepEqual(grant.authority, { method: "oidc", issuer, subject: "manager", matched: { "big-refunds": "group:managers" } });
  await page.goto(`${origin}/approvals/${id}`);
  await photograph(page, "request");

  const second = await ask("refund", REFUND);
  await run(`approvals approve ${second}`, { CRUX_JEV_URL: origin, CRUX_JEV_TOKEN: insider });
  assert.equal((await govern("refund", REFUND)).approval.decided_by, "day-shift");
  assert.equal((await cli("approvals deny --all")).denied, 1);
}

/** @param {Page} page */
async function theListKeepsUpAndNoButtonMoves(page) {
  await page.goto(`${origin}/approvals`);
  await page.getByText("Nothing is waiting").waitFor();
  const [first, second] = [await ask("export", { table: "orders" }), await ask("refund", REFUND)];
  await page.getByText("2 waiting").waitFor();
  const place = () => page.locator(`#${second}`).getByRole("button", { name: "Approve once" }).boundingBox();
  const before = await place();
  await api(outsider, `/v1/me/approvals/${first}/decide`, { decision: "deny" });
  const third = await ask("export", { table: "customers" });
  await page.locator(`#${first}`).getByText("Denied by night-shift").waitFor();
  await page.locator(`#${third}`).waitFor();
  assert.deepEqual(await place(), before);
  await photograph(page, "approvals");

  await page.getByRole("link", { name: "Deny all" }).click();
  await photograph(page, "deny-all");
  await page.getByRole("button", { name: "Deny all" }).click();
  await page.getByText("2 denied").waitFor();

  // On a slow machine the request may expire before the page has loaded.
  do {
    await ask("trade", { shares: 10 });
    await page.goto(`${origin}/approvals`);
  } while ((await page.locator(".request").count()) === 0);
  await page.locator(".request").getByText("Expired before it ran").waitFor();
}

/**
 * The requests look alike, so the next one's button would take the very place of the one pressed.
 * Each click counts as a first, which is how taps arrive.
 * @type {(options: Options, gaps: number[]) => Promise<void>}
 */
const doubleClicks = async (options, gaps) => {
  const page = await newPage(options);
  const pointer = options.hasTouch ? page.touchscreen.tap.bind(page.touchscreen) : page.mouse.click.bind(page.mouse);
  for (const gap of gaps) {
    while ((await pending()) < 3) await ask("export", { part: crypto.randomUUID() });
    await page.goto(`${origin}/approvals`);
    const button = page.getByRole("button", { name: "Approve once" }).first();
    await button.click({ trial: true });
    const box = await button.boundingBox();
    assert.ok(box);
    const click = () => pointer(box.x + box.width / 2, box.y + box.height / 2);
    await Promise.all([click(), sleep(gap).then(click)]);
    await page.getByText(/It may run once|was already approved/).waitFor();
    // Once all has settled, that place still holds no button that rules.
    await sleep(1100);
    await click();
    await page.goto(`${origin}/passkeys`);
    assert.equal(await pending(), 2, `${gap} ms apart`);
  }
  await page.close();
};

/** @param {Page} page */
async function aButtonThatHasJustAppearedIsInert(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Animation.setPlaybackRate", { playbackRate: 0 });
  await page.goto(`${origin}/approvals`);
  await page.getByRole("button", { name: "Approve once" }).first().click({ force: true });
  assert.equal(await page.locator(".settled").count(), 0);
  await devtools.send("Animation.setPlaybackRate", { playbackRate: 1 });
  await page.getByRole("button", { name: "Approve once" }).first().click();
  assert.equal(await page.locator(".settled").count(), 1);
}

await outsidersCannotApprove();
const manager = await signIn("manager", `/approvals/${id}`);
await aMemberApproves(manager);
console.log("A member of the group signed in and approved, and nobody outside it could");

await theListKeepsUpAndNoButtonMoves(manager);
const storageState = await manager.context().storageState();
const GAPS = [50, 100, 200, 350, 500];
await doubleClicks({ storageState }, GAPS);
await doubleClicks({ storageState, javaScriptEnabled: false }, GAPS);
await doubleClicks({ storageState, hasTouch: true, viewport: { width: 390, height: 800 } }, GAPS);
await aButtonThatHasJustAppearedIsInert(manager);
console.log(`No double-click or double-tap, ${GAPS.join(", ")} ms apart, ruled on two requests`);

assert.deepEqual(complaints, []);
assert.equal((await cli("audit verify")).verified, true);
await browser.close();
process.exit();
