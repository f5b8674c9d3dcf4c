import type { JSX } from "preact";

interface Props {
  readonly text: string;
  /** The name for a screen reader, if the text alone is ambiguous. */
  readonly label?: string;
  /** The shortcuts that press the button too. It shows the first. Without any, it looks like a link. */
  readonly keys?: string;
  onClick(): void;
}

export function Button({ text, label, keys, onClick }: Props): JSX.Element {
  return (
    <button type="button" class={keys ? "" : "plain"} aria-label={label} aria-keyshortcuts={keys} onClick={onClick}>
      {text} {keys && <kbd>{keys.split(" ")[0]?.replace("Control+", "Ctrl ").replace("Escape", "Esc")}</kbd>}
    </button>
  );
}
