// Shows the page that the address names, and keeps it fresh.
//
// A page is a function of a `view` and the parts of its address. It returns a title, `load()`, which fetches all that
// it shows, and `render(data)`, which turns that into nodes.

import { changeQuery, here } from "./address.js";
import { Problem } from "./api.js";
import { readCaller, seesOnlyWorkloads } from "./caller.js";
import { draw, h } from "./dom.js";
import { keepFresh } from "./live.js";
import { arrayPage } from "./pages/array.js";
import { minePage } from "./pages/mine.js";
import { nodePage } from "./pages/node.js";
import { nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { queuePage } from "./pages/queue.js";
import { rolloutPage } from "./pages/rollout.js";
import { rolloutsPage } from "./pages/rollouts.js";
import { signInPage } from "./pages/sign-in.js";
import { submitPage } from "./pages/submit.js";
import { usagePage } from "./pages/usage.js";
import { workloadPage } from "./pages/workload.js";
import { workloadsPage } from "./pages/workloads.js";
import { drawFrame, showOutage } from "./parts/frame.js";
import { empty } from "./parts/layout.js";
import { returnToPlace } from "./place.js";
import { checkSection, readCounts } from "./sections.js";
import { takeTokenFromAddress, token, watchSession } from "./session.js";

// The pages, by the first part of the address and the number of parts after it.
const PAGES = {
  " 0": overviewPage,
  "queues 1": queuePage,
  "mine 0": minePage,
  "submit 0": submitPage,
  "workloads 0": workloadsPage,
  "workloads 2": workloadPage,
  "arrays 2": arrayPage,
  "nodes 0": nodesPage,
  "nodes 1": nodePage,
  "rollouts 0": rolloutsPage,
  "rollouts 2": rolloutPage,
  "usage 0": usagePage,
};
const main = document.getElementById("page");
let leaving = new AbortController();

function open(whySignedOut) {
  takeTokenFromAddress();
  leaving.abort();
  leaving = new AbortController();
  document.querySelector("dialog")?.close();
  main.replaceChildren();
  const [section = "", ...names] = here().parts;
  drawFrame(section === "arrays" ? "workloads" : section);
  if (!token()) {
    document.title = "Sign in · queueing";
    draw(main, signInPage(whySignedOut));
    main.querySelector("input").focus();
  } else {
    show(PAGES[`${section} ${names.length}`] ?? noSuchPage, names, leaving.signal);
  }
}

function show(makePage, names, signal) {
  let render = () => h("p.loading", "Loading…");
  let [asked, shown] = [0, 0];

  function redraw() {
    if (!signal.aborted) draw(main, render());
  }

  async function load() {
    await readCaller(signal);
    checkSection();
    const [data] = await Promise.all([page.load(), readCounts(signal)]);
    return data;
  }

  async function refresh() {
    const turn = ++asked;
    const outcome = await load().then((data) => page.render.bind(page, data), refusal);
    if (turn < shown || signal.aborted) return; // A later load, or another page, has already been shown.
    const isFirst = !shown;
    [shown, render] = [turn, outcome];
    redraw();
    if (isFirst) returnToPlace(main);
  }

  const reload = () => refresh().catch((error) => signal.aborted || showOutage(error));
  const page = makePage({ signal, redraw, reload, changeQuery }, ...names);
  document.title = `${page.title} · queueing`;
  redraw();
  keepFresh(refresh, showOutage, signal);
}

/** An outage leaves the last figures on the page. A refusal replaces them. */
function refusal(error) {
  if (!(error instanceof Problem) || error.isOutage) throw error;
  return () => failure(error.status === 404 ? "Not found" : "This cannot be shown", `${error.message}.`);
}

function noSuchPage() {
  return { title: "Not found", load: async () => {}, render: () => failure("Not found", "No page has this address.") };
}

function failure(title, text) {
  const home = h("a", { href: "#/" }, `Go to the ${seesOnlyWorkloads() ? "workloads" : "overview"}`);
  return h("section.panel", empty(title, text, home));
}

addEventListener("hashchange", () => {
  open();
  if (token()) main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
});
takeTokenFromAddress();
watchSession(open);
open();
