// The fields of a form. Each shows the issues at its own path, and hands those further down to its children.

import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatPath, isObject, type Path, valueAt } from "../../../../core/base/json.js";
import type { Issue } from "../../../../core/schema/standard.js";
import type { Control, Form, Slot } from "../protocol.js";
import { Button } from "./button.js";
import { Choice, ChoiceList, type InputProps } from "./choice.js";
import { CONTROLS } from "./input.js";
import { TextBox } from "./text-box.js";
import { blankOf, controlOf, emptyOf, fits, listsValues, nameMember, tagsOf } from "./values.js";

interface Props {
  readonly form: Form;
  readonly slot: Slot;
  readonly path: Path;
  readonly value: unknown;
  readonly issues: Issue[];
  /** Set for a member of a union, whose name and tags the union's menu shows. */
  readonly isMember?: boolean;
  onChange(value: unknown): void;
  onRemove?: (() => void) | undefined;
}

export function FormField(props: Props): JSX.Element {
  const { form, slot, path, value, issues, isMember, onChange } = props;
  const id = useId();
  const control = controlOf(form, slot);
  const isGroup = control.kind === "object" || control.kind === "list";
  const isLeftOut = isGroup && slot.absent !== undefined && (value ?? undefined) === undefined;
  const keys = isLeftOut ? [] : keysOf(control, value);
  const own = issues.filter((issue) => !keys.some((key) => isAt(issue, [...path, key])));
  const shown = control.kind === "union" && value !== undefined ? [] : own;
  const key = path.at(-1) ?? "answer";
  const name = typeof key === "number" ? `${String(path.at(-2) ?? "item")} ${key + 1}` : String(key);
  const input = {
    id,
    name: formatPath(path),
    "aria-label": name,
    "aria-invalid": shown.length > 0,
    "aria-describedby": `${id}-help ${id}-issues`,
  };
  const onRemove = props.onRemove ?? (isGroup && slot.absent && !isLeftOut ? () => onChange(emptyOf(slot)) : undefined);
  const isBare = isMember || (path.length === 0 && control.kind === "object");
  const isWide = isBare || (isGroup && !isLeftOut) || control.kind === "union" || listsValues(form);

  const describe = ({ path, message }: Issue): string =>
    path === input.name ? explain(message, control, value) : `${path}: ${message}`;

  function body(): ComponentChildren {
    if (isLeftOut)
      return <Button text={`Add ${name}`} onClick={() => onChange(blankOf(form, { control: slot.control }))} />;
    switch (control.kind) {
      case "object": {
        const fields = <ObjectFields {...props} control={control} />;
        return isBare ? fields : <fieldset aria-label={name}>{fields}</fieldset>;
      }
      case "list":
        return <List {...props} item={control.item} name={name} />;
      case "union":
        return <Union {...props} members={control.members} input={input} />;
      case "choice": {
        const choice = { input, isListed: listsValues(form) };
        if (control.isList) return <ChoiceList {...choice} values={control.values} value={value} onChange={onChange} />;
        const values = slot.absent ? [...control.values, emptyOf(slot)] : control.values;
        return (
          <Choice
            {...choice}
            values={values}
            value={slot.absent ? (value ?? emptyOf(slot)) : value}
            onChange={(next) => onChange(slot.absent ? (next ?? emptyOf(slot)) : next)}
          />
        );
      }
      default:
        return <TextBox {...control} slot={slot} input={input} value={value} onChange={onChange} />;
    }
  }

  return (
    <div class={isWide ? "field" : "field inline"}>
      {!isBare && (
        <div class="name">
          <label for={id}>
            {name} {slot.absent && <small>optional</small>}
          </label>
          {onRemove && <Button text="Remove" label={`Remove ${name}`} onClick={onRemove} />}
        </div>
      )}
      <small id={`${id}-help`} hidden={!slot.help} dir="auto">
        {slot.help}
      </small>
      <p id={`${id}-issues`} class="issue" role="alert" hidden={shown.length === 0}>
        {shown.map(describe).join(". ")}
      </p>
      {body()}
    </div>
  );
}

/** The schema's messages are written for a model. The commonest slips get words for a person. */
function explain(message: string, control: Control, value: unknown): string {
  const isEmpty = value === undefined || value === null;
  if (control.kind === "choice" && !control.isList && !control.values.includes(value))
    return isEmpty ? "Choose a value" : `${JSON.stringify(value)} is none of the values`;
  if (control.kind === "union" && isEmpty) return "Choose a kind";
  if ((control.kind === "text" || control.kind === "number") && isEmpty) return "Fill this in";
  if (control.kind === "number" && typeof value === "string")
    return "Write a number like 1234.50: with a point, and no thousands separator or unit";
  if (control.kind === "text" && message.includes("(format date)")) return "Write a date like 2026-03-31";
  return message.replace(/^(got .*|missing); expected/s, "This must be");
}

