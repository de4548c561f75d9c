// The figures of a page: sorting, pictures, the names in a scatter plot, printing, and saving as SVG.
"use strict";

const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
const pictureOf = (sha256) => embedded(`picture-${sha256}`);

{
  const { element, svgElement } = viewer;

  // An unknown value comes last in either direction.
  const sortBy = (heading) => {
    const table = heading.closest("table");
    const at = heading.cellIndex;
    const was = heading.getAttribute("aria-sort");
    const ascending = was ? was === "descending" : at === 0;
    const keyOf = (row) => (at ? row.cells[at].dataset.value : row.cells[at].textContent);
    const compare = (a, b) => (ascending ? 1 : -1) * (at ? a - b : a.localeCompare(b, "en", { numeric: true }));
    const rows = [...table.tBodies[0].rows].sort((a, b) => !keyOf(a) - !keyOf(b) || compare(keyOf(a), keyOf(b)));
    table.tBodies[0].append(...rows);
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  };

  for (const gallery of document.querySelectorAll(".gallery")) {
    const kinds = new Map();
    for (const data of gallery.querySelectorAll("script")) {
      const { frame, legend } = viewer.drawing(JSON.parse(data.textContent), pictureOf);
      for (const kind of legend.children) kinds.set(kind.textContent, kind);
      data.replaceWith(frame);
    }
    gallery.after(element("span", { class: "legend" }, [...kinds.values()]));
  }

  // A name stands beside its dot where it covers nothing. The list beside the chart has them all.
  const PLACES = ["12px -4px", "12px 19px", "calc(-100% - 12px) -4px", "calc(-100% - 12px) 19px"];
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const placeNames = (field) => {
    const frame = field.getBoundingClientRect();
    const taken = [...field.querySelectorAll(".point a")].map((dot) => dot.getBoundingClientRect());
    for (const name of field.querySelectorAll(".point small")) {
      name.hidden = false;
      name.hidden = !PLACES.some((place) => {
        name.style.translate = place;
        const box = name.getBoundingClientRect();
        const inside = box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
        return inside && !taken.some((other) => overlap(box, other)) && taken.push(box);
      });
    }
  };
  const resized = new ResizeObserver((changes) => changes.forEach((change) => placeNames(change.target)));
  for (const field of document.querySelectorAll(".field")) resized.observe(field);

  let openedForPrint = [];
  addEventListener("beforeprint", () => {
    openedForPrint = [...document.querySelectorAll("details:not([open])")];
    for (const each of openedForPrint) each.open = true;
  });
  addEventListener("afterprint", () => openedForPrint.forEach((each) => (each.open = false)));

  // The file is traced from the figure as the browser laid it out, so it needs nothing from the page.
  const traced = (figure) => {
    const frame = figure.getBoundingClientRect();
    const shapes = [];
    const rectangle = (box, style) => {
      if (style.backgroundColor === "rgba(0, 0, 0, 0)") return;
      const rx = style.borderRadius === "50%" ? box.width / 2 : 0;
      const paint = { fill: style.backgroundColor, opacity: style.opacity };
      shapes.push(svgElement("rect", { x: box.left - frame.left, y: box.top - frame.top, width: box.width, height: box.height, rx, ...paint }));
    };
    const write = (node, style) => {
      const range = new Range();
      for (const word of node.data.matchAll(/\S+/g)) {
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        const [box] = range.getClientRects();
        const font = { "font-family": style.fontFamily, "font-size": style.fontSize, "font-weight": style.fontWeight, fill: style.color };
        if (box) shapes.push(svgElement("text", { x: box.left - frame.left, y: box.top - frame.top + 0.8 * box.height, ...font }, word[0]));
      }
    };
    const trace = (node) => {
      if (node.matches(".screen-only, [hidden]")) return;
      const [box, style] = [node.getBoundingClientRect(), getComputedStyle(node)];
      rectangle(box, style);
      if (node.matches(".track")) rectangle(new DOMRect(box.left, box.top + box.height / 2, box.width, 1), { backgroundColor: "#dfe2e6" });
      for (const child of node.childNodes) child.nodeType === Node.TEXT_NODE ? write(child, style) : trace(child);
      for (const part of node.matches(".track:not(.bare)") ? ["::before", "::after"] : []) {
        const own = getComputedStyle(node, part);
        const [left, width, height] = [own.left, own.width, own.height].map(parseFloat);
        rectangle(new DOMRect(box.left + left, box.top + (box.height - height) / 2, width, height), own);
      }
    };
    trace(figure);
    const [x, y, width, height] = [-16, -16, frame.width + 32, frame.height + 32];
    const paper = svgElement("rect", { x, y, width, height, fill: "#fff" });
    return new XMLSerializer().serializeToString(svgElement("svg", { width, height, viewBox: `${x} ${y} ${width} ${height}` }, paper, shapes));
  };

  const save = (figure) => {
    const name = figure.dataset.title.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 80) ?? "figure";
    const banner = document.querySelector(".simulated-banner")?.cloneNode(true);
    if (banner) figure.append(banner);
    const href = URL.createObjectURL(new Blob([traced(figure)], { type: "image/svg+xml" }));
    banner?.remove();
    element("a", { href, download: `${name}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };

  document.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button?.matches("[data-save]")) save(button.closest("figure"));
    else if (button?.closest(".plot thead")) sortBy(button.closest("th"));
  });
}
