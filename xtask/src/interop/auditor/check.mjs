// Drives verify.html, opened as a file and offline, in headless Chromium.
// Usage: node check.mjs CRUX_JEV CHROMIUM PYTHON REPOSITORY SCREENSHOTS, in a folder with a fresh home.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [program, executablePath, python, repository, screenshots] = process.argv.slice(2);
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"];
const POLICY = fileURLToPath(new URL("policy.toml", import.meta.url));
const [EMAIL, HOSTILE] = ["jo@example.com", '<img src=x onerror="document.title=1">\u202egnp'];

/** @type {(file: string, args: string[], input?: string) => {status: number | null, stdout: string}} */
const run = (file, args, input) => spawnSync(file, args, { encoding: "utf8", input });
/** @type {(args: string[], input?: string) => string} */
const cli = (args, input) => {
  const { status, stdout } = run(program, args, input);
  assert.equal(status, 0, `${args.join(" ")}: ${stdout}`);
  return stdout;
};
/** @type {(name: string, contents: string | Buffer) => string} */
const save = (name, contents) => (writeFileSync(name, contents), name);
/** @type {(payloads: object[]) => any[]} */
const govern = (payloads) => {
  const behavior = (/** @type {object} */ payload) => ({ type: "TOOL_CALL", agent_id: "support-bot", phase: "response" in payload ? "post" : "pre", payload });
  const lines = payloads.map((payload) => JSON.stringify(behavior(payload))).join("\n");
  return cli(["govern", "--lines", "--policy", POLICY], lines).trim().split("\n").map((line) => JSON.parse(line));
};
/** @type {(order: string, amount: unknown, currency?: string, note?: string) => object} */
const refund = (order, amount, currency = "EUR", note = undefined) => ({ tool: "refund", args: { order, amount, currency, note } });
/** A time that is after every record so far, and not after the next one. */
const boundary = () => {
  const newest = JSON.parse(cli(["audit", "list", "--limit", "1"])).records[0].created_at;
  const time = Date.parse(newest) + 1;
  while (Date.now() < time);
  return new Date(time).toISOString();
};

// The owner's side: refunds before, in and after a period, whose inputs are then erased.
govern([refund("before", 400)]);
const since = boundary();
const small = [refund("A-1", 0.1), refund("A-2", 0.2, "EUR", `for ${EMAIL}`), refund("A-3", 19.99, "EUR", HOSTILE), refund("A-4", 120)];
govern([...small, ...small.map((call) => ({ ...call, response: "done" })), refund("U-1", "35.50", "USD"), refund("U-2", "1,200", "USD")]);
const early = save("early.txt", cli(["audit", "checkpoint"]));
const large = [refund("B-1", 900), refund("B-2", 1500.5), refund("B-3", 7000)];
const requests = govern(large).map((decision) => decision.approval.request_id);
[["approve", "maria"], ["approve", "tomas"], ["deny", "maria"]].forEach(([ruling, by], at) => cli(["approvals", ruling, requests[at], "--by", by]));
const [spent] = govern([...large, ...Array(200).fill({ tool: "search" })]);
cli(["key", "rotate"]);
const until = boundary();
govern([refund("after", 300)]);
cli(["audit", "erase", "--all", "--by", "dpo"]);
const keyring = save("keyring.json", cli(["key", "show", "--keyring"]));
const bundle = save("period.jsonl", cli(["audit", "export", "--since", since, "--until", until]));

// The auditor's side.
const browser = await chromium.launch({ executablePath, args: QUIET });
const page = await browser.newPage({ offline: true, viewport: { width: 1360, height: 900 } });
page.setDefaultTimeout(120_000);
const troubles = /** @type {string[]} */ ([]);
page.on("pageerror", (error) => troubles.push(String(error)));
page.on("console", (message) => troubles.push(message.text()));
page.on("request", (request) => request.url().endsWith("/verify.html") || troubles.push(request.url()));
await page.goto(pathToFileURL(join(repository, "verify.html")).href);

/** Drops files on the page, in place of any earlier ones, and gives the verdict's heading. @param {string[]} names */
async function drop(...names) {
  await page.getByRole("button", { name: "Clear the files" }).click();
  await page.locator("#verdict h2").waitFor({ state: "detached" });
  const files = names.map((name) => [name, readFileSync(name, "base64")]);
  const dataTransfer = await page.evaluateHandle((files) => {
    const list = new DataTransfer();
    for (const [name, data] of files) list.items.add(new File([Uint8Array.from(atob(data), (char) => char.charCodeAt(0))], name));
    return list;
  }, files);
  await page.dispatchEvent("body", "drop", { dataTransfer });
  return page.locator("#verdict h2").innerText();
}
/** A table's cells under these headings. @type {(id: string, ...headings: string[]) => Promise<string[][]>} */
const cells = async (id, ...headings) => {
  const [all, ...rows] = await page.locator(`#${id} tr`).evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
  return rows.map((row) => headings.map((heading) => row[all.indexOf(heading)]));
};
/** @param {string} name */
const shoot = (name) => page.screenshot({ path: join(screenshots, `verify-${name}.png`), fullPage: true });

await shoot("empty");
assert.match(await drop(early, keyring, bundle), /^Verified: 220 records, all that are dated from .* until /);
assert.match(await page.locator("#verdict.good").innerText(), /begins with the 11 records that the earlier checkpoint signs/);
assert.equal((await cells("records")).length, 200);
await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
assert.equal((await cells("records")).length, 220, "printing must give every row");
assert(!(await page.content()).includes(EMAIL));

