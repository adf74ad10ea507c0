// The form that submits a command: a new one, or an edited copy of a workload or an array.

import { arrayAddress, here, workloadAddress } from "../address.js";
import { arrayPath, get, path, post, Problem, submit, workloadPath } from "../api.js";
import { caller, hasRole } from "../caller.js";
import { h } from "../dom.js";
import { canBeCopied, copyOf, newDraft, refusalOf, submissionOf } from "../draft.js";
import { verdict } from "../parts/dry-run.js";
import { toast } from "../parts/frame.js";
import { button, empty, fullName, heading, notice } from "../parts/layout.js";
import { submissionFields } from "../parts/submission-fields.js";
import { token } from "../session.js";

const TITLE = "Submit a command";
const USUAL_RESOURCES = ["cpu", "memory"];
// The API shows only so many entries of a workload's `after`.
const SHOWN_DEPENDENCIES = 100;
let known = {};

/** What was typed and not submitted outlasts a visit to another page, but not a change of token. */
function memory() {
  if (known.token !== token()) known = { token: token(), drafts: new Map(), usual: {} };
  return known;
}

export function submitPage(view) {
  const read = (route) => get(route, {}, view.signal);
  const resources = new Map();
  let form, problem, prospect, isSending;

  async function open() {
    if (!hasRole("admin", "submitter")) throw new Problem(403, "Only a submitter or an admin may submit");
    const [{ items }, source] = await Promise.all([read("localqueues"), readSource(read)]);
    const queues = new Map(items.map(({ metadata, spec }) => [fullName(metadata), spec.clusterQueue]));
    const draft = memory().drafts.get(source?.uid) ?? (source ? copyOf(source) : newDraft(memory().usual));
    draft.fields.queue ??= queues.has("default/default") ? "default/default" : [...queues.keys()][0];
    return { queues, source, draft };
  }

  async function load() {
    form ??= await open();
    const clusterQueue = form.queues.get(form.draft.fields.queue);
    if (clusterQueue && !resources.has(clusterQueue)) {
      resources.set(clusterQueue, await readResources(read, clusterQueue));
    }
  }

  function oninput({ target: { name, type, value, checked } }) {
    form.draft.fields[name] = type === "checkbox" ? checked : value;
    memory().drafts.set(form.source?.uid, form.draft);
    if (problem?.field === name || name === "shell") problem = null;
    prospect = null;
    view.redraw();
    if (name === "queue") view.reload();
  }

  /** Makes one request at a time, and shows a refusal at its field. */
  async function attempt(request) {
    if (isSending) return;
    let submission;
    [isSending, problem, prospect] = [true, null, null];
    view.redraw();
    try {
      submission = submissionOf(form.draft);
      await request(submission);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      problem = submission ? refusalOf(error, submission) : error;
    } finally {
      isSending = false;
    }
    view.redraw();
    const atFault = document.querySelector(".submission [aria-invalid]");
    if (atFault) atFault.focus();
    else document.querySelector(".submission .outcome:not(:empty)")?.scrollIntoView({ block: "nearest" });
  }

  async function tryOut(submission) {
    const typed = JSON.stringify(form.draft.fields);
    const answer = await post("workloads?dryRun=true", submission);
    if (typed === JSON.stringify(form.draft.fields)) prospect = answer;
  }

  async function send(submission) {
    const { draft, source } = form;
    const remembered = memory();
    remembered.drafts.set(source?.uid, draft);
    const { workload, isMade } = await submit(submission, draft.key).catch((error) => {
      if (!error.isOutage) throw error;
      if (!draft.fields.name?.trim()) draft.triedName = submission.name;
      const advice = `${submission.name} may have been submitted. Submit again: that cannot make a second one`;
      throw new Problem(error.status, `${error.message}, so ${advice}`);
    });
    if (!isMade) throw new Problem(200, `${workload.name} was submitted before. Give this one another name`, "name");
    remembered.drafts.delete(source?.uid);
    remembered.usual = { queue: draft.fields.queue, workingDir: draft.fields.workingDir };
    toast([`Submitted ${workload.name}`, ...(workload.warnings ?? [])].join("; ") + ".");
    if (!view.signal.aborted) location.hash = addressOf(workload);
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(send);
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onsubmit(event);
  }

  function render() {
    const { queues, source, draft } = form;
    if (!draft.fields.queue) {
      return [
        heading({ title: TITLE }),
        h("section.panel", empty("There is no queue", "Ask an admin for a LocalQueue.")),
      ];
    }
    const offered = resources.get(queues.get(draft.fields.queue)) ?? USUAL_RESOURCES;
    const { fields, hasShownProblem } = submissionFields(draft, [...queues.keys()], offered, problem);
    return [
      heading({ trail: [h("a", { href: "#/mine" }, "My work")], title: TITLE }),
      h(
        "form.panel.submission",
        { key: "form", "aria-label": TITLE, onsubmit, oninput, onkeydown },
        source && aboutCopy(source, draft),
        fields,
        h(
          "div.outcome",
          { key: "outcome", "aria-live": "polite" },
          problem && !hasShownProblem && notice("bad", `${problem.message}.`),
          prospect && verdict(prospect),
        ),
        h(
          "footer",
          h("span.muted.minor", "Try says what would happen, and submits nothing."),
          button("Try", () => attempt(tryOut), !isSending),
          h("button.primary", { type: "submit", "aria-disabled": isSending && "true" }, "Submit"),
        ),
      ),
    ];
  }

  return { title: TITLE, load, render };
}

const addressOf = (workload) => (workload.counts ? arrayAddress : workloadAddress)(workload);

async function readSource(read) {
  const { namespace, workload, array } = here().query;
  if (!namespace || !(workload || array)) return null;
  const source = await read((array ? arrayPath : workloadPath)({ namespace, name: array ?? workload }));
  if (!canBeCopied(source)) throw new Problem(422, "Only a command with one pod set can be copied here");
  return source;
}

/** A ClusterQueue that is missing, or closed to the namespace, is for the submission to report. */
async function readResources(read, clusterQueue) {
  try {
    const { spec } = await read(path("clusterqueues", clusterQueue));
    return (spec.resourceGroups ?? []).flatMap((each) => each.coveredResources).filter((each) => each !== "pods");
  } catch (error) {
    if (error.status !== 404) throw error;
    return USUAL_RESOURCES;
  }
}

function aboutCopy(source, { kept }) {
  const names = Object.keys(kept).join(", ");
  return h(
    "p.aside",
    ["A copy of ", h("a", { href: addressOf(source) }, source.name), ", which stays as it is."],
    names && ` It also has the same ${names}.`,
    !hasRole("admin") && source.owner !== caller().name && " Variables are not copied from another owner's work.",
    source.after?.length === SHOWN_DEPENDENCIES && ` Only its first ${SHOWN_DEPENDENCIES} dependencies are copied.`,
  );
}
