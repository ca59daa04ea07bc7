// Fetches the page that the address names, and keeps it up to date. The server makes all the markup.

/** Milliseconds between two updates at least, and between two attempts after a failure. */
const PACE = 150;
const RETRY = 1000;

const page = /** @type {HTMLElement} */ (document.getElementById("page"));
const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
let following = new AbortController();
let isLive = true;

/** Moves the token out of the address, which can then be shared. Unlike a cookie, this storage is the port's alone. */
function keepToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return Boolean(token);
}

/**
 * @param {RequestInit} options
 * @param {string | null} seen The ETag of what is shown. The answer then waits until the page has changed.
 */
function ask(options, seen) {
  const headers = new Headers({ Authorization: `Bearer ${localStorage.getItem("token")}` });
  if (seen) headers.set("If-None-Match", seen);
  return fetch(`/view${location.pathname}${location.search}`, { ...options, headers });
}

/** @param {string} message */
function complain(message) {
  if (trouble.textContent !== message) trouble.textContent = message;
  trouble.hidden = !message;
  page.classList.toggle("stale", Boolean(message));
}

/**
 * Changes only what differs, so that focus, scrolling, a selection and typed text all stay.
 * @param {Node} shown
 * @param {Node} fresh
 */
function updateChildren(shown, fresh) {
  const before = [...shown.childNodes];
  for (const [index, child] of [...fresh.childNodes].entries()) {
    const old = before[index];
    if (!old) shown.appendChild(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (!old.isEqualNode(child)) update(old, child);
    delete before[index];
  }
  for (const old of before) old?.remove();
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function update(shown, fresh) {
  if (shown instanceof Element && fresh instanceof Element) {
    for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    for (const { name, value } of fresh.attributes)
      if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    updateChildren(shown, fresh);
  } else {
    shown.nodeValue = fresh.nodeValue;
  }
}

/** @param {string} html */
function show(html) {
  const focused = document.activeElement?.getAttribute("href");
  updateChildren(page, new DOMParser().parseFromString(html, "text/html").body);
  document.title = `${page.querySelector("main")?.dataset.title} · WaveGate`;
  // When rows change places, the focus follows its link.
  if (focused && document.activeElement?.getAttribute("href") !== focused) {
    [...page.querySelectorAll("a")]
      .find((link) => link.getAttribute("href") === focused)
      ?.focus({ preventScroll: true });
  }
}

/** Scrolls a large picture to what was asked for, or else to the root cause. */
function reveal() {
  const canvas = page.querySelector(".canvas");
  const subject = canvas?.querySelector(".picked") ?? canvas?.querySelector(".root");
  if (!canvas || !subject) return;
  const [frame, box] = [canvas.getBoundingClientRect(), subject.getBoundingClientRect()];
  if (box.left < frame.left || box.right > frame.right) canvas.scrollBy(box.left - frame.left - frame.width / 3, 0);
  if (box.top < frame.top || box.bottom > frame.bottom) canvas.scrollBy(0, box.top - frame.top - frame.height / 3);
}

async function follow() {
  following.abort();
  following = new AbortController();
  const { signal } = following;
  /** @type {string | null} */
  let seen = null;
  while (!signal.aborted) {
    let pause = RETRY;
    try {
      const answer = await ask({ signal }, trouble.hidden ? seen : null);
      const text = await answer.text();
      if (answer.ok) {
        show(text);
        if (!seen) reveal();
        seen = answer.headers.get("ETag");
        isLive = Boolean(seen);
      }
      const isWell = answer.ok || answer.status === 304;
      complain(isWell ? "" : text);
      if (!isLive || (!isWell && answer.status < 500)) return;
      if (isWell) pause = PACE;
    } catch {
      if (!signal.aborted)
        complain("The dashboard's command does not answer, so this page is out of date. Is it still running?");
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** @param {HTMLFormElement} form */
async function submit(form) {
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  form.inert = true;
  try {
    const answer = await ask({ method: "POST", body }, null);
    const text = await answer.text();
    complain(answer.ok ? "" : text);
    if (answer.ok) show(text);
    document.getElementById("outcome")?.focus();
  } catch {
    complain("The dashboard's command did not answer, so this may or may not have been done. Look at the gate.");
  }
  form.inert = false;
}

/** @param {string} words */
function search(words) {
  const address = new URL(location.href);
  if (words) address.searchParams.set("q", words);
  else address.searchParams.delete("q");
  history.replaceState(null, "", address);
  follow();
}

page.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) submit(event.target);
});
page.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.id === "search") search(target.value);
});
document.addEventListener("keydown", (event) => {
  const box = document.getElementById("search");
  if (box && event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    box.focus();
  } else if (event.key === "Enter" && event.target === box) {
    /** @type {HTMLElement | null} */ (page.querySelector("main .gates a, main #applications td a"))?.focus();
  }
});
// A browser allows a server six connections, so only a tab that is in view keeps one.
document.addEventListener("visibilitychange", () => {
  if (isLive && document.hidden) following.abort();
  else if (isLive) follow();
});
addEventListener("hashchange", () => keepToken() && follow());
addEventListener("storage", () => isLive && !document.hidden && follow());

keepToken();
if (!document.hidden) follow();
