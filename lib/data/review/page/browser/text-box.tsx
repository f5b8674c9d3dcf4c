// A box for a text, a number or JSON.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { tryParseJson } from "../../../../core/base/json.js";
import type { Slot } from "../protocol.js";
import type { InputProps } from "./choice.js";
import { emptyOf } from "./values.js";

interface Props {
  readonly kind: "text" | "number" | "json";
  readonly format?: string | undefined;
  readonly slot: Slot;
  readonly input: InputProps;
  readonly value: unknown;
  onChange(value: unknown): void;
}

const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?$/i;

/** A box that may be left empty has a tick that shows when it is. Without the tick, its text is taken as it is typed. */
export function TextBox({ kind, format, slot, input, value, onChange }: Props): JSX.Element {
  const isPlain = typeof value === "string" && kind !== "json";
  const [text, setText] = useState(isPlain ? value : value === null ? "" : (JSON.stringify(value) ?? ""));
  const isEmpty = value === null || value === undefined;

  /** Text that is no number, or no JSON, is sent as it was typed. The schema then refuses it. */
  function read(typed: string): unknown {
    if (kind === "number") return DECIMAL.test(typed) ? Number(typed) : typed;
    return kind === "json" ? (tryParseJson(typed) ?? typed) : typed;
  }

  function onInput(raw: string): void {
    // Nobody sees a space at either end. One that was pressed to scroll must not make the model's answer wrong.
    const typed = raw.trim();
    const meansNothing = slot.absent ? /^(null)?$/i.test(typed) : kind !== "text" && typed === "";
    setText(raw);
    onChange(meansNothing ? emptyOf(slot) : read(typed));
  }
  const box = (
    <textarea
      {...input}
      rows={1}
      dir="auto"
      placeholder={kind === "json" ? "JSON" : format === "date" ? "YYYY-MM-DD" : format}
      value={text}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
  if (!slot.absent) return box;
  return (
    <div class="optional">
      {box}
      <label class="quiet">
        <input
          type="checkbox"
          tabIndex={-1}
          checked={isEmpty}
          onChange={() => onChange(isEmpty ? read(text) : emptyOf(slot))}
        />
        none
      </label>
    </div>
  );
}
