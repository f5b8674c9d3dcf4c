// Finds gold labels that the agent's schema does not have. Such a label, often a typo, is not the model's mistake.

import { valueAt } from "../../core/base/json.js";
import { alternatives, flattener, type Shape } from "../../core/schema/flatten.js";
import type { Node } from "../../core/schema/node.js";
import { WRAPPER } from "../../core/schema/wire.js";
import type { Results } from "../../runners/journal/results.js";
import type { GoldMatcher, Match } from "./gold.js";
import { linesOf } from "./read.js";
import { canonical, isFlag } from "./spelling.js";

const LABELS_SURVEYED = 200;

/** Treats a row as unlabelled if the schema lacks its label. Results that do not store their schema are left as they are. */
export function withoutUnknownLabels(gold: GoldMatcher, results: Results, by: string): GoldMatcher {
  const schema = schemaOf(results);
  if (!schema) return gold;
  const findUnknown = unknownLabelFinder(schema, by);
  const surveyed: Match[] = [];
  for (const line of linesOf(results)) {
    const match = gold.match(line, line.run);
    if (match && surveyed.push(match) === LABELS_SURVEYED) break;
  }
  // If most labels are unknown, they cannot be typos. Leaving them out would give a misleading accuracy.
  if (surveyed.filter(findUnknown).length > surveyed.length / 2) return gold;
  const unknownLabels = new Map<string, string>();
  return {
    ...gold,
    unknownLabels,
    match(line, run) {
      const match = gold.match(line, run);
      const unknown = match && findUnknown(match);
      if (unknown !== undefined) unknownLabels.set(line.id, unknown);
      return unknown === undefined ? match : undefined;
    },
  };
}

function schemaOf(results: Results): Node | undefined {
  const agents = new Set(Array.from(results.entries.values(), ({ agent }) => agent));
  return agents.size === 1 ? results.schemas.get([...agents].join()) : undefined;
}

/** The values of a field that is an enum or a list of them, if the results store their schema. */
export function declaredLabels(results: Results, path: string): Set<string> | undefined {
  const schema = schemaOf(results);
  return schema && valuesOf(schema, path);
}

function valuesOf(schema: Node, path: string): Set<string> | undefined {
  const flatten = flattener(schema);
  const childrenOf = (shapes: Shape[], key: string): Shape[] =>
    shapes.flatMap(({ properties }) =>
      valueAt(properties, [key]) ? alternatives(flatten(properties?.[key] ?? true)) : [],
    );
  const root = [flatten(schema)];
  const wrapped = childrenOf(root, WRAPPER);
  // A payload that is no plain object travels in a wrapper, and one that is a single value counts as any field.
  const found = [root, wrapped].map((start) => path.split(".").reduce(childrenOf, start));
  const shapes = (found.find((some) => some.length > 0) ?? wrapped)
    .flatMap((shape) => (shape.items ? alternatives(flatten(shape.items)) : [shape]))
    .filter(({ type }) => type !== "null");
  const isEnum = shapes.length > 0 && shapes.every((shape) => shape.enum);
  return isEnum ? new Set(shapes.flatMap((shape) => shape.enum ?? []).map((value) => canonical(value))) : undefined;
}

/** @param by The field that a match without `fields` is about. */
function unknownLabelFinder(schema: Node, by: string): (match: Match) => string | undefined {
  const known = new Map<string, Set<string> | undefined>();

  function findIn(path: string, expected: unknown[], given: unknown[]): string | undefined {
    if (!known.has(path)) known.set(path, valuesOf(schema, path));
    const isUnknown = (label: unknown): boolean => known.get(path)?.has(canonical(label)) === false;
    // If the answer itself is not in the enum, the schema transforms it, and the labels follow the transform.
    if (given.some((value) => value !== undefined && value !== null && value !== "(empty)" && isUnknown(value)))
      return undefined;
    const isWord = (label: unknown): label is string =>
      typeof label === "string" && !/^(\(empty\)|null|\s*)$/.test(label);
    return expected.filter(isWord).find((label) => !isFlag(label) && isUnknown(label));
  }

  return ({ isRight, fields, expected, given }) => {
    if (isRight) return undefined;
    if (!fields) return findIn(by, expected, given);
    const wrong = fields.filter((field) => !field.isRight);
    return wrong.map((field) => findIn(field.path, [field.expected].flat(), [field.given].flat())).find(Boolean);
  };
}
