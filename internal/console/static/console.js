// Every page is whole without this script. It says when the page is stale, loads the slow
// parts after the rest and keeps the live ones current, always with markup that the server made.
"use strict";

// All in milliseconds. A page shows that it is stale within pulseInterval + pulseTimeout.
const pulseInterval = 1000;
const pulseTimeout = 6000;
const partTimeout = 45000;
const longestRest = 30000;
// mostEntries bounds a timeline that grows while it is being read.
const mostEntries = 500;

const page = document.body.dataset;
const title = document.title;
const liveButton = document.getElementById("live");
let paused = false;

// shareZone tells the server in which zone to write and read times.
function shareZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `iggybridge_zone=${zone}`;
  const isShared = () => document.cookie.split("; ").includes(cookie);
  if (isShared()) {
    return;
  }
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  if (isShared() && page.zone && page.zone !== zone) {
    location.reload();
  }
}

async function get(url, timeout) {
  const answer = await fetch(url, { signal: AbortSignal.timeout(timeout) });
  if (answer.status === 401) {
    location.reload(); // the session has ended, so this shows the sign-in form
  }
  return answer;
}

// What a person is reading

const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

// inUse returns the entry of a list that is focused, selected, open or scrolled to.
function inUse(list) {
  const entries = [...list.children];
  const inView = entries.filter((entry) => {
    const { top, bottom } = entry.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
  const isRead = (entry) => entry.contains(document.activeElement) || isSelected(entry) || entry.querySelector("[open]");
  const isScrolledTo = list.getBoundingClientRect().top < 0;
  return inView.find(isRead) ?? (isScrolledTo ? inView[0] : undefined) ?? entries.find(isRead);
}

// Bringing markup up to date

const keyOf = (node) => node.dataset?.key;

// patch makes a node like a fresh one, but keeps all that it can, and so what is open, focused or selected.
// Selected text waits. What must never be out of date has its value for a key, and so is replaced.
function patch(node, fresh) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== fresh.data && isSelected(node)) {
      node.parentElement.closest(".part").dataset.heldBack = "";
    } else if (node.data !== fresh.data) {
      node.data = fresh.data;
    }
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      node.removeAttribute(name);
    } else {
      node.setAttribute(name, value);
    }
  }
  patchChildren(node, fresh);
}

function patchChildren(node, fresh) {
  const spare = [...node.childNodes];
  const wanted = [...fresh.childNodes].map((freshChild) => {
    const index = spare.findIndex((child) => child.nodeName === freshChild.nodeName && keyOf(child) === keyOf(freshChild));
    if (index < 0) {
      return freshChild;
    }
    const [child] = spare.splice(index, 1);
    patch(child, freshChild);
    return child;
  });
  spare.forEach((child) => child.remove());
  wanted.forEach((child, i) => {
    if (node.childNodes[i] !== child) {
      node.insertBefore(child, node.childNodes[i] ?? null);
    }
  });
}

// carryOver copies to a fresh timeline the older entries of the one that is being read, and the way on from those.
function carryOver(list, freshList) {
  const fresh = freshList.parentElement;
  const entries = [...list.children];
  const overlap = entries.findIndex((entry) => keyOf(entry) && keyOf(entry) === keyOf(freshList.lastElementChild ?? {}));
  const between = fresh.querySelector("template")?.content.firstElementChild;
  if (overlap < 0 && between) {
    between.dataset.key = `after ${keyOf(freshList.lastElementChild ?? {})}`;
    freshList.append(between);
  }
  const listed = new Set([...freshList.children].map(keyOf));
  const older = entries.slice(overlap + 1).filter((entry) => !listed.has(keyOf(entry)));
  if (older.length > 0) {
    freshList.append(...older.map((entry) => entry.cloneNode(true)));
    fresh.querySelector("nav.pager")?.remove();
    fresh.append(list.parentElement.querySelector("nav.pager")?.cloneNode(true) ?? "");
  }
}

function update(slot, fresh) {
  const part = slot.querySelector(".part");
  if (!part) {
    slot.replaceChildren(fresh);
    return;
  }
  const list = part.querySelector("[data-grows]");
  const freshList = fresh.querySelector("[data-grows]");
  const anchor = list && freshList && inUse(list);
  if (anchor && list.children.length >= mostEntries) {
    paused = true;
    return;
  }
  if (anchor) {
    carryOver(list, freshList);
  }
  const top = anchor?.getBoundingClientRect().top;
  patch(part, fresh);
  if (anchor) {
    // A short page must first grow, or it could not be scrolled that far.
    const target = scrollY + anchor.getBoundingClientRect().top - top;
    document.body.style.minHeight = `${target + innerHeight}px`;
    scrollTo(scrollX, target);
  }
}

