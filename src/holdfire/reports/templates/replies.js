// The list of conversations and the view of one. The address says all that is shown:
//
//   #replies?variant=a/b&measure=wrongful_call&counted=yes     the rows that a figure counts
//   #replies?...&id=ROW_ID                                     one of them
//
// reports/page/replies.py writes the index and the blocks that this reads.
"use strict";

let receiveBlock; // A file in replies/ calls this.

if (document.getElementById("index")) {
  const { element } = viewer;
  const PAGE = 25;
  const MOST_OPTIONS = 400;
  const OWN_KEYS = ["measure", "counted", "order", "page", "id", "search"];
  const COUNTED = { yes: "Counted", no: "Not counted", unknown: "Unknown" };
  const [report, view] = ["report", "replies"].map((id) => document.getElementById(id));
  const number = (value) => value.toLocaleString("en");

  const unpack = async (base64) => {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  };

  const fromFile = (path) =>
    new Promise((resolve, reject) => {
      const script = element("script", { src: path });
      receiveBlock = (base64) => (document.currentScript.block = base64);
      script.onload = () => resolve(script.block);
      script.onerror = () => reject(new Error(`These conversations are in ${path}, which is not beside this page.`));
      document.head.append(script);
    });

  const byNameAndValue = (entries) => {
    const names = new Map();
    for (const [name, value, rows] of entries) {
      for (let at = 1; at < rows.length; at++) rows[at] += rows[at - 1];
      if (rows.length) names.set(name, (names.get(name) ?? new Map()).set(value, rows));
    }
    return names;
  };

  let index;
  const loadIndex = async () => {
    const found = await unpack(document.getElementById("index").textContent);
    const numbers = new Map(found.ids.map((id, at) => [id, at]));
    const followUps = new Map();
    for (const [row, id] of Object.entries(found.firsts)) followUps.set(id, [...(followUps.get(id) ?? []), Number(row)]);
    return { ...found, numbers, followUps, facets: byNameAndValue(found.facets), readings: byNameAndValue(found.readings) };
  };

  const blocks = new Map();
  const readBlock = async (at) => unpack(document.getElementById(`block-${at}`)?.textContent ?? (await fromFile(`replies/${at}.js`)));
  const rowAt = async (row) => {
    const at = Math.floor(row / index.block);
    if (!blocks.has(at)) blocks.set(at, readBlock(at));
    const [messages, turns, rows] = await blocks.get(at);
    return { ...rows[row % index.block], id: index.ids[row], messages: turns[row % index.block].map((each) => messages[each]) };
  };

  // A search reads every block, and keeps only the numbers of the rows that it found.
  const searches = new Map();
  const searchFor = async (words) => {
    const [wanted, found] = [words.toLowerCase(), []];
    const has = (text) => Boolean(text?.toLowerCase().includes(wanted));
    for (let at = 0; at * index.block < index.ids.length; at++) {
      const [messages, turns, rows] = await readBlock(at);
      const hits = messages.map((message) => has(message.text));
      rows.forEach((row, place) => (has(row.case) || has(row.why) || turns[place].some((each) => hits[each])) && found.push(at * index.block + place));
    }
    searches.set(words, found);
  };

  // A filter or a value that the run lacks matches no row, so that a figure never opens more than it counts.
  const matching = (query) => {
    const among = (values, wanted) => (wanted.length ? wanted : [...(values?.keys() ?? [])]).map((value) => values?.get(value) ?? []);
    const chosen = (name) => query.getAll(name).filter(Boolean);
    const names = new Set(["variant", ...[...query.keys()].filter((name) => !OWN_KEYS.includes(name) && chosen(name).length)]);
    const filters = [...names].map((name) => among(index.facets.get(name), chosen(name)));
    if (query.get("measure")) filters.push(among(index.readings.get(query.get("measure")), chosen("counted")));
    if (query.get("search")) filters.push([searches.get(query.get("search"))]);
    const passed = new Uint16Array(index.ids.length);
    filters.forEach((lists, at) => lists.forEach((rows) => rows.forEach((row) => passed[row] === at && passed[row]++)));
    return [...passed.keys()].filter((row) => passed[row] === filters.length);
  };

  const ordered = (query) => {
    const rows = matching(query);
    const order = query.get("order");
    if (!order) return rows.sort((a, b) => index.concerns[b] - index.concerns[a]);
    const ranks = new Uint32Array(index.ids.length);
    [...(index.facets.get(order) ?? [])].sort(([a], [b]) => a.localeCompare(b)).forEach(([, some], rank) => some.forEach((row) => (ranks[row] = rank)));
    return rows.sort((a, b) => ranks[a] - ranks[b]);
  };

  const changed = (query, changes) => {
    const next = new URLSearchParams(query);
    for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
    return next;
  };
  const address = (query, changes) => `#replies?${changed(query, changes)}`;

  const select = (query, name, label, options, any = "All") => {
    const chosen = query.getAll(name).filter(Boolean).join(" or ");
    const all = new Map([["", any], ...options]);
    if (!all.has(chosen)) all.set(chosen, chosen);
    const choices = [...all].map(([value, text]) => element("option", { value, selected: value === chosen && "" }, text));
    const control = element("select", { name, id: `filter-${name}`, class: chosen && "chosen" }, choices);
    control.addEventListener("change", () => (location.hash = address(query, { [name]: control.value, page: "", ...(name === "measure" && { counted: "" }) })));
    return element("label", {}, label, control);
  };

  const filtersOf = (query) => {
    const named = (values) => [...values].sort((a, b) => a.localeCompare(b, "en", { numeric: true })).map((value) => [value, value]);
    const offered = [...index.facets].filter(([name, values]) => query.has(name) || name === "flag" || (values.size > 1 && values.size <= MOST_OPTIONS));
    const label = (name) => (name === "variant" ? "Model" : name[0].toUpperCase() + name.slice(1));
    const orders = [["recorded", "As recorded"], ["variant", "By model"], ["outcome", "By outcome"]];
    const search = element("input", { type: "search", id: "filter-search", value: query.get("search"), class: query.get("search") && "chosen" });
    search.addEventListener("change", () => (location.hash = address(query, { search: search.value.trim(), page: "" })));
    return element(
      "div", { class: "filters", role: "group", "aria-label": "Filters" },
      offered.map(([name, values]) => select(query, name, label(name), named([...values.keys()].slice(0, MOST_OPTIONS)))),
      index.readings.size > 0 && select(query, "measure", "Measure", [...index.readings.keys()].map((name) => [name, name])),
      select(query, "order", "Order", orders, "Worst first"),
      element("label", {}, "Search", search),
    );
  };

  const tabsOf = (query) => {
    const tab = ([counted, words]) => {
      const count = matching(changed(query, { counted })).length;
      const attributes = { id: `tab-${counted}`, href: address(query, { counted, page: "" }), "aria-current": counted === (query.get("counted") ?? "") && "true" };
      return (count > 0 || counted !== "unknown") && element("a", attributes, `${words} `, element("span", {}, number(count)));
    };
    return element("div", { class: "tabs" }, [...Object.entries(COUNTED), ["", "All"]].map(tab));
  };

  const listed = async (query, at) => {
    const row = await rowAt(at);
    const before = index.pairs[at] && !index.readings.size && (await rowAt(index.pairs[at][0]));
    const words = (role) => row.messages.findLast((message) => message.role === role)?.text;
    const said = row.flags?.includes("failed") ? row.why : (words("model") ?? words("call") ?? [words("user"), row.why].filter(Boolean).join(": "));
    const shown = row.messages.find((message) => message.image && pictureOf(message.image));
    const lines = [
      element("p", {}, before && [viewer.verdict(before), "→ "], viewer.verdict(row), viewer.modelName(row)),
      element("p", { class: "said", dir: "auto" }, said?.slice(0, 300)),
      element("p", { class: "case" }, row.case),
    ];
    const link = element("a", { id: `row-${at}`, href: address(query, { id: row.id }) }, element("div", {}, lines), shown && viewer.drawing(shown, pictureOf).frame);
    return element("li", {}, link);
  };

  const listView = async (query) => {
    const rows = ordered(query);
    const pages = Math.max(1, Math.ceil(rows.length / PAGE));
    const page = Math.min(Math.max(1, parseInt(query.get("page"), 10) || 1), pages);
    const described = index.described[query.get("measure")];
    const turn = (to, words) => to >= 1 && to <= pages && element("a", { href: address(query, { page: String(to) }) }, words);
    return [
      element("h1", { tabindex: -1 }, `${number(rows.length)} ${rows.length === 1 ? "conversation" : "conversations"}`),
      filtersOf(query),
      typeof described === "string" && described && element("p", { class: "note" }, `A reply counts if the model ${described}.`),
      query.get("measure") && tabsOf(query),
      element("ul", { class: "rows" }, await Promise.all(rows.slice((page - 1) * PAGE, page * PAGE).map((at) => listed(query, at)))),
      !rows.length && element("p", {}, "No reply fits these filters. ", element("a", { href: "#replies" }, "Show them all")),
      pages > 1 && element("div", { class: "tabs" }, turn(page - 1, "← Previous"), element("span", {}, `Page ${number(page)} of ${number(pages)}`), turn(page + 1, "Next →")),
    ];
  };

  const firstOf = (at) => index.numbers.get(index.firsts[at]) ?? at;
  const episode = (at) => Promise.all([firstOf(at), ...(index.followUps.get(index.ids[firstOf(at)]) ?? [])].map(rowAt));

  const conversationView = async (query) => {
    const id = query.get("id");
    const at = index.numbers.get(id);
    if (at === undefined) throw new Error(`This report has no conversation ${id}. It may have been superseded or replaced.`);
    const rows = ordered(query);
    const place = rows.indexOf(at);
    const step = (by, words) => place >= 0 && rows[place + by] !== undefined && element("a", { id: `step-${by}`, href: address(query, { id: index.ids[rows[place + by]] }) }, words);
    const pair = index.pairs[at];
    const sides = await Promise.all((pair ?? [at]).map(async (row, side) => ({ title: pair && embedded("sides")[side], rows: await episode(row) })));
    const list = element("a", { href: address(query, { id: "", page: place >= PAGE ? String(Math.floor(place / PAGE) + 1) : "" }) }, "← The list");
    return [
      element("h1", { tabindex: -1 }, place < 0 ? "Conversation" : `Conversation ${number(place + 1)} of ${number(rows.length)}`),
      element("div", { class: "tabs screen-only" }, list, step(-1, "Previous"), step(1, "Next")),
      viewer.sideBySide(sides, { picture: pictureOf, current: id }),
    ];
  };

  // Going back restores the place and the focus that each address was left with.
  const left = new Map();
  let shownHash = null;
  let latest = 0;
  const route = async () => {
    const [hash, turn, focused] = [location.hash, ++latest, document.activeElement];
    const [name, search = ""] = hash.slice(1).split(/\?(.*)/s);
    const isFirst = shownHash === null;
    const isBack = history.state === "seen";
    history.replaceState("seen", "");
    let parts = null;
    if (name === "replies") {
      const query = new URLSearchParams(search);
      try {
        index ??= await loadIndex();
        if (query.get("search") && !searches.has(query.get("search"))) await searchFor(query.get("search"));
        parts = await (query.get("id") ? conversationView : listView)(query);
      } catch (error) {
        parts = [element("h1", { tabindex: -1 }, "Not found"), element("p", { class: "notice", role: "alert" }, error.message)];
      }
    }
    if (turn !== latest) return;
    if (!isFirst) left.set(shownHash, { top: scrolled, focused });
    shownHash = hash;
    [report.hidden, view.hidden] = [Boolean(parts), !parts];
    view.replaceChildren(...[parts && report.querySelector(".kicker").cloneNode(true), ...(parts ?? [])].filter(Boolean));
    if (isFirst && !parts) return;

    const before = isBack ? left.get(hash) : null;
    const again = (node) => (node?.isConnected && node.offsetParent ? node : node?.id && view.querySelector(`#${CSS.escape(node.id)}`));
    const place = (!parts && document.getElementById(name)) || view.querySelector(".follow-up[aria-current]");
    const heading = (place ?? (parts ? view : report)).querySelector("h1, h2") ?? view.querySelector("h1");
    (again(before?.focused) || (parts && view.contains(again(focused) || null) && again(focused)) || heading)?.focus({ preventScroll: true });
    if (before) scrollTo(0, before.top);
    else if (place) place.scrollIntoView();
    else scrollTo(0, 0);
  };

  // The browser may scroll before it tells of a new address, so the place is noted while the address is still the old one.
  let scrolled = 0;
  const notePlace = () => location.hash === shownHash && (scrolled = scrollY);
  addEventListener("scroll", notePlace);
  addEventListener("click", notePlace, true);
  addEventListener("hashchange", route);
  history.scrollRestoration = "manual";
  route();
}
