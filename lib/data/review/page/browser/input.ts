// Sends keys and clicks where the reviewer meant them. A second press never acts on what the first one brought up.

export const CONTROLS = "input, textarea, select";

/** Nobody reads a row, or means a second press, in less time than this. */
const REPEAT_MS = 350;
/** The two clicks of a double click are no more pixels apart than this. */
const SAME_PLACE = 12;

/** When each thing last happened. Typing shows that the reviewer has moved on, and clears this. */
const lastTimes = new Map<string, number>();
/** When the latest key or click was made. A page that is busy with a long row handles it much later. */
let pressedAt = 0;
let lastClick = { x: 0, y: 0 };
let lastField: HTMLElement | undefined;

export function noteNewRow(): void {
  lastTimes.set("row", performance.now());
}

/** Whether this happened a moment ago. If so, the wait starts again, so that a burst of presses counts as one. */
export function isJustAfter(what: string): boolean {
  const last = lastTimes.get(what) ?? -Infinity;
  const isSoon = pressedAt - last < REPEAT_MS;
  if (isSoon) lastTimes.set(what, Math.max(pressedAt, last));
  return isSoon;
}

/** Notes a press, and says whether it repeats one. */
export function isRepeated(press: string): boolean {
  const isSoon = isJustAfter(press);
  lastTimes.set(press, pressedAt);
  return isSoon;
}

/** As a `ref`, this focuses an element when it appears. The `autofocus` attribute works only once in a page's life. */
export function focusOnMount(element: HTMLElement | null): void {
  element?.focus();
  if (element instanceof HTMLInputElement) element.select();
}

export function listenToInput(): void {
  addEventListener("input", () => lastTimes.clear(), { capture: true });
  addEventListener("keydown", dropRepeatedEnter, { capture: true });
  addEventListener("click", dropRepeatedClick, { capture: true });
  addEventListener("keydown", onKey);
  addEventListener("focusin", (event) => {
    lastField = closest(event, `.answer :is(${CONTROLS}):not([type=checkbox])`) ?? lastField;
  });
  // A button that took the focus from a click would also take the next Enter.
  addEventListener("mousedown", (event) => {
    if (closest(event, "button, summary, a, [role=listbox]")) event.preventDefault();
  });
  // A PDF's viewer keeps every key to itself, so the focus is taken back from it.
  addEventListener("blur", () => setTimeout(() => document.activeElement?.matches("iframe") && focusField()));
}

function dropRepeatedEnter(event: KeyboardEvent): void {
  pressedAt = event.timeStamp;
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && (isRepeated("Enter") || event.repeat))
    drop(event);
}

function dropRepeatedClick(event: MouseEvent): void {
  // The page itself clicks the button of a shortcut.
  if (event.isTrusted) pressedAt = event.timeStamp;
  // A click without a count comes from the keyboard.
  if (event.detail === 0) return;
  if (Math.hypot(event.x - lastClick.x, event.y - lastClick.y) <= SAME_PLACE && isJustAfter("click")) drop(event);
  else if (closest(event, "button, [role=option]")) {
    lastClick = event;
    lastTimes.set("click", pressedAt);
  }
}

/** A shortcut presses the button that declares it, wherever the focus is. */
function onKey(event: KeyboardEvent): void {
  const { key } = event;
  const isTyping = /^(\S|Backspace|Dead|Process)$/u.test(key) && !event.ctrlKey && !event.metaKey;
  const pane = document.querySelector(".source");
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (key === "Enter" && closest(event, "button, summary, a")) return;
  const button = document.querySelector<HTMLElement>(`[aria-keyshortcuts~="${CSS.escape(shortcutOf(event))}"]`);
  if (button) {
    event.preventDefault();
    if (!event.repeat) button.click();
  } else if (pane && (key === "PageDown" || key === "PageUp")) {
    event.preventDefault();
    pane.scrollBy(0, pane.clientHeight * (key === "PageDown" ? 0.8 : -0.8));
  } else if (isTyping && !closest(event, CONTROLS)) focusField();
}

function shortcutOf({ key, code, ctrlKey, metaKey, altKey, shiftKey }: KeyboardEvent): string {
  // A layout without Latin letters still has the keys' places.
  const name = /^[a-z]$/i.test(key) ? key.toUpperCase() : code.startsWith("Key") ? code.slice(3) : key;
  return [(ctrlKey || metaKey) && "Control", altKey && "Alt", shiftKey && "Shift", name].filter(Boolean).join("+");
}

function focusField(): void {
  (lastField?.isConnected ? lastField : document.querySelector<HTMLElement>(`.answer :is(${CONTROLS})`))?.focus();
}

function drop(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}

function closest({ target }: Event, selector: string): HTMLElement | null {
  return target instanceof Element ? target.closest<HTMLElement>(selector) : null;
}
