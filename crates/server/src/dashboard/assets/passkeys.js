// Before a form marked `data-sign` or `data-create` is sent by its first button, this has a
// passkey answer the challenge at that path, and puts the answer in the form.

/** @typedef {{challenge: string, passkeys: string[], user_handle: string, rp_id: string, operator: string}} Challenge */

/** ES256, EdDSA and RS256, as COSE numbers them. */
const ALGORITHMS = [-7, -8, -257];

/** @param {ArrayBuffer | null} bytes */
const encode = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes ?? new ArrayBuffer(0))))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

/** @param {string} text */
const decode = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));

/** @type {(ids: string[]) => PublicKeyCredentialDescriptor[]} */
const descriptors = (ids) => ids.map((id) => ({ type: "public-key", id: decode(id) }));

/** @param {Challenge} asked */
async function sign(asked) {
  const credential = /** @type {PublicKeyCredential} */ (
    await navigator.credentials.get({
      publicKey: {
        challenge: decode(asked.challenge),
        rpId: asked.rp_id,
        allowCredentials: descriptors(asked.passkeys),
        userVerification: "required",
      },
    })
  );
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  return {
    id: credential.id,
    client_data: encode(response.clientDataJSON),
    authenticator_data: encode(response.authenticatorData),
    signature: encode(response.signature),
  };
}

/** @param {Challenge} asked */
async function create(asked) {
  const credential = /** @type {PublicKeyCredential} */ (
    await navigator.credentials.create({
      publicKey: {
        challenge: decode(asked.challenge),
        rp: { id: asked.rp_id, name: "crux-jev" },
        user: { id: decode(asked.user_handle), name: asked.operator, displayName: asked.operator },
        pubKeyCredParams: ALGORITHMS.map((alg) => ({ type: "public-key", alg })),
        excludeCredentials: descriptors(asked.passkeys),
        authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
      },
    })
  );
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  return {
    client_data: encode(response.clientDataJSON),
    authenticator_data: encode(response.getAuthenticatorData()),
    public_key: encode(response.getPublicKey()),
  };
}

/** @type {(path: string, form: HTMLFormElement) => Promise<Challenge>} */
const challenge = async (path, form) => {
  const body = new URLSearchParams();
  new FormData(form).forEach((value, name) => body.append(name, String(value)));
  const response = await fetch(path, { method: "POST", body });
  if (response.ok) return response.json();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  throw new Error(page.getElementById("problem")?.textContent ?? `The server answered ${response.status}.`);
};

/** @param {HTMLFormElement} form */
async function answer(form) {
  /** @type {(name: string, value: object) => void} */
  const fill = (name, value) => {
    /** @type {HTMLInputElement} */ (form.elements.namedItem(name)).value = JSON.stringify(value);
  };
  if (!window.PublicKeyCredential) throw new Error("This browser has no passkeys.");
  if (form.dataset.sign) fill("signed", await sign(await challenge(form.dataset.sign, form)));
  if (form.dataset.create) fill("created", await create(await challenge(form.dataset.create, form)));
}

/** @param {Error} error */
function explain(error) {
  if (error.name === "NotAllowedError") return "No passkey answered, so nothing was changed. Try again.";
  if (error.name === "InvalidStateError") return "That device already holds one of your passkeys. Use another.";
  return error.message;
}

const FORMS = "form:is([data-sign], [data-create])";

/** A form's button is disabled until this script runs. The list of approvals gains forms later too. */
const enable = () => {
  for (const form of document.querySelectorAll(`${FORMS}:not([data-ready])`)) {
    form.toggleAttribute("data-ready");
    form.querySelector("button")?.removeAttribute("disabled");
  }
};
enable();
new MutationObserver(enable).observe(document.body, { childList: true, subtree: true });

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const [button, output] = [form.querySelector("button"), form.querySelector("output")];
  if (!button || !output || !form.matches(FORMS) || event.submitter !== button) return;
  event.preventDefault();
  button.disabled = true;
  output.value = "";
  try {
    await answer(form);
    form.submit();
  } catch (error) {
    output.value = explain(/** @type {Error} */ (error));
    button.disabled = false;
  }
});
