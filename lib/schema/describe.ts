import { truncate } from "../base/text.js";
import { allowed } from "../base/wording.js";
import type { Flatten, Shape } from "./flatten.js";
import { admitsNothing, typesOf } from "./node.js";

const LIST_LENGTH = 700;

/** What a shape allows, in words. Lists are described `depth` levels down. */
export function describe(shape: Shape, flatten: Flatten, depth: number = 2): string {
  if (shape.anyOf) {
    if (shape.anyOf.every((member) => member.enum)) return describeEnum(shape.anyOf.flatMap((member) => member.enum));
    return allowed.either([...new Set(shape.anyOf.map((member) => describe(member, flatten, depth)))]);
  }
  if (admitsNothing(shape)) return allowed.nothing;
  if (shape.enum) return describeEnum(shape.enum);
  const kinds = typesOf(shape).map((type) => {
    const inner = (item: Shape | boolean): string => describe(flatten(item), flatten, depth - 1);
    if (type === "object" && shape.required?.length) return allowed.objectWith(listNames(shape.required));
    if (type === "array" && depth > 0 && shape.prefixItems)
      return allowed.tuple((shape.prefixItems as Shape[]).map(inner));
    if (type === "array" && depth > 0 && shape.items) return allowed.listOf(inner(shape.items as Shape));
    return allowed.types[type] ?? type;
  });
  const constraints = Object.keys(allowed.constraints)
    // The pattern behind a named format is long, and says less than the name.
    .filter((keyword) => shape[keyword] !== undefined && !(keyword === "pattern" && shape.format))
    .map((keyword) => describeConstraint(keyword, shape[keyword]));
  if (shape.format === "date-time") constraints.push(allowed.dateTimeExample);
  return (allowed.either(kinds) || allowed.anything) + (constraints.length > 0 ? ` (${constraints.join(", ")})` : "");
}

export function describeConstraint(keyword: string, value: unknown): string {
  return allowed.constraints[keyword]?.replace("%", () => String(value)) ?? `${keyword}: ${JSON.stringify(value)}`;
}

function describeEnum(values: unknown[]): string {
  const shown = list(values.map((value) => JSON.stringify(value)));
  return values.length === 1 ? shown : allowed.oneOf(shown);
}

export function listNames(names: readonly string[]): string {
  return list(names.map((name) => `\`${name}\``));
}

function list(items: string[]): string {
  let length = 0;
  const shown = items.filter((item, at) => {
    length += item.length + 2;
    return at === 0 || length <= LIST_LENGTH;
  });
  const text = truncate(shown.join(", "), LIST_LENGTH);
  return shown.length < items.length ? `${text} ${allowed.others(items.length - shown.length)}` : text;
}

/** A value as the model sent it, shortened. */
export function preview(value: unknown): string {
  return truncate(JSON.stringify(typeof value === "string" ? value.slice(0, 100) : value) ?? "", 80);
}
