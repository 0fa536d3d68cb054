// Keeps the list of waiting requests current, and sends rulings from it, without moving a button:
// a settled request keeps its place and size, and a new one is added at the end.

const POLL_MS = 2000;
/** How long the last settled request stays, before a list with nothing left to rule on is cleared. */
const LINGER_MS = 15000;

const queue = document.getElementById("queue");
let settledAt = -Infinity;

/** @param {Response} response */
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** @type {(root: ParentNode) => HTMLElement[]} */
const waiting = (root) => [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("#queue .request:not(.settled)"))];

/**
 * Covers a card's buttons with what became of it.
 * @type {(card: Element, text: string, style: string) => void}
 */
const cover = (card, text, style) => {
  card.classList.add("settled");
  card.querySelector("footer > .status")?.remove();
  const status = Object.assign(document.createElement("p"), { className: style, textContent: text, role: "status" });
  card.querySelector("footer")?.append(status);
  settledAt = performance.now();
};

/**
 * Covers a card with the status on its request's page, or with the refusal on an error's page.
 * @type {(card: Element, page: Document) => boolean} false if the page has neither
 */
const coverFrom = (card, page) => {
  const [status, problem] = [page.getElementById("status"), page.getElementById("problem")];
  if (status) cover(card, status.textContent ?? "", status.className);
  else if (problem) cover(card, problem.textContent ?? "", "notice status bad");
  return Boolean(status ?? problem);
};

/** @param {SubmitEvent} event */
async function rule(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const card = form.closest(".request");
  if (event.defaultPrevented || !card) return;
  event.preventDefault();
  const body = new URLSearchParams();
  new FormData(form, event.submitter).forEach((value, name) => body.append(name, String(value)));
  cover(card, "Sending…", "notice status sending");
  const page = await fetch(form.action, { method: "POST", body }).then(parse, () => null);
  if (!page || !coverFrom(card, page)) {
    cover(card, "The server did not answer. Open the request to see whether it has your ruling.", "notice status bad");
  }
}

/** @type {(queue: HTMLElement, fresh: Document) => Promise<void>} */
const merge = async (queue, fresh) => {
  const main = /** @type {HTMLElement} */ (queue.parentElement);
  const [current, arrived] = [waiting(queue), waiting(fresh).filter((card) => !document.getElementById(card.id))];
  // A page that got shorter would scroll.
  main.style.minHeight = current.length > 0 ? `${main.offsetHeight}px` : "";
  if (current.length === 0 && !queue.querySelector(".sending") && performance.now() - settledAt > LINGER_MS) {
    queue.replaceChildren(...(fresh.getElementById("queue")?.children ?? []));
  } else if (arrived.length > 0) {
    queue.querySelector(".empty")?.remove();
    queue.append(...arrived);
  }
  document.title = fresh.title;
  // The operator may have signed in again, in another tab.
  const csrf = fresh.querySelector("[name=csrf]")?.getAttribute("value") ?? "";
  document.querySelectorAll("[name=csrf]").forEach((input) => input.setAttribute("value", csrf));
  for (const id of ["total", "below"]) {
    document.getElementById(id)?.replaceChildren(...(fresh.getElementById(id)?.childNodes ?? []));
  }
  for (const card of current) {
    const ages = fresh.getElementById(card.id)?.querySelector(".ages");
    if (ages) {
      card.querySelector(".ages")?.replaceWith(ages);
      continue;
    }
    const page = await parse(await get(`/approvals/${card.id}`));
    if (!card.matches(".settled")) coverFrom(card, page);
  }
};

/** @param {string} address */
async function get(address) {
  const response = await fetch(address);
  if (new URL(response.url).pathname === "/sign-in") throw new Error("You are signed out. Reload the page to sign in.");
  if (!response.ok) throw new TypeError(`status ${response.status}`);
  return response;
}

/** @param {HTMLElement} queue */
async function refresh(queue) {
  try {
    if ((await (await get("/approvals/changes")).text()) !== queue.dataset.version) {
      const fresh = await parse(await get(location.href));
      const version = fresh.getElementById("queue")?.dataset.version;
      await merge(queue, fresh);
      queue.dataset.version = version;
    }
  } catch (error) {
    const text = error instanceof TypeError ? "The server does not answer. Trying again…" : /** @type {Error} */ (error).message;
    document.getElementById("total")?.replaceChildren(text);
    queue.dataset.version = "";
  }
  setTimeout(refresh, POLL_MS, queue);
}

// The second and later clicks of a series never rule, however slowly they come.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && /** @type {Element} */ (event.target).closest(".ruling button")) event.preventDefault();
});

if (queue) {
  // On the window, so that the script for passkeys has its turn first.
  window.addEventListener("submit", rule);
  setTimeout(refresh, POLL_MS, queue);
}
