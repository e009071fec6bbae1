// Shows the view that the address names, or the sign-in form.

import { session } from "./api.js";
import { biasView } from "./bias.js";
import { fill } from "./dom.js";
import { experimentsView } from "./experiments.js";
import { feedView } from "./feed.js";
import { followFigures, watch } from "./figures.js";
import { capital } from "./format.js";
import { healthView } from "./health.js";
import { signIn } from "./sign-in.js";

const VIEWS = new Map([["feed", feedView], ["health", healthView], ["bias", biasView], ["experiments", experimentsView]]);
const [main, link, signOut] = ["main", "#link", "#sign-out"].map((selector) => document.querySelector(selector));
let visit, view;

function route() {
  if (visit.signal.aborted) return;
  const [asked, query] = location.hash.slice(1).split("?"), name = VIEWS.has(asked) ? asked : "feed";
  view?.abort();
  view = new AbortController();
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash.split("?")[0] === `#${name}` ? "page" : null;
  document.title = `${capital(name)} · Palate`;
  fill(main, VIEWS.get(name)(AbortSignal.any([visit.signal, view.signal]), new URLSearchParams(query)));
}

function start() {
  visit = new AbortController();
  signOut.hidden = !session.hasKey();
  followFigures(visit.signal);
  route();
}

session.addEventListener("refused", ({ detail: error }) => {
  if (visit.signal.aborted) return;
  visit.abort();
  fill(main, signIn(session.hasKey() && error.message, start));
  session.signOut();
  link.hidden = signOut.hidden = true;
});
watch.addEventListener("change", () => {
  const [text, tone] = watch.error ? ["No connection", "bad"] : ["Connected", "good"];
  link.hidden = visit.signal.aborted;
  if (link.textContent !== text) fill(link, text).dataset.tone = tone;
});
signOut.addEventListener("click", () => {
  session.signOut();
  location.reload();
});
// A tab leads back to where its view was left.
addEventListener("hashchange", ({ oldURL }) => {
  const left = new URL(oldURL).hash, tab = document.querySelector("nav a[aria-current]");
  if (tab && tab.hash.split("?")[0] === left.split("?")[0]) tab.hash = left;
  route();
});
start();
