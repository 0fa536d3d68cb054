// A company's setup on loopback: an OpenID Connect provider, two servers, and a TLS proxy before them.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

/** @type {Record<string, {email: string, email_verified: boolean, groups: string[]}>} */
const ACCOUNTS = {
  manager: { email: "manager@corp.example", email_verified: true, groups: ["support", "managers"] },
  clerk: { email: "clerk@corp.example", email_verified: true, groups: ["support"] },
  visitor: { email: "visitor@corp.example", email_verified: true, groups: [] },
  unverified: { email: "manager@corp.example", email_verified: false, groups: ["managers"] },
};
const CLIENT = { client_id: "crux-jev", client_secret: randomUUID() };

async function listen() {
  const server = https.createServer({ key: readFileSync("tls.key"), cert: readFileSync("tls.pem") });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, port: /** @type {import("node:net").AddressInfo} */ (server.address()).port };
}

/**
 * Its sign-in page has a link for each account.
 * @param {string} origin the dashboard's
 */
async function startProvider(origin) {
  const { server, port } = await listen();
  // Another site than the dashboard's, so that the browser holds cookies back as it would in earnest.
  const issuer = `https://127.0.0.1:${port}`;
  const provider = new Provider(issuer, {
    clients: [{ ...CLIENT, redirect_uris: [`${origin}/sign-in/oidc/callback`] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    cookies: { keys: [randomUUID()] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...ACCOUNTS[id] }) }),
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  });
  const answer = provider.callback();
  server.on("request", async (request, response) => {
    const url = new URL(request.url ?? "", issuer);
    const accountId = url.searchParams.get("account");
    if (!url.pathname.startsWith("/interaction/")) return answer(request, response);
    if (!accountId) {
      const links = Object.keys(ACCOUNTS).map((id) => `<p><a href="?account=${id}">${id}</a>`);
      return response.setHeader("content-type", "text/html").end(links.join(""));
    }
    const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
    grant.addOIDCScope("openid email groups");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  });
  return issuer;
}

/** @type {(program: string, args: string[]) => Promise<string>} */
const startServer = async (program, args) => {
  const env = { ...process.env, CRUX_JEV_OIDC_CLIENT_SECRET: CLIENT.client_secret };
  const server = spawn(program, ["serve", "--listen", "127.0.0.1:0", ...args], { env });
  process.on("exit", () => server.kill());
  const lines = createInterface(server.stderr);
  lines.on("line", (line) => line.includes("error") && console.error(line));
  return new Promise((resolve, reject) => {
    lines.on("line", (line) => line.includes("listening on ") && resolve(line.split("listening on ")[1]));
    server.on("exit", () => reject(new Error("a server ended")));
  });
};

/**
 * The proxy takes turns between the servers, but a sign-in always ends on another than it began on.
 * @type {(program: string, policy: string) => Promise<{origin: string, issuer: string}>}
 */
export const startCompany = async (program, policy) => {
  const proxy = await listen();
  const origin = `https://localhost:${proxy.port}`;
  const issuer = await startProvider(origin);
  const args = ["--policy", policy, "--public-url", origin, "--oidc-issuer", issuer];
  args.push("--oidc-client-id", CLIENT.client_id, "--oidc-operators", "group:support,group:managers");
  const servers = [await startServer(program, args), await startServer(program, args)];
  assert.notEqual(servers[0], servers[1]);
  let turn = 0;
  proxy.server.on("request", (request, response) => {
    const { url: path = "", method, headers } = request;
    const index = path.startsWith("/sign-in/oidc") ? Number(path.includes("/callback")) : turn++ % 2;
    const onward = http.request(servers[index], { path, method, headers, agent: false }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers));
    });
    request.pipe(onward.on("error", () => response.destroy()));
  });
  return { origin, issuer };
};
