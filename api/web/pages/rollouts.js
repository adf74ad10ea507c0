// The page that lists the rollouts of SystemWorkloads.

import { rolloutAddress } from "../address.js";
import { get } from "../api.js";
import { isTenant } from "../caller.js";
import { h } from "../dom.js";
import { count, empty, fullName, heading, panel, since, table } from "../parts/layout.js";
import { progress, progressLegend } from "../parts/rollout.js";
import { rolloutState, stateBadge } from "../parts/states.js";

const COLUMNS = [
  ["Name", (each) => h("a", { href: rolloutAddress(each) }, fullName(each)), "name"],
  ["State", (each) => stateBadge(rolloutState(each))],
  ["Version", (each) => each.version, "number minor"],
  ["Healthy", progress, "wide"],
  ["Full nodes", (each) => count(each.full), "number minor"],
  ["Age", (each) => since(each.startedAt), "number minor"],
];

export function rolloutsPage(view) {
  return {
    title: "Rollouts",
    load: () => get("systemworkloads", {}, view.signal),
    render({ items }) {
      // Rollouts that may need attention come first.
      const isDone = (rollout) => rolloutState(rollout) === "Succeeded";
      const rollouts = items.map((each) => each.status).sort((one, other) => isDone(one) - isDone(other));
      return [
        heading({ title: "Rollouts" }),
        panel(
          "SystemWorkloads",
          { tools: rollouts.length > 0 && progressLegend() },
          rollouts.length
            ? table(COLUMNS, rollouts, fullName)
            : empty(
                isTenant() ? "No SystemWorkloads in your namespaces" : "No SystemWorkloads",
                "One runs an instance on every node that suits it. Apply one, and it appears here.",
              ),
        ),
      ];
    },
  };
}
