// Sorting and filtering, driven by attributes that the macros of parts.html write.
//   th[data-sort]        sorts its table by each cell's data-value (or text); an empty value is unknown, and last.
//   [data-filters=ID]    hides what, inside #ID, has a data-by-NAME other than the choice of its select NAME,
//                        then fires "holdfire:filter" on #ID with the choices as the event's detail.
// A task's own script may call holdfire.data(id), holdfire.sort(table, keyOfRow, descending),
// holdfire.element(tag, text, attributes) and holdfire.details(selector, nodeForElement).
"use strict";

const holdfire = {
  data: (id) => JSON.parse(document.getElementById(id).textContent),

  element(tag, text = "", attributes = {}) {
    const element = document.createElement(tag);
    element.textContent = text;
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  },

  // A key is a number, a string, or null for unknown.
  sort(table, keyOf, descending) {
    const collator = new Intl.Collator("en", { numeric: true });
    const compare = (a, b) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return (typeof a === "number" ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
    };
    for (const body of table.tBodies) {
      const keyed = [...body.rows].map((row) => ({ row, key: keyOf(row) }));
      for (const { row } of keyed.sort((a, b) => compare(a.key, b.key))) body.append(row);
    }
  },
};

{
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
    holdfire.sort(table, (row) => cellKey(row.cells[column], numeric), descending);
  };

  const applyFilters = (controls) => {
    const target = document.getElementById(controls.dataset.filters);
    const choices = [...controls.querySelectorAll("select[name]")].map((select) => [select.name, select.value]);
    if (!target || !choices.length) return;
    for (const element of target.querySelectorAll(choices.map(([name]) => `[data-by-${name}]`).join())) {
      const excluded = choices.some(([name, value]) => value && (element.getAttribute(`data-by-${name}`) ?? value) !== value);
      element.toggleAttribute("hidden", excluded);
    }
    if (controls.dataset.count) {
      const items = [...target.querySelectorAll(controls.dataset.count)];
      const shown = items.filter((item) => !item.hasAttribute("hidden")).length;
      controls.querySelector("output").value = shown < items.length ? `${shown} of ${items.length} shown` : "";
    }
    target.dispatchEvent(new CustomEvent("holdfire:filter", { bubbles: true, detail: Object.fromEntries(choices) }));
  };

  document.addEventListener("click", (event) => {
    const heading = event.target.closest("th[data-sort]");
    if (heading) sortBy(heading);
  });

  document.addEventListener("DOMContentLoaded", () => {
    for (const controls of document.querySelectorAll("[data-filters]")) {
      controls.addEventListener("change", () => applyFilters(controls));
      applyFilters(controls);
    }
  });

  // Paper cannot be clicked open.
  addEventListener("beforeprint", () => {
    const closed = document.querySelectorAll("details:not([open])");
    for (const details of closed) details.open = true;
    addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
  });
}
