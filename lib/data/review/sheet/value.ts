// Reads the text of an edited cell as a value of its field's type.

import { deepEqual, isObject, tryParseJson, valueAt } from "../../../core/base/json.js";
import { foldCase } from "../../../core/base/text.js";
import { alternatives, type Flatten, type Shape } from "../../../core/schema/flatten.js";
import { admitsTypeOf, itemOf, typesOf } from "../../../core/schema/node.js";
import { FALSE_WORDS, TRUE_WORDS } from "../../export/guard.js";
import { leavesOf, withField } from "../../scoring/fields.js";
import { parseList, parseLiteral, parseNumber, splitList } from "../../scoring/spelling.js";

const BOOLEANS = new Map([
  ...[...TRUE_WORDS, "yes", "1"].map((word) => [word, true] as const),
  ...[...FALSE_WORDS, "no", "0"].map((word) => [word, false] as const),
]);

export function readBoolean(text: string): boolean | undefined {
  return BOOLEANS.get(foldCase(text));
}

/** The one member of an enum that the text names, in any letter case. */
export function readMember(text: string, members: unknown[]): unknown {
  if (members.includes(text)) return text;
  const named = members.filter((member) =>
    typeof member === "boolean" ? member === readBoolean(text) : foldCase(String(member)) === foldCase(text),
  );
  return named.length === 1 ? named[0] : undefined;
}

/**
 * Text that fits none of the shapes is returned as it is, so that the schema says what is wrong with it.
 *
 * @param stored The value that the cell had. If a field may be text or something else, text stays text.
 */
export function readValue(text: string, shapes: Shape[], stored: unknown, flatten: Flatten): unknown {
  const member = readMember(
    text,
    shapes.flatMap((shape) => shape.enum ?? []),
  );
  if (member !== undefined) return member;
  const open = shapes.filter((shape) => !shape.enum);
  const admits = (value: unknown): boolean => value !== undefined && open.some((shape) => admitsTypeOf(shape, value));
  if (
    admits("") &&
    (typeof stored === "string" || open.every((shape) => typesOf(shape).every(isTextOrNull) && shape.type))
  )
    return text;
  const number = parseNumber(text);
  if (number !== undefined && admits(0)) return number;
  const list = open.find((shape) => typesOf(shape).includes("array"));
  const readings = [readBoolean(text), list ? readList(text, list, flatten) : parseLiteral(text), tryParseJson(text)];
  return (
    readings.find((value) => typeof value !== "string" && admits(value)) ??
    (text === "null" && admits(null) ? null : text)
  );
}

function isTextOrNull(type: string): boolean {
  return type === "string" || type === "null";
}

/** A list is JSON, or its items with commas or semicolons between them. */
function readList(text: string, shape: Shape, flatten: Flatten): unknown[] | undefined {
  const written = parseList(text);
  if (!written && /^[[{]|^null$/.test(text)) return undefined;
  const labels = alternatives(flatten(itemOf(shape, 0))).flatMap((item) => item.enum ?? []);
  return (written ?? splitList(text, new Set(labels.map((label) => foldCase(String(label)))))).map((item, at) => {
    const shapes = alternatives(flatten(itemOf(shape, at)));
    return typeof item === "string" ? readValue(item.trim(), shapes, written && item, flatten) : item;
  });
}

/**
 * Gives each empty cell its meaning. An optional field is left out. Any other is null if it may be, or else an empty list
 * or empty text if the reviewer emptied it.
 *
 * @param before The payload as it was shown.
 */
export function withEmptyValues(value: unknown, before: unknown, shape: Shape, flatten: Flatten): unknown {
  if (!isObject(value) || deepEqual(value, before)) return value;
  const hasTags = ({ properties = {} }: Shape): boolean =>
    Object.entries(properties).every(
      ([key, field]) => flatten(field).enum?.length !== 1 || flatten(field).enum?.[0] === value[key],
    );
  const objects = alternatives(shape).filter(({ properties }) => properties);
  const { properties = {}, required = [] } = objects.find(hasTags) ?? objects[0] ?? {};
  return Object.entries(properties).reduce<unknown>((filled, [key, schema]) => {
    const [field, given, had] = [flatten(schema), valueAt(value, [key]), valueAt(before, [key])];
    const isNeeded = required.includes(key) || ("default" in field && had !== undefined);
    const empty = (had === undefined ? [null] : [null, [], ""]).find((some) =>
      alternatives(field).some((one) => one.enum?.includes(some) ?? admitsTypeOf(one, some)),
    );
    // An object all of whose cells are empty is empty itself, if it may be.
    const isHollow =
      isObject(given) &&
      leavesOf(given).every((leaf) => isObject(valueAt(given, leaf)) || valueAt(given, leaf) === null);
    const isEmpty = given === undefined || (isHollow && !deepEqual(given, had) && (!isNeeded || empty === null));
    if (isEmpty) return withField(filled, [key], isNeeded ? empty : undefined);
    return withField(filled, [key], withEmptyValues(given, had, field, flatten));
  }, value);
}
