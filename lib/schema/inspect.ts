// Walks a value beside its JSON Schema. The schema's own library decides what is valid; this walk finds what the
// library would drop in silence, and explains the rest in terms that every library shares.

import { deepEqual, isObject, type JsonObject, type Path } from "../base/json.js";
import { alternatives, type Flatten, type Shape } from "./flatten.js";
import { admitsTypeOf, COERCES, fieldOf, itemOf, type Subschema, toRegExp } from "./node.js";
import { type Holder, letterCase, NULL_FOR_ABSENT, type Slip, stringified, swallowed, wrapper } from "./slips.js";

export interface Finding {
  /** `shadowed` is a key that the meant member of a union declares, and another member would strip. */
  kind: "mismatch" | "undeclared" | "misnamed" | "garbled" | "shadowed";
  /** Whether the value is rejected even if the library takes it. A library may coerce a mere mismatch. */
  binding: boolean;
  path: Path;
  got: unknown;
  /** What was expected here; for a key that is out of place, the object around it; for a misnamed one, its keys. */
  shape: Shape;
  slip?: Slip | undefined;
  /** For a shadowed key: whether, for all that the walk can tell, the library will take the member that strips it. */
  isLikely?: boolean;
}

interface Place {
  path: Path;
  holder: Holder | undefined;
}

/** Whether the value has declared keys only, and under them no object, list or markup: nothing that could bind. */
export function isPlainRecord(value: unknown, { properties, anyOf }: Shape): value is JsonObject {
  if (!properties || anyOf || !isObject(value)) return false;
  for (const key in value) {
    const field = value[key];
    if (!Object.hasOwn(properties, key) || typeof field === "object") return false;
    if (typeof field === "string" && field.includes("<")) return false;
  }
  return true;
}

export function inspect(input: unknown, root: Subschema, flatten: Flatten): Finding[] {
  // Every member of a union visits the same children; without this, nested unions take exponential time.
  let seen: Map<unknown, Map<Shape, Finding[]>> | undefined;
  return visit(input, flatten(root), { path: [], holder: undefined });

  function visit(value: unknown, shape: Shape, place: Place): Finding[] {
    const { path } = place;
    if (shape.anyOf) return visitUnionOnce(value, shape, place);
    const slip = typeof value === "string" ? swallowed(value, place.holder) : wrapper(value, [shape]);
    if (slip) return [{ kind: "garbled", binding: true, path, got: value, shape, slip }];
    if (shape[COERCES] && typeof value !== "object") return [];
    if (!admitsTypeOf(shape, value)) return [mismatch(value, shape, path)];
    if (shape.enum) return shape.enum.some((member) => deepEqual(member, value)) ? [] : [mismatch(value, shape, path)];
    if (isObject(value)) return visitObject(value, shape, place);
    const found = isOutOfBounds(value, shape) ? [mismatch(value, shape, path)] : [];
    if (!Array.isArray(value)) return found;
    for (const [index, item] of value.entries()) {
      const within = { path: [...path, index], holder: place.holder };
      for (const finding of visit(item, flatten(itemOf(shape, index)), within)) found.push(finding);
    }
    return found;
  }

  // Loops and not `flatMap`, which took most of the time of checking a valid value.
  function visitObject(value: JsonObject, shape: Shape, place: Place): Finding[] {
    const found: Finding[] = [];
    for (const key of Object.keys(value)) {
      const path = [...place.path, key];
      const got = value[key];
      const field = fieldOf(shape, key);
      if (field === undefined) {
        found.push({ kind: "undeclared", binding: true, path, got, shape });
        continue;
      }
      const keys = shape.propertyNames && flatten(shape.propertyNames);
      if (keys && !admitsKey(keys, key)) found.push({ kind: "misnamed", binding: false, path, got, shape: keys });
      for (const finding of visit(got, flatten(field), { path, holder: { shape, value, key, outer: place.holder } })) {
        const isOptional = Object.hasOwn(shape.properties ?? {}, key) && !shape.required?.includes(key);
        found.push(got === null && isOptional ? { ...finding, slip: NULL_FOR_ABSENT } : finding);
      }
    }
    for (const key of shape.required ?? []) {
      if (Object.hasOwn(value, key)) continue;
      found.push(mismatch(undefined, flatten(fieldOf(shape, key) ?? true), [...place.path, key]));
    }
    return found;
  }

  function visitUnionOnce(value: unknown, union: Shape, place: Place): Finding[] {
    if (typeof value !== "object" || value === null) return visitUnion(value, union, place);
    seen ??= new Map();
    const byShape = seen.get(value) ?? new Map<Shape, Finding[]>();
    const findings = byShape.get(union) ?? visitUnion(value, union, place);
    seen.set(value, byShape.set(union, findings));
    return findings;
  }

  function visitUnion(value: unknown, union: Shape, place: Place): Finding[] {
    const { path } = place;
    const slip = wrapper(value, alternatives(union));
    if (slip) return [{ kind: "garbled", binding: true, path, got: value, shape: union, slip }];
    const fitting = alternatives(union).filter((member) => admitsTypeOf(member, value));
    const tag = isObject(value) ? findTag(value, fitting) : undefined;
    const readings = (tag?.meant.length ? tag.meant : fitting).map((member) => visit(value, member, place));

    // A library takes the first member that passes, and strips what that one does not declare.
    const clean = readings.find((findings) => findings.every(({ kind }) => kind === "shadowed"));
    if (clean) {
      const at = readings.indexOf(clean);
      // A later member gets its turn if this one fails a check that the walk cannot see.
      return clean.concat(shadowedBy(readings.slice(0, at), true), shadowedBy(readings.slice(at + 1), false));
    }
    let meant = readings.toSorted((a, b) => distance(a) - distance(b))[0];
    const rivals = readings.filter((findings) => findings !== meant);
    if (tag?.meant.length === 0) meant = [mismatch(tag.got, tag.shape, [...path, tag.key])];
    if (!meant || (typeof value !== "object" && meant[0]?.kind === "mismatch")) meant = [mismatch(value, union, path)];
    return meant.concat(shadowedBy(rivals, true));
  }

  /** The field that tells a union's objects apart, and the members that its value selects. */
  function findTag(value: JsonObject, members: Shape[]): Tag | undefined {
    if (members.length < 2) return undefined;
    for (const key of members[0]?.required ?? []) {
      const tags = members.map((member) => (member.required?.includes(key) ? valuesOf(member, key) : undefined));
      if (tags.includes(undefined) || tags.every((values) => deepEqual(values, tags[0]))) continue;
      const meant = members.filter((_, at) => tags[at]?.includes(value[key]));
      return { key, got: value[key], shape: { enum: [...new Set(tags.flat())] }, meant };
    }
    return undefined;
  }

  function valuesOf(member: Shape, key: string): unknown[] | undefined {
    const choices = alternatives(flatten(fieldOf(member, key) ?? true));
    return choices.every((choice) => choice.enum) ? choices.flatMap((choice) => choice.enum) : undefined;
  }
}

