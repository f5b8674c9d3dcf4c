// The form of one row, with its edits, their undo, and what is wrong with them.

import type { ComponentChildren, JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { deepEqual, formatPath } from "../../../../core/base/json.js";
import type { Issue } from "../../../../core/schema/standard.js";
import type { Row } from "../protocol.js";
import { ask } from "./api.js";
import { Button } from "./button.js";
import { FormField } from "./fields.js";
import { CONTROLS, isJustAfter, isRepeated, noteNewRow } from "./input.js";
import { type Draft, drafts } from "./tab.js";
import { blankOf } from "./values.js";

interface Props {
  readonly row: Row;
  readonly notice: ComponentChildren;
  readonly children: ComponentChildren;
  /** Resolves to the answer's issues, if it was not saved for those. */
  onSave(value: unknown): Promise<Issue[] | undefined>;
  onUnsure(): void;
  /** Called when there is no edit left to undo. */
  onUndo(): void;
  onLeave(): void;
}

export function AnswerForm({ row, notice, children, onSave, onUnsure, onUndo, onLeave }: Props): JSX.Element {
  const { id, isRevisit } = row.seen;
  const [{ steps, at }, setDraft] = useState<Draft>(drafts.get(id) ?? { steps: [{ value: row.value }], at: 0 });
  const { value = blankOf(row.form, { control: 0 }) } = steps[at] ?? {};
  /** They are absent until the answer has been refused once. */
  const [issues, setIssues] = useState<Issue[]>();
  /** A new object moves the focus: to this field, or else to the first that is wrong. */
  const [focus, setFocus] = useState<{ field?: string | undefined }>({});
  /** Counts the undos. Each makes the controls anew, since they hold text as it was typed. */
  const [generation, setGeneration] = useState(0);
  const element = useRef<HTMLFormElement>(null);
  const typedIn = useRef<string | undefined>(undefined);
  const find = (selector: string): HTMLInputElement | null | undefined => element.current?.querySelector(selector);
  const named = (name: string = ""): ReturnType<typeof find> => find(`[name="${CSS.escape(name)}"]`);

  useLayoutEffect(noteNewRow, []);
  useLayoutEffect(() => {
    const main = named(formatPath(row.mainField)) ?? find(CONTROLS) ?? find(".primary");
    (named(focus.field) ?? find("[aria-invalid=true]") ?? main)?.focus();
  }, [focus]);

  // An issue names a place, and an edit can move values to other places. So each new value is checked for itself.
  useEffect(() => {
    if (!issues) return;
    let isCurrent = true;
    ask("check", { id, value })
      .catch(() => [])
      .then((found) => isCurrent && setIssues(found));
    return () => {
      isCurrent = false;
    };
  }, [steps[at]]);

  function keep(draft: Draft): void {
    if (draft.at > 0) drafts.set(id, draft);
    else drafts.delete(id);
    setDraft(draft);
  }

  /** Letters that are typed into one field in a row make one step. */
  function onChange(next: unknown): void {
    const field = typedIn.current;
    typedIn.current = undefined;
    const kept = steps.slice(0, field !== undefined && steps[at]?.field === field ? at : at + 1);
    if (!deepEqual(next, kept.at(-1)?.value)) kept.push({ value: next, field });
    keep({ steps: kept, at: kept.length - 1 });
  }

  function goTo(step: number): void {
    keep({ steps, at: step });
    setGeneration(generation + 1);
    setFocus({ field: steps[Math.max(step, at)]?.field });
  }

  function undo(): void {
    // One press too many must not run past the edits, and take back the decision on the row before.
    const isInBurst = isRepeated("undo");
    if (at > 0) goTo(at - 1);
    else if (!isInBurst) onUndo();
  }

  async function onSubmit(event: Event): Promise<void> {
    event.preventDefault();
    if (isJustAfter("row")) return;
    const unanswered = find("[data-unanswered]");
    if (unanswered && unanswered !== document.activeElement) return unanswered.focus();
    const found = unanswered ? [{ path: unanswered.name, message: "Choose a value" }] : await onSave(value);
    if (!found) return;
    setIssues(found);
    setFocus({});
  }

  function onInputCapture({ target }: Event): void {
    typedIn.current = target instanceof Element ? (target.getAttribute("name") ?? undefined) : undefined;
  }
  return (
    <form
      ref={element}
      class="answer"
      aria-label="Answer"
      autocomplete="off"
      onInputCapture={onInputCapture}
      onSubmit={onSubmit}
    >
      <div class="fields">
        <div class={row.answers.length > 0 ? "answers" : "quiet"}>
          <p>{row.note}</p>
          {row.answers.map(([reviewer, answer]) => (
            <p key={`${reviewer} ${answer}`}>
              <bdi class="quiet">{reviewer}</bdi>: <b dir="auto">{answer}</b>
            </p>
          ))}
          {isRevisit && <Button text="Leave it as it is" keys="Escape" onClick={onLeave} />}
        </div>
        <FormField
          key={generation}
          form={row.form}
          slot={{ control: 0 }}
          path={[]}
          value={value}
          issues={issues ?? []}
          onChange={onChange}
        />
      </div>
      <footer>
        <div class="last">
          {notice}
          {at < steps.length - 1 && (
            <Button text="Redo" keys="Control+Y Control+Shift+Z" onClick={() => goTo(at + 1)} />
          )}
        </div>
        <button type="submit" class="primary" aria-keyshortcuts="Enter Control+Enter">
          {row.value !== undefined && deepEqual(value, row.value) ? "Confirm" : "Save"} <kbd>Enter</kbd>
        </button>
        <Button text="Unsure" keys="Control+U" onClick={() => isJustAfter("row") || onUnsure()} />
        <Button text="Undo" keys="Control+Z" onClick={undo} />
        {children}
      </footer>
    </form>
  );
}
