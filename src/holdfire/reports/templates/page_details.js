// Hover or focus previews an element's details. A click, a tap or Enter pins them, to be scrolled and copied.
// The details are the text of its data-tip, or whatever a task's script registers with holdfire.details.
"use strict";

{
  const MARGIN = 8;
  const panel = document.getElementById("detail");
  const sources = new Map();
  let anchor = null;

  holdfire.details = (selector, contentFor) => sources.set(selector, contentFor);
  holdfire.details("[data-tip]", (element) => element.dataset.tip);

  const isPinned = () => panel.classList.contains("pinned");
  const anchorOf = (event) => event.target.closest?.([...sources.keys()].join());

  const place = () => {
    const box = anchor.getBoundingClientRect();
    const [above, below] = [box.top - 2 * MARGIN, innerHeight - box.bottom - 2 * MARGIN];
    panel.style.left = "0";
    panel.style.maxHeight = `${Math.max(above, below, 160)}px`;
    const { width, height } = panel.getBoundingClientRect();
    const left = Math.min(box.left + box.width / 2 - width / 2, document.documentElement.clientWidth - width - MARGIN);
    const top = height <= below || below > above ? box.bottom + MARGIN : box.top - height - MARGIN;
    panel.style.left = `${Math.max(MARGIN, left)}px`;
    panel.style.top = `${Math.max(MARGIN, Math.min(top, innerHeight - height - MARGIN))}px`;
  };

  // Details belong to their element: they go when it is scrolled out of sight.
  const watcher = new IntersectionObserver((changes) => {
    const last = changes.findLast((change) => change.target === anchor);
    if (last && !last.isIntersecting) hide();
  });

  const hide = () => {
    watcher.disconnect();
    if (panel.contains(document.activeElement)) anchor?.focus({ preventScroll: true });
    anchor?.removeAttribute("aria-describedby");
    anchor = null;
    panel.hidden = true;
    panel.className = "";
  };

  const show = (element, pinned) => {
    // The last source wins, so that a task's script can replace the text of a data-tip.
    const [, contentFor] = [...sources].findLast(([selector]) => element.matches(selector));
    const content = contentFor(element);
    hide();
    if (!content) return;
    anchor = element;
    watcher.observe(anchor);
    anchor.setAttribute("aria-describedby", panel.id);
    panel.replaceChildren(content);
    if (pinned) panel.prepend(holdfire.element("button", "Close", { type: "button", class: "close" }));
    panel.classList.toggle("plain", typeof content === "string");
    panel.classList.toggle("pinned", pinned);
    panel.hidden = false;
    panel.scrollTop = 0;
    place();
    if (pinned) panel.focus({ preventScroll: true });
  };

  const preview = (event) => {
    if (isPinned() || event.pointerType === "touch") return;
    const element = anchorOf(event);
    if (!element) hide();
    else if (element !== anchor) show(element, false);
  };

  document.addEventListener("pointermove", preview);
  document.addEventListener("focusin", preview);
  document.addEventListener("scroll", () => anchor && place(), { capture: true, passive: true });
  document.addEventListener("holdfire:filter", hide);

  document.addEventListener("click", (event) => {
    if (panel.contains(event.target) && !event.target.closest(".close, a")) return;
    const element = anchorOf(event);
    if (element && !(isPinned() && element === anchor)) show(element, true);
    else hide();
  });

  document.addEventListener("keydown", (event) => {
    // Past the panel's links, Tab goes on from the element that was pinned, not from the end of the page.
    const last = [...panel.querySelectorAll("a[href]")].at(-1);
    const leaves = event.key === "Tab" && isPinned() && (event.shiftKey || !last || last === event.target);
    if (event.key === "Escape" || leaves) hide();
    const element = event.key === "Enter" && anchorOf(event);
    if (element && !element.matches("button, a")) show(element, true);
  });
}
