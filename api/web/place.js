// Keeps the reader's place in each entry of the browser's history, so that Back returns to it.

// The browser would scroll before the page has loaded anything to scroll to.
history.scrollRestoration = "manual";

export const recall = (name) => history.state?.[name];
export const remember = (values) => history.replaceState({ ...history.state, ...values }, "");

/** Scrolls to where the reader was, and focuses the link by which they left. */
export function returnToPlace(main) {
  if (!recall("left")) return;
  const { top, href } = recall("left");
  [...main.querySelectorAll("a")].find((link) => link.href === href)?.focus({ preventScroll: true });
  scrollTo(0, top);
}

addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  if (link) remember({ left: { top: scrollY, href: link.href } });
});
