// Walks a value beside its JSON Schema. The schema's own library decides what is valid; this walk finds what the
// library would drop in silence, and explains the rest in terms that every library shares.

import { equal, isObject, type JsonObject, type Path } from "../base/json.js";
import { alternatives, type Flatten, type Shape } from "./flatten.js";
import { admitsTypeOf, fieldOf, itemOf, type Subschema } from "./node.js";
import { type Holder, letterCase, NULL_FOR_ABSENT, type Slip, stringified, swallowed, wrapper } from "./slips.js";

export interface Finding {
  /** `shadowed` is a key that the meant member of a union declares, and another member would strip. */
  kind: "mismatch" | "undeclared" | "garbled" | "shadowed";
  /** Whether the value is rejected even if the library takes it. A library may coerce a mere mismatch. */
  binding: boolean;
  path: Path;
  got: unknown;
  /** What was expected here; for a key that is out of place, the object around it. */
  shape: Shape;
  slip?: Slip | undefined;
}

interface Place {
  path: Path;
  holder: Holder | undefined;
}

export function inspect(input: unknown, root: Subschema, flatten: Flatten): Finding[] {
  // Every member of a union visits the same children; without this, nested unions take exponential time.
  const seen = new Map<unknown, Map<Shape, Finding[]>>();
  return visit(input, flatten(root), { path: [], holder: undefined });

  function visit(value: unknown, shape: Shape, place: Place): Finding[] {
    const { path } = place;
    if (shape.anyOf) return visitUnionOnce(value, shape, place);
    const slip = typeof value === "string" ? swallowed(value, place.holder) : wrapper(value, [shape]);
    if (slip) return [{ kind: "garbled", binding: true, path, got: value, shape, slip }];
    if (!admitsTypeOf(shape, value)) return [mismatch(value, shape, path)];
    if (shape.enum) return shape.enum.some((member) => equal(member, value)) ? [] : [mismatch(value, shape, path)];
    if (isObject(value)) return visitObject(value, shape, place);
    const own = isOutOfBounds(value, shape) ? [mismatch(value, shape, path)] : [];
    if (!Array.isArray(value)) return own;
    return own.concat(
      value.flatMap((item, index) => visit(item, flatten(itemOf(shape, index)), { ...place, path: [...path, index] })),
    );
  }

  function visitObject(value: JsonObject, shape: Shape, place: Place): Finding[] {
    const present = Object.keys(value).flatMap((key): Finding[] => {
      const [path, got, field] = [[...place.path, key], value[key], fieldOf(shape, key)];
      if (field === undefined) return [{ kind: "undeclared", binding: true, path, got, shape }];
      const findings = visit(got, flatten(field), { path, holder: { shape, value, key, outer: place.holder } });
      const isOptional = shape.properties && Object.hasOwn(shape.properties, key) && !shape.required?.includes(key);
      return got === null && isOptional ? findings.map((found) => ({ ...found, slip: NULL_FOR_ABSENT })) : findings;
    });
    const absent = (shape.required ?? []).filter((key) => !Object.hasOwn(value, key));
    return present.concat(
      absent.map((key) => mismatch(undefined, flatten(fieldOf(shape, key) ?? true), [...place.path, key])),
    );
  }

  function visitUnionOnce(value: unknown, union: Shape, place: Place): Finding[] {
    if (typeof value !== "object" || value === null) return visitUnion(value, union, place);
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

    const clean = readings.find((findings) => findings.every(({ kind }) => kind === "shadowed"));
    if (clean) {
      const rivals = readings.filter(
        (findings) => findings !== clean && findings.every(({ kind }) => kind !== "mismatch"),
      );
      return clean.concat(rivals.flat().map((found) => ({ ...found, kind: "shadowed", binding: false })));
    }
    let meant = readings.toSorted((a, b) => distance(a) - distance(b))[0];
    if (tag?.meant.length === 0) meant = [mismatch(tag.got, tag.shape, [...path, tag.key])];
    if (!meant || (typeof value !== "object" && meant[0]?.kind === "mismatch")) meant = [mismatch(value, union, path)];
    // The library might settle for another member, and lose what that one does not declare.
    const couldLose = readings.length > 1 && readings.some((findings) => findings.some(({ binding }) => binding));
    return couldLose ? meant.map((found) => ({ ...found, binding: found.kind !== "shadowed" })) : meant;
  }

  /** The field that tells a union's objects apart, and the members that its value selects. */
  function findTag(value: JsonObject, members: Shape[]): Tag | undefined {
    if (members.length < 2) return undefined;
    for (const key of members[0]?.required ?? []) {
      const tags = members.map((member) => (member.required?.includes(key) ? valuesOf(member, key) : undefined));
      if (tags.includes(undefined) || tags.every((values) => equal(values, tags[0]))) continue;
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
  return { kind: "mismatch", binding: false, path, got, shape, slip };
}

/** How far a value is from a member. Wrong keys say more about what was meant than wrong values do. */
function distance(findings: Finding[]): number {
  return findings.reduce((sum, { kind, got }) => sum + (kind === "mismatch" && got !== undefined ? 1 : 2), 0);
}

function isOutOfBounds(value: unknown, shape: Shape): boolean {
  // An absent bound is NaN, against which every comparison is false.
  const bound = (keyword: string): number => Number(shape[keyword]);
  if (typeof value === "string") return value.length < bound("minLength") || value.length > bound("maxLength");
  if (Array.isArray(value)) return value.length < bound("minItems") || value.length > bound("maxItems");
  if (typeof value !== "number") return false;
  const isLow = value < bound("minimum") || value <= bound("exclusiveMinimum");
  return isLow || value > bound("maximum") || value >= bound("exclusiveMaximum");
}
