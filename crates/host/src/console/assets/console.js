// What the server's pages cannot do alone: follow changes, count down, and search as one types.
// It builds no markup from text. It only moves elements from one of the server's pages into another.

const POLL_MS = 700;
const ARMING_MS = 600;
const TYPING_MS = 80;
const FOLDER_KEY = "skillhost-folder";

const folder = location.pathname.slice(0, location.pathname.lastIndexOf("/"));
const title = document.title;
/** The ids of the pending requests, as of the last poll. @type {string | undefined} */
let pending;
let arming = 0;

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {HTMLElement[]}
 */
function all(selector, root = document) {
  return [...root.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/** @param {Response} response */
async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** Readies a part of the page that has just appeared. @param {ParentNode} root */
function ready(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  }
  // A click that was meant for whatever was in that place before must not approve.
  const arm = (isArmed = true) => all("[data-arm]").forEach((button) => button.toggleAttribute("disabled", !isArmed));
  arm(false);
  clearTimeout(arming);
  arming = window.setTimeout(() => arm(), ARMING_MS);
  for (const open of all(".tree [aria-current]", root)) {
    const tree = open.closest(".tree");
    tree?.scrollTo(0, open.offsetTop - tree.clientHeight / 2);
  }
  countDown();
}

function countDown() {
  for (const timer of all("[data-until]")) {
    const left = Math.max(0, Math.floor((Number(timer.dataset.until) - Date.now()) / 1000));
    timer.textContent = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")} left`;
    timer.classList.toggle("urgent", left < 60);
  }
}

/** Replaces each live part whose version has changed. A card that is being read keeps its version. */
async function refresh() {
  const response = await fetch(all("[data-pin]")[0]?.dataset.pin ?? location.href);
  if (response.redirected) {
    location.replace(response.url);
    return;
  }
  const page = await pageOf(response);
  for (const part of all("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.dataset.live !== part.dataset.live) {
      part.replaceWith(fresh);
      if (fresh.dataset.pin) {
        document.querySelector(".notices")?.remove();
      }
      ready(fresh);
    }
  }
}

async function poll() {
  let isOffline = false;
  try {
    const response = await fetch("pending");
    isOffline = response.status === 401;
    if (response.ok) {
      const ids = await response.text();
      const count = ids.split(" ").filter(Boolean).length;
      document.title = count > 0 ? `(${count}) ${title}` : title;
      for (const badge of all("#waiting")) {
        badge.textContent = String(count);
        badge.hidden = count === 0;
      }
      if (all(ids === pending ? "[data-poll]" : "[data-live]").length > 0) {
        await refresh();
      }
      pending = ids;
    }
  } catch {
    isOffline = true;
  }
  all("#offline").forEach((notice) => (notice.hidden = !isOffline));
  setTimeout(poll, POLL_MS);
}

/** @param {HTMLFormElement} form */
function searchAsTyped(form) {
  let timer = 0;
  let latest = new AbortController();
  const search = async () => {
    latest.abort();
    latest = new AbortController();
    const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value);
    const address = `${form.action}?${new URLSearchParams(fields)}`;
    const page = await fetch(address, { signal: latest.signal })
      .then(pageOf)
      .catch(() => undefined);
    const results = page?.getElementById("results");
    if (results) {
      document.getElementById("results")?.replaceWith(results);
      history.replaceState(null, "", address);
      ready(results);
    }
  };
  /** An input method's unfinished syllables are not a query. @param {Event} event */
  const typed = (event) => {
    clearTimeout(timer);
    if (!(event instanceof InputEvent && event.isComposing)) {
      timer = window.setTimeout(search, TYPING_MS);
    }
  };
  form.addEventListener("input", typed);
  form.addEventListener("compositionend", typed);
}

/** @param {MouseEvent} event */
function clicked(event) {
  const { target } = event;
  if (!(target instanceof HTMLElement)) {
    return;
  }
  if (event.detail > 1 && target.matches("form button")) {
    // A double click must not begin the same work twice.
    event.preventDefault();
  } else if (target.matches("[data-dismiss]")) {
    target.parentElement?.remove();
  } else if (target.matches("[data-unfold]")) {
    const diffs = all("details", target.closest("section") ?? document);
    const open = diffs.some((diff) => !diff.hasAttribute("open"));
    diffs.forEach((diff) => diff.toggleAttribute("open", open));
  }
}

/** @param {KeyboardEvent} event */
function pressed(event) {
  const [search] = all("input[type=search]");
  if (event.key === "/" && search && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
}

// Unlike a cookie, storage belongs to one port. It lets an address like /skills find this launch's folder.
if (document.querySelector("[data-locked]")) {
  const known = localStorage.getItem(FOLDER_KEY);
  if (known && folder === "" && !location.search.startsWith("?key=")) {
    location.replace(known + location.pathname + location.search + location.hash);
  }
} else if (document.getElementById("main")) {
  localStorage.setItem(FOLDER_KEY, folder);
  ready(document);
  [...document.forms].filter((form) => form.role === "search").forEach(searchAsTyped);
  document.addEventListener("click", clicked);
  document.addEventListener("keydown", pressed);
  setInterval(countDown, 500);
  void poll();
}
