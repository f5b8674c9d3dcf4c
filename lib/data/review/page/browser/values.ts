// How values and a form's controls go together.

import { deepEqual, isObject, valueAt } from "../../../../core/base/json.js";
import { labelOf } from "../labels.js";
import type { Control, Form, Slot } from "../protocol.js";

const MAX_LISTED = 16;

export function controlOf(form: Form, { control }: Slot): Control {
  return form[control] ?? { kind: "json" };
}

/** What the slot holds when it is left empty. */
export function emptyOf({ absent }: Slot): null | undefined {
  return absent === "null" ? null : undefined;
}

/** The value that a new item, or a row without an answer, starts with. It answers nothing on the reviewer's behalf. */
export function blankOf(form: Form, slot: Slot): unknown {
  const control = controlOf(form, slot);
  if (slot.absent) return emptyOf(slot);
  if (control.kind === "list") return [];
  if (control.kind === "choice" && control.values.length === 1 && !control.isList) return control.values[0];
  if (control.kind !== "object") return undefined;
  return Object.fromEntries(control.fields.map(([name, field]) => [name, blankOf(form, field)]));
}

/** The fields of an object that can have only one value. They tell the members of a union apart. */
export function tagsOf(form: Form, control: Control): [name: string, value: unknown][] {
  return (control.kind === "object" ? control.fields : []).flatMap(([name, slot]): [string, unknown][] => {
    const field = controlOf(form, slot);
    return field.kind === "choice" && field.values.length === 1 && !slot.absent ? [[name, field.values[0]]] : [];
  });
}

export function nameMember(form: Form, slot: Slot): string {
  const control = controlOf(form, slot);
  if (control.kind === "choice") return control.values.map(labelOf).join(", ");
  if (control.kind !== "object") return control.kind;
  const tags = tagsOf(form, control).map(([, value]) => labelOf(value));
  return (tags.length > 0 ? tags : control.fields.map(([name]) => name)).join(", ");
}

/** Whether this member of a union can show the value. Whether the value is valid is for the server to say. */
export function fits(form: Form, slot: Slot, value: unknown): boolean {
  const control = controlOf(form, slot);
  switch (control.kind) {
    case "choice":
      return control.values.some((choice) => deepEqual(choice, value));
    case "text":
      return typeof value === "string";
    case "number":
      return typeof value === "number";
    case "list":
      return Array.isArray(value) && value.every((item) => fits(form, control.item, item));
    case "object":
      return (
        isObject(value) &&
        Object.keys(value).every((key) => control.fields.some(([name]) => name === key)) &&
        control.fields.every(([name, field]) =>
          (valueAt(value, [name]) ?? undefined) === undefined ? field.absent : fits(form, field, value[name]),
        )
      );
    case "union":
      return control.members.some((member) => fits(form, member, value));
    case "json":
      return value !== undefined;
  }
}

/** Whether the form has room to list all its values: it has only choices, and either one or a few short ones. */
export function listsValues(form: Form): boolean {
  const choices = form.filter((control) => control.kind === "choice");
  const hasRoom = choices.length === 1 || choices.flatMap(({ values }) => values).length <= MAX_LISTED;
  return hasRoom && form.every(({ kind }) => kind === "choice" || kind === "object");
}
