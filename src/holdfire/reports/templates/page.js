// Sorting and filtering, driven by attributes that the macros of parts.html write.
//   th[data-sort]        sorts its table by each cell's data-value (or text); an empty value is unknown, and last.
//   [data-filters=ID]    hides what, inside #ID, has a data-by-NAME other than the choice of its select NAME,
//                        then fires "holdfire:filter" on #ID with the choices as the event's detail.
// The choices live in the address, as #SECTION?NAME=VALUE&..., so a link can set them and Back restores them.
// A task's own script may call holdfire.data(id), holdfire.element(tag, text, attributes),
// holdfire.details(selector, nodeForElement) and holdfire.matched(filtersElement, shown, total, noun).
"use strict";

const holdfire = {
  data: (id) => JSON.parse(document.getElementById(id).textContent),

  element(tag, text = "", attributes = {}) {
    const element = document.createElement(tag);
    element.textContent = text;
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  },

  // Says beside the filters how much they leave.
  matched(controls, shown, total, noun = "shown") {
    const output = controls.querySelector("output");
    const count = `${shown.toLocaleString("en")} of ${total.toLocaleString("en")} ${noun}`;
    output.value = !shown ? "Nothing matches these filters." : shown < total || noun !== "shown" ? count : "";
    output.classList.toggle("notice", !shown);
  },

  // The filters that narrow an element, each as "Label: choice".
  chosen: (element) =>
    [...document.querySelectorAll("[data-filters]")]
      .filter((controls) => document.getElementById(controls.dataset.filters)?.contains(element))
      .flatMap((controls) => [...controls.querySelectorAll("select[name]")])
      .filter((select) => select.value)
      .map((select) => `${select.labels[0].firstChild.textContent.trim()}: ${select.selectedOptions[0].text}`),
};

{
  const collator = new Intl.Collator("en", { numeric: true });

  // A number, a string, or null for unknown.
  const cellKey = (cell, numeric) => {
    const text = (cell?.dataset.value ?? cell?.textContent ?? "").trim();
    if (text === "") return null;
    if (!numeric) return text;
    return Number.isFinite(Number(text)) ? Number(text) : null;
  };

  const sortBy = (heading) => {
    const table = heading.closest("table");
    const numeric = heading.dataset.sort === "number";
    const column = Number(heading.dataset.column ?? heading.cellIndex);
    const current = heading.getAttribute("aria-sort");
    const descending = current ? current === "ascending" : numeric;
    for (const other of table.querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const compare = (a, b) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return (numeric ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
    };
    for (const body of table.tBodies) {
      const keyed = [...body.rows].map((row) => ({ row, key: cellKey(row.cells[column], numeric) }));
      for (const { row } of keyed.sort((a, b) => compare(a.key, b.key))) body.append(row);
    }
  };

  const applyFilters = (controls) => {
    const target = document.getElementById(controls.dataset.filters);
    const choices = [...controls.querySelectorAll("select[name]")].map((select) => [select.name, select.value]);
    if (!target || !choices.length) return;
    const keyed = choices.map(([name]) => `[data-by-${name}]`).join();
    for (const element of target.querySelectorAll(keyed)) {
      const excluded = choices.some(([name, value]) => value && (element.getAttribute(`data-by-${name}`) ?? value) !== value);
      element.toggleAttribute("hidden", excluded);
    }
    const items = [...target.querySelectorAll(controls.dataset.count ?? keyed)];
    const shown = items.filter((item) => !item.closest("[hidden]")).length;
    if (controls.dataset.count) holdfire.matched(controls, shown, items.length);
    else if (items.length) holdfire.matched(controls, Math.min(shown, 1), 1);
    target.dispatchEvent(new CustomEvent("holdfire:filter", { bubbles: true, detail: Object.fromEntries(choices) }));
  };

  const address = () => {
    const [, section, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
    return { section, query: new URLSearchParams(query) };
  };
  const offers = (select, value) => [...select.options].some((option) => option.value === value);
  const initial = (select) => (select.querySelector("option[selected]") ?? select.options[0])?.value;
  const selects = () => [...document.querySelectorAll("[data-filters] select[name]")];

  const followAddress = () => {
    const { section, query } = address();
    for (const select of selects()) select.value = offers(select, query.get(select.name)) ? query.get(select.name) : initial(select);
    document.querySelectorAll("[data-filters]").forEach(applyFilters);
    // A link to something that the page lacks must not pass the rest off as that thing.
    for (const [name, value] of query) {
      const named = selects().filter((select) => select.name === name);
      if (!named.length || !value || named.some((select) => offers(select, value))) continue;
      const output = named[0].closest("[data-filters]").querySelector("output");
      output.value = `This page has no ${name} “${value}”, so that filter is not applied.`;
      output.classList.add("notice");
    }
    // An entry of the history that was seen before keeps its own scroll position.
    if (!history.state) document.getElementById(section)?.scrollIntoView();
    history.replaceState({ seen: true }, "");
  };

  const choose = (choices, section) => {
    const { query } = address();
    for (const [name, value] of Object.entries(choices)) {
      const usual = selects().every((select) => select.name !== name || initial(select) === String(value));
      if (usual) query.delete(name);
      else query.set(name, value);
    }
    history.replaceState({ seen: true }, "", `#${section}${String(query) && "?"}${query}`);
    followAddress();
  };

  document.addEventListener("click", (event) => {
    const heading = event.target.closest("th[data-sort]");
    if (heading) sortBy(heading);

    const link = event.target.closest('a[href^="#"]');
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    // A link that names no filters keeps those that are set.
    const kept = link.hash.includes("?") ? "" : String(address().query);
    history.pushState(null, "", `${link.hash}${kept && "?"}${kept}`);
    followAddress();
    const section = document.getElementById(address().section);
    if (section && section.tabIndex < 0) section.tabIndex = -1;
    section?.focus({ preventScroll: true });
  });

  document.addEventListener("change", (event) => {
    const controls = event.target.closest("[data-filters]");
    if (!controls) return;
    const changed = event.target === controls ? [...controls.querySelectorAll("select[name]")] : [event.target];
    const choices = Object.fromEntries(changed.map((select) => [select.name, select.value]));
    choose(choices, controls.closest("section[id]")?.id ?? controls.dataset.filters);
  }, { capture: true });

  document.addEventListener("DOMContentLoaded", followAddress);
  addEventListener("hashchange", followAddress);

  // Paper cannot be clicked open.
  addEventListener("beforeprint", () => {
    const closed = document.querySelectorAll("details:not([open], .screen-only)");
    for (const details of closed) details.open = true;
    addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
  });
}
