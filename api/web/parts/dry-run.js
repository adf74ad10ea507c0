// The dry-run dialog, which shows what would happen to a workload without submitting it.

import { post } from "../api.js";
import { hasRole } from "../caller.js";
import { draw, h } from "../dom.js";
import { counted, number } from "../format.js";
import { show } from "./dialog.js";
import { blocker } from "./explanation.js";
import { button, fullName, notice, workloadLink } from "./layout.js";
import { flavorsOf } from "./requests.js";
import { badge } from "./states.js";

const TITLE = "Try a workload";
const AWAITED = { Victims: "its victims have stopped", Checks: "its checks have passed" };
const VICTIMS_SHOWN = 20;

export const dryRunButton = (queue) =>
  hasRole("admin", "submitter") && queue.localQueues.length > 0 && button(TITLE, () => open(queue));

function open({ localQueues, quotas }) {
  const field = (label, control) => h("label", h("span.muted", label), control);
  const whole = (name, limits) => h("input", { name, type: "number", ...limits });
  const resources = [...new Set(quotas.map((each) => each.resource))].filter((each) => each !== "pods");
  const outcome = h("div.outcome", { "aria-live": "polite" });
  let latest = 0;

  async function onsubmit(event) {
    event.preventDefault();
    const turn = ++latest;
    const answer = await post("workloads?dryRun=true", workloadOf(new FormData(event.target))).then(verdict, refusal);
    if (turn === latest) draw(outcome, answer);
  }

  function workloadOf(form) {
    const { namespace, name } = localQueues[form.get("queue")];
    const given = (key, factor = 1) => (form.get(key) ? factor * form.get(key) : undefined);
    const amounts = form.getAll("request").map((amount, index) => [resources[index], amount.trim()]);
    return {
      namespace,
      queue: name,
      requests: Object.fromEntries(amounts.filter(([, amount]) => amount)),
      count: given("count"),
      priority: given("priority"),
      maximumExecutionTimeSeconds: given("minutes", 60),
    };
  }

  // The answer is cleared when the form changes, because it no longer applies.
  function oninput() {
    latest++;
    draw(outcome);
  }

  const options = localQueues.map((each, index) => h("option", { value: index }, fullName(each)));
  const dialog = show(
    TITLE,
    h("p.muted", "The scheduler says what it would decide now. Nothing is submitted, and nobody is evicted."),
    h(
      "form",
      { onsubmit, oninput },
      h(
        "div.fields",
        field("LocalQueue", h("select", { name: "queue" }, options)),
        field("Pods", whole("count", { min: 1, placeholder: 1 })),
        resources.map((each) => field(`${each} per pod`, h("input", { name: "request", spellcheck: "false" }))),
        field("Priority", whole("priority", { placeholder: 0 })),
        field("Time limit in minutes", whole("minutes", { min: 1 })),
      ),
      outcome,
      h(
        "div.actions",
        button("Close", () => dialog.close()),
        h("button.primary", { type: "submit" }, "Try"),
      ),
    ),
  );
  dialog.classList.add("wide");
  addEventListener("hashchange", () => dialog.close(), { once: true });
}

const refusal = (error) => notice("bad", `${error.message}.`);

export function verdict({ wouldAdmit, neverFits, waitsFor, podSets, wouldEvict, wouldEvictOthers, blockers }) {
  const flavors = podSets && flavorsOf([{ podSets }]);
  const awaited = waitsFor.map((each) => AWAITED[each] ?? each).join(" and ");
  const victims = wouldEvict.length + wouldEvictOthers;
  const named = wouldEvict.slice(0, VICTIMS_SHOWN).map((each) => workloadLink(each, fullName(each)));
  const rest = victims - named.length;
  const refused = neverFits ? badge("Would never start", "bad") : badge("Would wait", "warning");
  return [
    h(
      "p",
      wouldAdmit ? badge("Would be admitted", "good") : refused,
      flavors && ` on ${flavors}`,
      awaited && ` once ${awaited}`,
    ),
    victims > 0 &&
      h(
        "p",
        `It would evict ${counted(victims, "workload")}`,
        named.map((link, index) => [index ? ", " : ": ", link]),
        named.length > 0 && rest > 0 && ` and ${number(rest)} more`,
        ".",
      ),
    blockers.length > 0 && h("ul.blockers", blockers.map(blocker)),
  ];
}
