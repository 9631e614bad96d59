// A double click counts as one.

/** The attributes of a button that takes quick clicks of its own, as Undo does. */
export const REPEATS = { "data-repeats": true };

/**
 * Keeps the later clicks of a double click from the buttons in `element`: the first click may have
 * put another button, or another photo, under the pointer.
 */
export function ignoreDoubleClicks(element) {
  let lastKey;
  function onclick(event) {
    const button = event.target.closest("button");
    const repeats = button?.hasAttribute("data-repeats") && button.dataset.key === lastKey;
    if (event.detail > 1 && button && !repeats) {
      event.preventDefault();
      event.stopPropagation();
    } else lastKey = button?.dataset.key;
  }
  element.addEventListener("click", onclick, { capture: true });
  return element;
}
