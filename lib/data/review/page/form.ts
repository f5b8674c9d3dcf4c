// Turns the agent's schema into the controls of a form.

import { alternatives, type Shape } from "../../../core/schema/flatten.js";
import { admitsNothing, admitsNull, type Subschema } from "../../../core/schema/node.js";
import { type Field, isWithin } from "../../scoring/fields.js";
import type { PayloadSchema } from "../schema.js";
import type { Control, Form, Slot } from "./protocol.js";

export function wholeForm({ root, flatten }: PayloadSchema): Form {
  const form: Form = [];
  const indexes = new Map<Shape, number>();

  function indexOf(shape: Shape): number {
    const known = indexes.get(shape);
    if (known !== undefined) return known;
    // The place is taken before the children are visited, because one of them may be this shape again.
    const index = form.push({ kind: "json" }) - 1;
    indexes.set(shape, index);
    form[index] = toControl(shape);
    return index;
  }

  function toSlot(schema: Subschema, isRequired: boolean = true): Slot {
    const shape = flatten(schema);
    const description = shape.description ?? alternatives(shape).find((member) => member.description)?.description;
    const fallback = shape.default === undefined ? "" : `The default is ${JSON.stringify(shape.default)}.`;
    const help = [description, fallback].filter(Boolean).join(" ");
    const absent = membersOf(shape).some(admitsNull) ? "null" : isRequired ? undefined : "omitted";
    return { control: indexOf(shape), help, absent };
  }

  function toControl(whole: Shape): Control {
    // A null is the slot left empty. Only the payload itself has no slot.
    const isOffered = (value: unknown): boolean => value !== null || whole === root;
    const members = membersOf(whole).filter(({ type }) => type !== "null" || isOffered(null));
    const choices = members.map(choicesOf);
    if (!choices.includes(undefined)) return { kind: "choice", values: [...new Set(choices.flat())].filter(isOffered) };
    const [shape = {}] = members;
    if (members.length > 1)
      return { kind: "union", members: members.map((one) => ({ control: indexOf(one), help: one.description })) };
    const { type, format, properties, required = [], items = true } = shape;
    if (type === "string") return { kind: "text", format };
    if (type === "number" || type === "integer") return { kind: "number" };
    if (type === "array" && !shape.prefixItems) return { kind: "list", item: toSlot(items) };
    // Tuples, records and values of any type are rare enough to be typed as JSON.
    if (!properties) return { kind: "json" };
    const fields = Object.entries(properties).filter(([, child]) => !admitsNothing(flatten(child)));
    return { kind: "object", fields: fields.map(([name, child]) => [name, toSlot(child, required.includes(name))]) };
  }

  indexOf(root);
  return form;
}

/** A form that asks for these enums and booleans alone, nested as they are in the payload. */
export function choicesForm(schema: PayloadSchema, fields: Field[]): Form {
  const form: Form = [];
  function add(field: Field): Slot {
    const items = schema.itemChoicesOf(field);
    const control = form.push({ kind: "choice", values: items ?? schema.choicesOf(field) ?? [], isList: !!items }) - 1;
    const inside = fields.filter((other) => isWithin(other, field));
    const names = [...new Set(inside.flatMap((other) => other[field.length] ?? []))];
    if (names.length > 0)
      form[control] = { kind: "object", fields: names.map((name) => [name, add([...field, name])]) };
    return { control, help: schema.shapesOf(field).find(({ description }) => description)?.description };
  }
  add([]);
  return form;
}

/** The members of a union, each with one type. */
function membersOf(shape: Shape): Shape[] {
  return alternatives(shape).flatMap((member) =>
    Array.isArray(member.type) && !member.enum ? member.type.map((type) => ({ ...member, type })) : [member],
  );
}

function choicesOf(shape: Shape): unknown[] | undefined {
  if (shape.enum) return shape.enum;
  if (shape.type === "null") return [null];
  return shape.type === "boolean" ? [true, false] : undefined;
}
