// [data-save] saves its figure as an SVG file that needs nothing from the page: with its title, the filters that
// narrow it, its .legend and caption, and a note on what is simulated.
"use strict";

{
  const PAD = 12;
  const LINE = 18;
  const INHERITED = [
    "fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-dasharray", "stroke-linecap",
    "paint-order", "font-family", "font-size", "font-style", "font-weight", "text-anchor", "dominant-baseline",
  ];

  const svgElement = (tag, attributes, text = "") => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  };

  // Styles become attributes, which drawing programs and LaTeX converters read more reliably than CSS.
  const styledCopy = (source, parentStyle) => {
    if (source.nodeType !== Node.ELEMENT_NODE) return source.cloneNode();
    if (source.matches("[hidden], .band")) return "";
    const style = getComputedStyle(source);
    const copy = source.cloneNode();
    for (const name of ["class", "style", "tabindex", "data-tip"]) copy.removeAttribute(name);
    for (const name of INHERITED) {
      const value = style.getPropertyValue(name);
      if (value !== parentStyle?.getPropertyValue(name) || copy.hasAttribute(name)) copy.setAttribute(name, value);
    }
    if (style.opacity !== "1") copy.setAttribute("opacity", style.opacity);
    copy.append(...[...source.childNodes].map((child) => styledCopy(child, style)));
    return copy;
  };

  const words = (element) => element.textContent.replace(/\s+/g, " ").trim();

  // A figure that does not say whose results it shows takes the page's own notice, which names the simulated models.
  const simulatedNote = (figure) => {
    if ("simulated" in figure.dataset) return ["Simulated results are not findings about real models."];
    return [...document.querySelectorAll(".simulated-banner")].map(words);
  };

  const standalone = (figure) => {
    const chart = figure.querySelector("svg");
    const box = chart.viewBox.baseVal;
    const width = Math.max(box.width, 340);
    const height = (box.height * width) / box.width;
    const wrapped = (text) => text.match(new RegExp(`\\S.{0,${Math.floor(width / 7.5)}}(?=\\s|$)|\\S+`, "gu")) ?? [];
    const styled = (texts, style) => texts.flatMap(wrapped).map((text) => [text, style]);
    const filters = holdfire.chosen(figure);
    const lines = [
      ...styled([figure.dataset.title], { "font-weight": "bold", fill: "#1b1f24" }),
      ...styled(simulatedNote(figure), { fill: "#6f4e00" }),
      ...styled(filters.length ? [`Filtered to ${filters.join("; ")}`] : [], { fill: "#1b1f24" }),
    ];
    const notes = styled([...figure.querySelectorAll(".legend, figcaption")].map(words), { "font-size": 12, fill: "#59616b" });

    const top = PAD + LINE * lines.length + 4;
    const size = { width: width + 2 * PAD, height: top + height + LINE * notes.length + PAD };
    const written = (texts, y) => texts.map(([text, style], index) => svgElement("text", { x: PAD, y: y + LINE * index, ...style }, text));
    const file = svgElement("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}`, "font-family": "Helvetica, Arial, sans-serif", "font-size": 13 });
    const copy = styledCopy(chart);
    if (chart.matches(".wide, .small")) copy.setAttributeNS("http://www.w3.org/XML/1998/namespace", "xml:space", "preserve");
    for (const [name, value] of Object.entries({ x: PAD, y: top, width, height })) copy.setAttribute(name, value);
    file.append(
      svgElement("rect", { ...size, fill: "#fff" }),
      ...written(lines, PAD + 12),
      copy,
      ...written(notes, top + height + LINE),
    );
    return new XMLSerializer().serializeToString(file);
  };

  document.addEventListener("click", (event) => {
    const figure = event.target.closest("[data-save]")?.closest("figure");
    if (!figure) return;
    const name = figure.dataset.title.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 80) ?? "figure";
    const href = URL.createObjectURL(new Blob([standalone(figure)], { type: "image/svg+xml" }));
    holdfire.element("a", "", { href, download: `${name}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
