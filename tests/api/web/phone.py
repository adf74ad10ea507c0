"""Checks what is on show at the width of a small phone."""

_FAULTS = """() => {
  const within = document.querySelector("dialog") ?? document;
  const shown = (selector) =>
    [...within.querySelectorAll(selector)].filter((node) => node.checkVisibility() && !node.matches(".skip"));
  const named = (node) => `${node.localName}.${node.className} ${node.textContent.slice(0, 40)}`;
  const isSmall = (node) => {
    const { width, height } = (node.closest("label") ?? node).getBoundingClientRect();
    return getComputedStyle(node).pointerEvents !== "none" && Math.min(width, height) < 43.9;
  };
  const boxes = [within.documentElement ?? within, ...shown(".panel, .scroller, .stats > *, th, td")];
  return [
    ...boxes.filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => `Overflows: ${named(node)}`),
    ...shown("a, button, input, select, summary, textarea").filter(isSmall).map((node) => `Small: ${named(node)}`),
  ];
}"""


def assert_fits_a_phone(page):
    """Nothing overflows, and every target is 44 px each way. Of an open dialog, only that is checked."""
    page.set_viewport_size({"width": 360, "height": 700})
    faults = page.evaluate(_FAULTS)
    assert faults == [], f"{faults} at {page.url}"
