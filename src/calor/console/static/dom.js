// Building elements. Strings only ever become text nodes, so nothing that a user wrote is read as markup.

const present = (children) => children.flat(Infinity).filter((each) => each || each === 0);

/** `h("a.button.primary", {href}, "text")`. An attribute that is named `on...` is a listener. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes);
  for (const child of present(rest)) element.append(child);
  return element;
}

/** Replaces an element's children. The focus stays with the control that has the same address or `data-key`. */
export function fill(element, ...children) {
  const keyOf = (control) => control.dataset.key ?? control.getAttribute("href");
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...present(children));
  if (!focused || focused === element) return;
  const twin = () => [...element.querySelectorAll("[data-key], a")].find((each) => keyOf(each) === keyOf(focused));
  (focused.isConnected ? focused : twin())?.focus({ preventScroll: true });
}

/** The address of a page, such as `link("stacks", name, "graph")`. */
export const link = (...steps) => `#/${steps.map(encodeURIComponent).join("/")}`;