await page.selectOption("[name=What]", "refund");
await page.selectOption("#split", "args.currency");
assert.deepEqual(await cells("totals", "Phase", "Outcome", "args.currency", "Records", "Total of args.amount"), [
  ["post", "allow", "", "4", ""],
  ["pre", "allow", "EUR", "6", "2540.79"],
  ["pre", "allow", "USD", "2", "35.50 (and 1 with no number)"],
  ["pre", "block", "EUR", "1", "7000"],
  ["pre", "escalate", "EUR", "3", "9400.5"],
]);
await page.selectOption("[name=Phase]", "pre");
await page.selectOption("[name=Outcome]", "allow");
await shoot("wide");
await page.pdf({ path: join(screenshots, "verify.pdf"), preferCSSPageSize: true });
await page.fill("[name=Search]", " eur ");
assert.deepEqual(await cells("records", "args.order", "args.amount", "Approver", "args.note"), [
  ["A-1", "0.1", "", ""],
  ["A-2", "0.2", "", "for <EMAIL>"],
  ["A-3", "19.99", "", HOSTILE.replace("\u202e", "\\u{202e}")],
  ["A-4", "120", "", ""],
  ["B-1", "900", "maria", ""],
  ["B-2", "1500.5", "tomas", ""],
]);
await page.setViewportSize({ width: 375, height: 700 });
assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is wider than a phone");
await shoot("narrow");
await page.setViewportSize({ width: 1360, height: 900 });
await page.fill("[name='Last day']", "2020-01-01");
assert.match(await page.innerText("#count"), /^0 of 220 records/);

// Other evidence, and files as Windows saves them.
const selection = save("selection.jsonl", cli(["audit", "export", "--tool", "refund"]));
assert.equal(await drop(selection, keyring), "This is a selection. It cannot show that no record is missing.");
await shoot("selection");
assert.match(await drop(save("open.jsonl", cli(["audit", "export", "--since", until])), keyring), /^Verified: 2 records/);
assert.match(await page.locator("#verdict.doubt").innerText(), /may have gained more records/);
assert.deepEqual((await cells("records", "By", "What"))[1], ["dpo", "erasure"]);
assert.equal(await drop(save("one.tlog-proof", cli(["audit", "prove", spent.receipt_id])), keyring), "Verified: this record is in the log");
assert.deepEqual(await cells("records", "args.amount", "Approver"), [["900", "maria"]]);
/** @param {string} name */
const onWindows = (name) => save(`windows-${name}`, Buffer.from(`\ufeff${readFileSync(name, "utf8").replaceAll("\n", "\r\n")}`, "utf16le"));
assert.match(await drop(...[bundle, keyring, early].map(onWindows)), /^Verified: 220 records/);
/** @param {string} name */
const released = (name) => join(repository, "fixtures/ledger-v1", name);
assert.equal(await drop(...["bundle.jsonl", "home/keyring.json", "early.checkpoint"].map(released)), "Verified: 17 records, the whole log");
assert.match(await drop(...["../bundle-v2/period.jsonl", "home/keyring.json"].map(released)), /^Verified: 3 records, all/);
await page.setInputFiles("#keyring", keyring);
await page.getByText("Refused: log_key_not_pinned").waitFor();

// Altered copies. Line 1 is the header, line 2 a stamp and line 3 the period's first refund.
const lines = readFileSync(bundle, "utf8").trimEnd().split("\n");
const header = JSON.parse(lines[0]);
const oneLess = lines.with(0, JSON.stringify({ ...header, records: header.records - 1 }));
const later = cli(["audit", "export", "--since", until]).split("\n");
const redated = later[2].replace(/(,\\")\d{4}-(\d\d-\d\dT)/, "$12000-$2");
/** @type {(text: string) => string} */
const hex = (text) => Buffer.from(text).toString("hex");
assert(later[2].includes(createHash("sha256").update(JSON.parse(lines[2]).record.payload.body_cbor_hex, "hex").digest("base64")));
/** @type {[string[], string | undefined, number?][]} */
const copies = [
  [lines, undefined],
  [oneLess.toSpliced(2, 1), "record_deleted", 3],
  [oneLess.with(2, later[2]), "record_withheld", 3],
  [oneLess.with(2, redated), "root_mismatch"],
  [lines.toSpliced(2, 0, lines[2]), "record_reordered", 4],
  [lines.with(2, lines[2].replace(hex("A-1"), hex("A-9"))), "signature_invalid", 3],
  [lines.with(2, lines[2].replace('"ts":"2', '"ts":"1')), "record_hash_mismatch", 3],
  [lines.with(0, lines[0].replace(since, "2000-01-01T00:00:00.000Z")), "record_withheld", 2],
  [lines.with(2, lines[2].replace('"receipt":{', '"receipt":{"note":"",')), "malformed_record", 3],
  [lines.slice(1), "malformed_bundle"],
  [lines.slice(0, -1), "truncated"],
];
for (const [copy, code, line] of copies) {
  const file = save("copy.jsonl", copy.join("\n"));
  const heading = await drop(file, keyring);
  if (code) assert.equal(heading, `Refused: ${code}${line ? `, at line ${line}` : ""}`);
  assert.equal(await page.locator("#records tbody tr").count(), code ? 0 : 200);
  if (code === "record_deleted") await shoot("refused");
  for (const { status, stdout } of [
    run(program, ["audit", "verify", "--bundle", file, "--keyring", keyring]),
    run(python, [join(repository, "fixtures/verifiers/python/verify.py"), keyring, file]),
    run(process.execPath, [join(repository, "fixtures/verifiers/js/verify.js"), keyring, file]),
  ]) {
    assert.deepEqual([status, JSON.parse(stdout).code], [code ? 4 : 0, code]);
  }
}
assert.deepEqual(troubles, []);
await browser.close();
console.log("verify.html totals a period's refunds after erasure, and all four verifiers refuse each altered copy alike");
