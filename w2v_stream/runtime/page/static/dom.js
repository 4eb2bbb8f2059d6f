// Elements are only ever built here, from text nodes: no title or id is parsed as markup.

export const byId = (id) => document.getElementById(id);

/** `element("p.faint", {title}, ...children)`. Children that are false or null are left out. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children.filter(Boolean));
  return made;
}

/** Replaces a panel's content if it differs. The focus stays on the control with the same `name`, or on the panel. */
export function fill(panel, ...children) {
  const [next, now] = [children.filter(Boolean), panel.children];
  if (next.length === now.length && next.every((child, at) => child.isEqualNode(now[at]))) return;
  const focused = panel.contains(document.activeElement) && document.activeElement;
  panel.replaceChildren(...next);
  if (focused) {
    const same = [...panel.querySelectorAll("button")].find((button) => button.name === focused.name);
    (same ?? panel).focus({ preventScroll: true });
  }
}

/** A list that changed by itself now could move a row from under a click. */
export const isPointedAt = (panel) => matchMedia("(hover: hover)").matches && panel.matches(":hover:has(.row)");

export const emptyState = (text) => element("p.empty", {}, text);

export const whole = (number) => Math.round(number).toLocaleString("en");