interface Tag {
  key: string;
  got: unknown;
  shape: Shape;
  meant: Shape[];
}

function mismatch(got: unknown, shape: Shape, path: Path): Finding {
  const choices = alternatives(shape);
  const slip = letterCase(got, choices) ?? stringified(got, choices);
  // Coercion would make 0, or 1970, of it: a value that the model never sent.
  const binding = got === null && choices.some((choice) => choice[COERCES]);
  return { kind: "mismatch", binding, path, got, shape, slip };
}

/** What these members of a union would lose, less those that lack a field. Any other mismatch might be coerced. */
function shadowedBy(readings: Finding[][], comeFirst: boolean): Finding[] {
  return readings.flatMap((findings) => {
    if (findings.some(({ got }) => got === undefined)) return [];
    const isLikely = comeFirst && findings.every(({ kind }) => kind !== "mismatch");
    return findings
      .filter(({ kind }) => kind !== "mismatch" && kind !== "misnamed")
      .map((found) => ({ ...found, kind: "shadowed", binding: false, isLikely }));
  });
}

function admitsKey({ enum: names, pattern }: Shape, key: string): boolean {
  return names ? names.map(String).includes(key) : !pattern || toRegExp(pattern).test(key);
}

/** How far a value is from a member. Wrong keys say more about what was meant than wrong values do. */
function distance(findings: Finding[]): number {
  const faults = findings.filter(({ kind }) => kind !== "shadowed");
  return faults.reduce((sum, { kind, got }) => sum + (kind === "mismatch" && got !== undefined ? 1 : 2), 0);
}

function isOutOfBounds(value: unknown, shape: Shape): boolean {
  if (typeof value === "string") return isOutside(value.length, shape.minLength, shape.maxLength);
  if (Array.isArray(value)) return isOutside(value.length, shape.minItems, shape.maxItems);
  if (typeof value !== "number") return false;
  const isOnEdge = value <= Number(shape.exclusiveMinimum) || value >= Number(shape.exclusiveMaximum);
  return isOnEdge || isOutside(value, shape.minimum, shape.maximum);
}

function isOutside(value: number, least: unknown, most: unknown): boolean {
  return (typeof least === "number" && value < least) || (typeof most === "number" && value > most);
}
