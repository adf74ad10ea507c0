// The building blocks of pages: headings, panels, tables, buttons and links.

import { arrayAddress, listAddress, nodeAddress, queueAddress, workloadAddress } from "../address.js";
import { seesOnlyWorkloads } from "../caller.js";
import { h } from "../dom.js";
import { age, moment, number, until } from "../format.js";

export function heading({ trail = [], title, status, actions }) {
  return h(
    "div.heading",
    { key: "heading" },
    h(
      "div.title",
      trail.length > 0 &&
        h(
          "p.trail",
          trail.map((step) => h("span", step)),
        ),
      h("h1", title),
      status,
    ),
    h("div.actions", actions),
  );
}

export function panel(title, { tools, note }, ...content) {
  return h(
    "section.panel",
    { key: title, "aria-label": title },
    h("header", h("h2", title), note && h("span.muted", note), h("div.tools", tools)),
    content,
  );
}

export const empty = (title, ...advice) =>
  h(
    "div.empty",
    h("h3", title),
    advice.map((each) => h("p", each)),
  );

export const notice = (tone, text) => h("p.notice", { key: "notice", class: tone }, text);

/** Draws a row of figures. Each is [label, value, address]. */
export function stats(entries) {
  const stat = ([label, value, href]) => h(href ? "a" : "div", { href }, h("span.muted", label), h("strong", value));
  return h("div.stats", { key: "stats" }, entries.map(stat));
}

/** Lists the facts that have a value. */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
  );
}

/**
 * Each column is [heading, cell of a row, class]. The class `minor` hides it on a narrow screen, unless the table
 * `stacks`: each row is then a block of all its cells, with their headings.
 */
export function table(columns, rows, keyOf, { stacks = false } = {}) {
  const cells = (row) =>
    columns.map(([name, cell, kind]) => h("td", { class: kind, "data-heading": stacks && name }, cell(row)));
  return h(
    "div.scroller",
    h(
      "table",
      { class: stacks && "stacks" },
      h(
        "thead",
        h(
          "tr",
          columns.map(([name, , kind]) => h("th", { scope: "col", class: kind }, name)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) => h("tr", { key: keyOf?.(row) }, cells(row))),
      ),
    ),
  );
}

/** Unlike a disabled button, one that is not `usable` keeps the focus that it has. */
export const button = (text, onclick, usable = true) =>
  h("button", { type: "button", "aria-disabled": !usable && "true", onclick: usable && onclick }, text);

export function choice(label, options, chosen, choose) {
  const option = ([value, text]) => h("option", { key: value, value, selected: value === chosen }, text);
  return h(
    "select",
    { key: label, "aria-label": label, onchange: (event) => choose(event.target.value) },
    options.map(option),
  );
}

/** Returns the options of a `choice` among {value: [text, ...]}. */
export const optionsOf = (entries) => Object.entries(entries).map(([value, [text]]) => [value, text]);

/** Returns the meaning of the entry of {value: [text, meaning]} that the address chose, or of the default. */
export const chosenOf = (entries, value = "") => entries[Object.hasOwn(entries, value) ? value : ""][1];

export const searchField = (label, value, change) =>
  h("input", {
    type: "search",
    value,
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
    autocapitalize: "none",
    oninput: (event) => change(event.target.value),
  });

export const legend = (entries) =>
  h(
    "ul.legend",
    Object.entries(entries).map(([kind, text]) => h("li", h("i.swatch", { class: kind }), text)),
  );

export const count = (value) => h("span", { class: !value && "muted" }, number(value));
export const since = (time) => h("time", { datetime: time, title: moment(time) }, age(time));
export const ahead = (time) => h("time", { datetime: time }, `${moment(time)} `, h("span", `(${until(time)})`));
/** Links to a page about queues, nodes or rollouts. It is plain text for a token that may not read those. */
export const serviceLink = (attributes, text) => (seesOnlyWorkloads() ? text : h("a", attributes, text));
export const queueLink = (name) => serviceLink({ href: queueAddress(name) }, name);
export const nodeLink = (name) => serviceLink({ href: nodeAddress(name) }, name);
export const workloadLink = (workload, text = workload.name) => h("a", { href: workloadAddress(workload) }, text);
export const arrayLink = (array) => h("a", { href: arrayAddress(array) }, array.name);
export const labelLink = ([key, value]) =>
  h("a.label", { href: listAddress({ labelSelector: `${key}=${value}` }) }, `${key}=${value}`);
export const workloadsTrail = (namespace) => [
  h("a", { href: listAddress({}) }, "Workloads"),
  h("a", { href: listAddress({ namespace }) }, namespace),
];
export const fullName = ({ namespace, name }) => `${namespace}/${name}`;