// A Slot is an element that holds the "part" of the page at its data-load.
// With data-follow it loads that again: as the "clock" goes, or as the "feed" grows.
class Slot {
  loading = false;
  failed = false;
  lastTook = 0;
  restsUntil = 0;
  // end is where the feed ended, as of the last answer.
  end;

  constructor(element) {
    this.element = element;
    this.end = element.querySelector(".part")?.dataset.end;
  }

  isDue(pulse) {
    const { follow } = this.element.dataset;
    const feedHasMoved = pulse.end !== null && String(pulse.end) !== this.end;
    const selectionIsOver = this.element.querySelector("[data-held-back]") && getSelection().isCollapsed;
    const isOutdated = follow === "clock" || selectionIsOver || (feedHasMoved && (follow === "feed" || this.failed));
    return isOutdated && !this.loading && !paused && !document.hidden && performance.now() >= this.restsUntil;
  }

  // forgetRest is for an outage, which says nothing of what an answer costs.
  forgetRest() {
    this.lastTook = 0;
    this.restsUntil = 0;
  }

  async load(pulse) {
    const began = performance.now();
    this.loading = true;
    try {
      const answer = await get(this.element.dataset.load, partTimeout);
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector(".part");
      this.failed = !fresh || answer.status >= 429;
      if (!this.failed) {
        this.end = fresh.dataset.end ?? String(pulse?.end);
      }
      // What was known stays in view through an outage. Its notes say up to when.
      const holdsAnswer = this.element.querySelector(".part[data-end]");
      if (fresh && !(this.failed && holdsAnswer)) {
        update(this.element, fresh);
        this.element.removeAttribute("aria-busy");
      }
    } catch {
      this.failed = true;
    }
    this.loading = false;
    // A rest keeps an open tab from taking much of the bridge's time. One slow answer is no reason for it.
    const took = performance.now() - began;
    const usual = Math.min(took, this.lastTook);
    this.restsUntil = performance.now() + Math.min(2 * usual, longestRest);
    this.lastTook = took;
  }
}

// Saying what is known

const slots = [...document.querySelectorAll("[data-load]")].map((element) => new Slot(element));

function setText(element, text) {
  if (element.textContent !== text) {
    element.textContent = text; // a live region reads out each change
  }
}

function show(state, warning, cause) {
  const marks = { live: "", behind: "Behind · ", stale: `Stale since ${page.now} · ` };
  page.state = state;
  document.title = marks[state] + title;
  setText(document.getElementById("warning"), warning);
  setText(document.getElementById("cause"), cause);
  showLiveButton();
}

function showLiveButton() {
  if (liveButton) {
    const labels = { live: paused ? "Paused" : "Live", behind: paused ? "Paused" : "Behind", stale: "Stale" };
    liveButton.hidden = false;
    liveButton.classList.toggle("on", page.state === "live" && !paused);
    setText(liveButton, labels[page.state]);
  }
}

// getPulse does not take a proxy's error for a pulse, though that may be JSON too.
async function getPulse() {
  const pulse = await (await get("pulse", pulseTimeout)).json();
  if (typeof pulse.now !== "string") {
    throw new Error("the answer is not the bridge's");
  }
  return pulse;
}

async function takePulse() {
  let pulse;
  try {
    pulse = await getPulse();
  } catch {
    slots.forEach((slot) => slot.forgetRest());
    show("stale", `This page is stale: the bridge has not answered since ${page.now}.`, "");
    return;
  }
  page.now = pulse.now;
  if (pulse.end === null) {
    slots.forEach((slot) => slot.forgetRest());
  }
  const isOutdated = slots.some((slot) => slot.failed && slot.element.dataset.follow);
  const warning = pulse.warning || (isOutdated ? "A part of this page could not be brought up to date, and will be tried again." : "");
  show(warning ? "behind" : "live", warning, pulse.cause);
  slots.filter((slot) => slot.isDue(pulse)).forEach((slot) => slot.load(pulse));
}

async function watch() {
  show(page.state, document.getElementById("warning").textContent, document.getElementById("cause").textContent);
  liveButton?.addEventListener("click", () => {
    paused = !paused;
    showLiveButton();
  });
  slots.filter((slot) => slot.element.hasAttribute("aria-busy")).forEach((slot) => slot.load());
  for (;;) {
    await new Promise((resume) => setTimeout(resume, pulseInterval));
    await takePulse();
  }
}

shareZone();
if (page.state) {
  watch();
}