function keysOf(control: Control, value: unknown): PropertyKey[] {
  if (control.kind === "object") return control.fields.map(([name]) => name);
  return control.kind === "list" && Array.isArray(value) ? [...value.keys()] : [];
}

function isAt(issue: Issue, path: Path): boolean {
  const own = formatPath(path);
  return issue.path === own || issue.path.startsWith(`${own}.`) || issue.path.startsWith(`${own}[`);
}

function childProps({ form, path, value, issues }: Props, key: PropertyKey): Omit<Props, "slot" | "onChange"> {
  const own = [...path, key];
  return { form, path: own, value: valueAt(value, [key]), issues: issues.filter((issue) => isAt(issue, own)) };
}

function ObjectFields(props: Props & { control: Control & { kind: "object" } }): ComponentChildren {
  const { form, control, value, isMember, onChange } = props;
  const tags = new Map(isMember ? tagsOf(form, control) : []);
  return control.fields
    .filter(([name]) => !tags.has(name))
    .map(([name, slot]) => (
      <FormField
        key={name}
        {...childProps(props, name)}
        slot={slot}
        onChange={(next) => onChange({ ...Object(value), [name]: next })}
      />
    ));
}

function List(props: Props & { item: Slot; name: string }): JSX.Element {
  const { form, item, name, value, onChange } = props;
  const items: unknown[] = Array.isArray(value) ? value : [];
  const group = useRef<HTMLFieldSetElement>(null);
  // Items are known by their places, so a removal makes them all anew. Otherwise one would keep another's typed text.
  const [removals, setRemovals] = useState(0);
  const shownBefore = useRef(items.length);
  useLayoutEffect(() => {
    const add = group.current?.querySelector<HTMLElement>(":scope > button");
    if (items.length > shownBefore.current) add?.previousElementSibling?.querySelector<HTMLElement>(CONTROLS)?.focus();
    shownBefore.current = items.length;
  });
  function remove(at: number): void {
    setRemovals(removals + 1);
    onChange(items.toSpliced(at, 1));
    // The focus must not rest on a button, where Enter would add or remove an item and not save the row.
    group.current?.focus({ preventScroll: true });
  }
  return (
    <fieldset ref={group} aria-label={name} tabIndex={-1}>
      {items.map((_, at) => (
        <FormField
          key={`${removals} ${at}`}
          {...childProps(props, at)}
          slot={item}
          onChange={(next) => onChange(items.with(at, next))}
          onRemove={() => remove(at)}
        />
      ))}
      <Button text={`Add to ${name}`} onClick={() => onChange([...items, blankOf(form, item)])} />
    </fieldset>
  );
}

function Union(props: Props & { members: Slot[]; input: InputProps }): JSX.Element {
  const { form, slot, members, value, input, onChange } = props;
  const fitting = members.findIndex((member) => fits(form, member, value));
  const [chosen, setChosen] = useState(value === undefined || value === null ? -1 : Math.max(fitting, 0));
  /** What each member held, so that a look at another one loses nothing. */
  const drafts = useRef(new Map<number, unknown>()).current;
  const member = members[chosen];

  function choose(at: number): void {
    const next = members[at];
    drafts.set(chosen, value);
    setChosen(at);
    onChange(next ? (drafts.get(at) ?? carryOver(form, next, value)) : emptyOf(slot));
  }
  return (
    <>
      <select
        {...input}
        aria-label={`Kind of ${input["aria-label"]}`}
        value={chosen}
        onChange={(event) => choose(Number(event.currentTarget.value))}
      >
        <option value={-1} disabled={!slot.absent}>
          {slot.absent ? "(none)" : "Choose one"}
        </option>
        {members.map((one, at) => (
          <option key={one.control} value={at}>
            {nameMember(form, one)}
          </option>
        ))}
      </select>
      {member && (
        <fieldset>
          <FormField key={chosen} {...props} slot={member} isMember onRemove={undefined} />
        </fieldset>
      )}
    </>
  );
}

/** A blank value for another member of a union, with the fields that the two members share. */
function carryOver(form: Form, member: Slot, value: unknown): unknown {
  const [control, blank] = [controlOf(form, member), blankOf(form, member)];
  if (control.kind !== "object" || !isObject(value)) return blank;
  const shared = control.fields.filter(([name, slot]) => fits(form, slot, valueAt(value, [name])));
  return { ...Object(blank), ...Object.fromEntries(shared.map(([name]) => [name, value[name]])) };
}
