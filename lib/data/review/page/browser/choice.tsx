// Chooses among an enum's values: by a few letters, by a value's number, or by a click.

import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { deepEqual } from "../../../../core/base/json.js";
import { findMatches, labelOf } from "../labels.js";
import { isJustAfter, isRepeated } from "./input.js";

/** The attributes that tie a control to its label, its help and its issues. */
export interface InputProps {
  readonly id: string;
  readonly name: string;
  readonly "aria-label": string;
  readonly "aria-invalid": boolean;
  readonly "aria-describedby": string;
}

interface Props {
  readonly input: InputProps;
  readonly values: unknown[];
  readonly value: unknown;
  /** Whether the values are always in view. Otherwise they are a menu, which opens on typing. */
  readonly isListed: boolean;
  /** Set if several values may be chosen: those that are so far, and what a number, a click or a comma does. */
  readonly several?: { readonly chosen: unknown[] | undefined; toggle(value: unknown): void };
  onChange(value: unknown): void;
}

/** A list that is longer than this gets more of the window. */
const MANY_VALUES = 24;
const NUMBER_KEYS = 9;

/**
 * The value follows the best match as the reviewer types, so what is highlighted is always what would be saved. Text
 * that matches nothing becomes the value itself, and is refused.
 */
export function Choice({ input, values, value, isListed, several, onChange }: Props): JSX.Element {
  const [typed, setTyped] = useState<string>();
  const [isOpen, setOpen] = useState(false);
  const [picks, setPicks] = useState(0);
  const box = useRef<HTMLInputElement>(null);
  const original = useRef(value).current;
  const matches = findMatches(values, typed ?? "");
  const active = matches.findIndex((match) => deepEqual(match, value));
  const isShown = isListed || isOpen;
  const isSearched = Boolean(typed?.trim());
  // Where a label has a digit in it, digits are needed to search.
  const hasNumbers =
    isListed && (isSearched || values.length <= NUMBER_KEYS) && !values.some((one) => /\d/.test(labelOf(one)));

  useLayoutEffect(() => {
    if (isOpen) document.getElementById(`${input.id}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active, typed, isOpen]);

  // Where the reviewer answers from nothing, a pick also does what Enter does, so that a label costs one key.
  useLayoutEffect(() => {
    if (picks > 0 && isListed && original === undefined && !several) box.current?.form?.requestSubmit();
  }, [picks]);

  function close(): void {
    setTyped(undefined);
    setOpen(false);
  }

  function pick(match: unknown): void {
    if (isJustAfter("row")) return;
    box.current?.focus();
    close();
    (several?.toggle ?? onChange)(match);
    setPicks(picks + 1);
  }

  function onBeforeInput(event: InputEvent): void {
    const key = event.data ?? "";
    const at = key === "," && several ? active : hasNumbers && /^\d$/.test(key) ? Number(key) - 1 : undefined;
    if (at === undefined) return;
    event.preventDefault();
    if (at in matches && !isRepeated(key)) pick(matches[at]);
  }

  function onInput(text: string): void {
    const found = findMatches(values, text);
    setTyped(text);
    setOpen(true);
    onChange(text.trim() === "" ? undefined : found.length > 0 ? found[0] : text);
  }

  function onKeyDown(event: KeyboardEvent): void {
    // With the text selected, a letter begins a new search and does not join the value's name.
    if (typed === undefined) box.current?.select();
    if (event.key === "Escape" && (typed !== undefined || (isOpen && !isListed))) {
      event.stopPropagation();
      close();
      onChange(original);
    }
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    setOpen(true);
    const next = event.key === "ArrowDown" ? (active + 1) % matches.length : Math.max(active, 0) - 1;
    if (isShown && matches.length > 0) onChange(matches.at(next));
  }

  return (
    <>
      <input
        {...input}
        ref={box}
        role="combobox"
        aria-autocomplete="list"
        aria-expanded={isShown}
        aria-controls={`${input.id}-list`}
        aria-activedescendant={isShown && active >= 0 ? `${input.id}-${active}` : undefined}
        data-unanswered={(active < 0 && (value !== undefined || !several?.chosen)) || undefined}
        dir="auto"
        spellcheck={false}
        placeholder={`Type a few letters${hasNumbers ? ", or a number" : ""}${several ? ". A comma adds another" : ""}`}
        value={typed ?? (value === undefined && active < 0 ? "" : labelOf(value))}
        onBeforeInput={onBeforeInput}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={onKeyDown}
        onFocus={() => box.current?.select()}
        onClick={() => setOpen(true)}
        onBlur={close}
      />
      <div
        id={`${input.id}-list`}
        role="listbox"
        aria-label={`Values of ${input["aria-label"]}`}
        aria-multiselectable={several !== undefined}
        class={isListed ? "listed" : "menu"}
        data-many={values.length > MANY_VALUES || undefined}
        data-searched={isSearched || undefined}
        tabIndex={-1}
        hidden={!isShown}
      >
        {matches.map((match, at) => (
          // biome-ignore lint/a11y/useKeyWithClickEvents: The focus stays in the box, which takes the keys.
          <div
            key={labelOf(match)}
            id={`${input.id}-${at}`}
            role="option"
            tabIndex={-1}
            dir="auto"
            aria-selected={at === active || several?.chosen?.includes(match) === true}
            data-key={hasNumbers ? (at < NUMBER_KEYS ? at + 1 : "") : undefined}
            onClick={() => pick(match)}
          >
            {labelOf(match)
              .split(/(?<=_)/)
              .flatMap((word) => [word, <wbr key={word} />])}
          </div>
        ))}
        {matches.length === 0 && <small>No value matches.</small>}
      </div>
    </>
  );
}

/** Chooses a list of values. The highlighted one counts too, so one value costs no more keys than in a `Choice`. */
export function ChoiceList({ values, value, onChange, ...rest }: Props): JSX.Element {
  const [chosen, setChosen] = useState<unknown[] | undefined>(Array.isArray(value) ? value : undefined);
  const [highlighted, setHighlighted] = useState<unknown>();
  // The empty list is an answer too, and is given by choosing null.
  const plus = (item: unknown): unknown[] => (item === null ? [] : [...new Set([...(chosen ?? []), item])]);

  function highlight(item: unknown): void {
    setHighlighted(item);
    onChange(item === undefined ? chosen : plus(item));
  }

  function toggle(item: unknown): void {
    const next = chosen?.includes(item) ? chosen.filter((other) => other !== item) : plus(item);
    setChosen(next);
    setHighlighted(undefined);
    onChange(next);
  }
  return (
    <>
      <b dir="auto">{Array.isArray(value) ? value.map(labelOf).join(" · ") || labelOf(null) : "\u00a0"}</b>
      <Choice
        {...rest}
        values={[...values, null]}
        value={highlighted}
        several={{ chosen, toggle }}
        onChange={highlight}
      />
    </>
  );
}
