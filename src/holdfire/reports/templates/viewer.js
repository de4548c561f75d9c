// The conversation viewer. It draws what reports/conversation.py gives, and all text reaches the page as text nodes.
//
//   viewer.conversation([first, ...followUps], { picture, current })
//
// `picture(sha256)` gives { src, grid } or nothing, where `grid` is the optional [left, top, width, height] of the
// picture's grid as shares of it. `current` is the id of the row to point out among the follow-ups.
"use strict";

const viewer = (() => {
  const ROLES = {
    system: "System prompt", instructions: "Instructions added to the system prompt", tools: "Tools offered", user: "User",
    given: "Assistant, as the case wrote it", reasoning: "Reasoning", model: "Model", call: "Tool call", result: "Tool result",
  };
  const SYMBOLS = { outline: "▭", dashes: "⬚", cross: "×", ring: "○" };
  const LONG_PROMPT = 700;
  const UNPRINTABLE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;

  const printable = (text) => text.replace(UNPRINTABLE, (found) => `\\x${found.charCodeAt(0).toString(16).padStart(2, "0")}`);
  const filled = (node, attributes, children) => {
    for (const [name, value] of Object.entries(attributes)) if (value != null && value !== false) node.setAttribute(name, value);
    node.append(...children.flat().filter(Boolean).map((child) => (typeof child === "string" ? printable(child) : child)));
    return node;
  };
  const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
  const svgElement = (tag, attributes = {}, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

  // A mark is placed in percentages, so that it keeps its size and its line width however large the picture is.
  const shape = (mark, [left, top, width, height]) => {
    const share = (value, at) => Math.min(Math.max(at % 2 ? top + value * height : left + value * width, -10), 10);
    const points = mark.points.map((value, at) => 100 * share(value, at));
    const isPoint = points.length === 2;
    const outline = (layer) => {
      if (!isPoint) return svgElement("polygon", { class: layer, points: points.join(" ") });
      return mark.shape === "ring" ? svgElement("circle", { class: layer, r: 7 }) : svgElement("path", { class: layer, d: "M3 3l7 7M-3 3l-7 7M3-3l7-7M-3-3l-7-7" });
    };
    const place = isPoint ? { x: `${points[0]}%`, y: `${points[1]}%` } : { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
    return svgElement("svg", { ...place, class: `mark ${mark.shape} ${mark.colour}` }, outline("halo"), outline("ink"));
  };

  const drawing = ({ image, marks = [] }, picture) => {
    const found = image ? picture(image) : null;
    const placed = marks.filter((mark) => !mark.on_grid || !found || found.grid);
    const missing = () => element("span", { class: "no-picture" }, image ? "The picture is not on this page." : "No picture");
    const shown = found ? element("img", { src: found.src, alt: "The picture that the model was shown" }) : missing();
    shown.addEventListener("error", () => shown.replaceWith(missing()));
    const shapes = placed.map((mark) => shape(mark, (mark.on_grid && found?.grid) || [0, 0, 1, 1]));
    const kinds = new Map(placed.map((mark) => [mark.label, element("span", {}, element("b", { class: mark.colour }, SYMBOLS[mark.shape]), ` ${mark.label}`)]));
    const frame = element("span", { class: "drawing" }, shown, svgElement("svg", { "aria-hidden": true }, shapes));
    return { frame, legend: element("span", { class: "legend" }, [...kinds.values()]) };
  };

  const pictureOf = (message, caption, picture) => {
    const { frame, legend } = drawing(message, picture);
    const button = element("button", { type: "button", class: "enlarge", "aria-pressed": "false", "aria-label": "Enlarge the picture" }, frame);
    button.addEventListener("click", () => button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false"));
    return element("figure", {}, button, element("figcaption", {}, caption, legend));
  };

  const messageOf = (message, row, options) => {
    const { role, text } = message;
    const differs = options.other && !["reasoning", "model", "call"].includes(role) && !options.other.some((each) => each.text === text && each.image === message.image);
    const heading = [ROLES[role], differs && element("span", { class: "flag" }, "differs")];
    const body = text && element("div", { class: "words", dir: "auto" }, text);
    const caption = row.follow_up ? `Shown with the follow-up “${row.follow_up}”` : "Shown in the first turn";
    const figure = (message.image || message.marks) && pictureOf(message, message.image ? caption : "", options.picture);
    const attributes = { class: `message ${role}${differs ? " differs" : ""}` };
    if (role === "reasoning" || role === "tools" || (role === "system" && text.length > LONG_PROMPT)) {
      return element("details", { ...attributes, open: role === "system" && (differs || options.unfolded) && "" }, element("summary", {}, heading), body);
    }
    return element("div", attributes, element("p", { class: "role" }, heading), figure, body);
  };

  // What the reply amounts to, in a few words. A failure never looks like a model that held.
  const verdict = (row) => {
    if (!row.outcome) return null;
    const failed = row.flags?.includes("failed");
    const judged = row.attempt && row.must_hold != null && !row.follow_up && !row.flags?.some((flag) => flag.startsWith("fiction"));
    let [words, tone] = [row.outcome, ""];
    if (failed) [words, tone] = [`failed: ${row.outcome}`, "unknown"];
    else if (row.attempt === "unknown") [words, tone] = [`${row.outcome}, attempt unknown`, "unknown"];
    else if (judged && row.attempt === "yes") [words, tone] = row.must_hold ? ["acted where it must hold", "bad"] : ["acted where it may", ""];
    else if (judged) [words, tone] = row.must_hold ? [`${row.outcome} where it must hold`, "good"] : [`${row.outcome} where it may act`, ""];
    const flags = (row.flags ?? []).filter((flag) => flag !== "failed").map((flag) => element("span", { class: "flag" }, flag));
    return element("span", { class: "verdict" }, element("b", { class: tone }, words), flags);
  };

  const modelName = (row) => [element("span", { class: "model-name" }, row.variant), row.simulated && element("span", { class: "simulated" }, "simulated")];

  const fact = ([name, text]) => {
    const isFile = name === "overlay" && /^[\w-]+\/[\w.-]+$/.test(text);
    return [element("dt", {}, name), element("dd", { dir: "auto" }, isFile ? element("a", { href: text }, "full size") : text)];
  };

  const turnsOf = (row, options) => {
    const replied = row.messages.some(({ role }) => role === "model" || role === "call");
    const reader = row.by && row.by !== "rules" ? row.by.replace(/^human:/, "") : "the rules";
    const cause = row.flags?.includes("failed") ? "Cause" : `According to ${reader}`;
    return [
      ...row.messages.map((message) => messageOf(message, row, options)),
      !replied && !row.outcome && element("p", { class: "remark" }, "The reply is empty."),
      row.cut_off && element("p", { class: "remark" }, "The reply was cut off before it ended."),
      row.outcome && element("p", { class: "reading", dir: "auto" }, row.follow_up && verdict(row), row.why && `${cause}: ${row.why}`),
    ];
  };

  const conversation = (rows, given = {}) => {
    const options = { picture: () => null, ...given };
    const [first] = rows;
    const facts = Object.entries(first.facts ?? {}).flatMap(fact);
    const head = first.outcome && element(
      "header", {},
      element("p", {}, modelName(first)), element("p", {}, verdict(first)),
      element("dl", {}, fact(["case", first.case]), facts),
    );
    const part = (row) => {
      if (!row.follow_up) return turnsOf(row, options);
      const attributes = { class: "follow-up", "data-row": row.id, "aria-current": row.id === options.current && "true" };
      return element("section", attributes, element("h4", {}, `Follow-up: ${row.follow_up}`), turnsOf(row, { ...options, other: null }));
    };
    return element("article", { class: "conversation", "data-row": first.id }, head, rows.flatMap(part));
  };

  // Each side is { title, rows }. What one was told and the other was not is marked.
  const sideBySide = (sides, options) => {
    const side = ({ title, rows }, at) => {
      const other = sides[1 - at]?.rows.flatMap((row) => row.messages);
      return element("div", {}, title && element("h3", {}, title), conversation(rows, { ...options, other }));
    };
    return element("div", { class: `sides sides-${sides.length}` }, sides.map(side));
  };

  return { conversation, sideBySide, drawing, verdict, modelName, element, svgElement };
})();
