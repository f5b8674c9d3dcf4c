import { isObject, jsonClone, type Path, valueAt } from "../base/json.js";
import { normalize } from "./dialect.js";
import { DEFINITIONS, type Node, redirect, resolvePointer, schemasIn } from "./node.js";
import { type Aliases, renameFields, renameKeys } from "./rename.js";

/** The API needs an object at the root, so any other schema is wrapped in an object under this key. */
export const WRAPPER = "result";

/** The schema that the model is shown, and the mapping between the user's values and the objects that it describes. */
export interface Wire {
  schema: Node;
  isWrapped: boolean;
  aliases: Aliases;
  /** Converts the user's value to the object that the model sends, by adding any wrapper and aliases. */
  wrap(value: unknown): unknown;
  unwrap(input: unknown): unknown;
  wrapPath(path: Path): Path;
  unwrapPath(path: Path): Path;
}

/**
 * Converts a JSON Schema to draft 2020-12, with the root that the API requires: an object whose keys are legal names.
 */
export function toWire(source: unknown): Wire {
  const normal = normalize(source);
  for (const node of schemasIn(normal)) tidy(node);
  // A copy, so that the root shares no part with the definition that it came from.
  const root = jsonClone(inlineRoot(normal)) as Node;
  const combined = root.anyOf ?? root.oneOf ?? root.allOf ?? root.$ref ?? root.enum;
  const isPlainObject = !combined && (root.type === "object" || (!root.type && root.properties));
  return isPlainObject ? renamed({ type: "object", ...root }) : wrapped(root);
}

function renamed(schema: Node): Wire {
  const aliases = renameFields(schema);
  // A name and its alias trade places, so that no two keys of a value can become one.
  const swaps = new Map([...aliases, ...[...aliases].map(([name, alias]) => [alias, name] as const)]);
  const swap = (name: string): string => swaps.get(name) ?? name;
  const convert = (value: unknown): unknown => (swaps.size > 0 ? renameKeys(value, swap) : value);
  const convertPath = (path: Path): Path => path.map((key, at) => (at === 0 ? swap(String(key)) : key));
  return {
    schema,
    isWrapped: false,
    aliases,
    wrap: convert,
    unwrap: convert,
    wrapPath: convertPath,
    unwrapPath: convertPath,
  };
}

function wrapped(root: Node): Wire {
  return {
    schema: wrapSchema(root),
    isWrapped: true,
    aliases: new Map(),
    wrap: (value) => ({ [WRAPPER]: value }),
    unwrap: (input) => valueAt(input, [WRAPPER]),
    wrapPath: (path) => [WRAPPER, ...path],
    unwrapPath: (path) => path.slice(1),
  };
}

function tidy(node: Node): void {
  delete node.nullable;
  // Zod bounds every integer by the safe range, which costs tokens and tells the model nothing.
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
}

/** Replaces a root that is only a `$ref` by its target, so that a named object needs no wrapper. */
function inlineRoot(root: Node): Node {
  const { $ref, ...rest } = root;
  const isAlias = Object.keys(rest).every((key) => [...DEFINITIONS, "title", "description"].includes(key));
  if (!$ref || !isAlias) return root;
  const target = resolvePointer(root, $ref);
  if (!isObject(target) || target.type !== "object") return root;
  const { $defs, definitions, ...notes } = rest;
  return JSON.stringify(target).includes('"$ref"') ? { ...target, ...rest } : { ...target, ...notes };
}

function wrapSchema(root: Node): Node {
  redirect(root, (keys) => (DEFINITIONS.includes(keys[0] ?? "") ? keys : ["properties", WRAPPER, ...keys]));
  const { $defs, definitions, ...value } = root;
  return {
    type: "object",
    properties: { [WRAPPER]: value },
    required: [WRAPPER],
    ...($defs ? { $defs } : {}),
    ...(definitions ? { definitions } : {}),
  };
}
