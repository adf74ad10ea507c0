// Draws what surrounds every page: the navigation bar, the theme switch, the outage banner and toasts.

import { caller, hasRole, seesOnlyWorkloads } from "../caller.js";
import { draw, h } from "../dom.js";
import { clock } from "../format.js";
import { counts } from "../sections.js";
import { signOut, token } from "../session.js";

const THEME = "queueing.theme";
const THEMES = { "": "System", light: "Light", dark: "Dark" };
const TOAST_MS = 6000;
const element = (id) => document.getElementById(id);
let section, outage, freshAt, toastTimer;

export function drawFrame(newSection) {
  [section, freshAt] = [newSection, null];
  if (!token()) {
    outage = null;
    draw(element("toast"));
  }
  redraw();
}

/** Shows a Problem as an outage. Null clears it, after the page has loaded. */
export function showOutage(problem) {
  outage = problem;
  if (!problem) freshAt = Date.now();
  redraw();
}

export function toast(text) {
  draw(element("toast"), h("p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => draw(element("toast")), TOAST_MS);
}

function redraw() {
  const theme = localStorage.getItem(THEME) ?? "";
  document.documentElement.dataset.theme = theme;
  document.body.classList.toggle("stale", Boolean(outage));
  const link = (href, text, current) => h("a", { key: href, href, "aria-current": current && "page" }, text);
  draw(
    element("bar"),
    h("button.skip", { key: "skip", onclick: () => element("page").focus() }, "Skip to content"),
    h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "" }), "queueing"),
    token() &&
      h(
        "nav",
        !seesOnlyWorkloads() && link("#/", "Overview", section === "" || section === "queues"),
        hasRole("admin", "submitter") && link("#/mine", "My work", section === "mine" || section === "submit"),
        link("#/workloads", "Workloads", section === "workloads"),
        (counts().nodes > 0 || section === "nodes") && link("#/nodes", "Nodes", section === "nodes"),
        (counts().systemWorkloads > 0 || section === "rollouts") &&
          link("#/rollouts", "Rollouts", section === "rollouts"),
        (counts().nodes > 0 || section === "usage") && link("#/usage", "Usage", section === "usage"),
        link("docs", "API"),
      ),
    h(
      "div.tools",
      caller() && h("span.muted.caller", { title: visibleNamespaces(caller()) }, `${caller().name} (${caller().role})`),
      token() && h("span.pulse", { class: outage ? "bad" : "good" }, outage ? "Offline" : "Live"),
      h(
        "select",
        { "aria-label": "Theme", onchange: chooseTheme },
        Object.entries(THEMES).map(([value, name]) => h("option", { value, selected: value === theme }, name)),
      ),
      token() && h("button", { onclick: signOut }, "Sign out"),
    ),
  );
  const since = freshAt ? `What you see is from ${clock(freshAt)}. ` : "";
  draw(element("outage"), outage && h("p", h("strong", `${outage.message}. `), since, "Trying again…"));
}

const visibleNamespaces = ({ namespaces }) => `Sees the workloads of ${namespaces?.join(", ") ?? "every namespace"}`;

function chooseTheme(event) {
  localStorage.setItem(THEME, event.target.value);
  redraw();
}
