import { deepEqual, isObject, type JsonObject, mapChildren, valueAt } from "../base/json.js";
import { Misuse } from "../base/misuse.js";
import { tryOrUndefined } from "../base/try.js";

/** A JSON Schema, with the keywords that finial reads. */
export interface Node extends JsonObject {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  description?: string;
  format?: string;
  pattern?: string;
  properties?: Record<string, Subschema>;
  patternProperties?: Record<string, Subschema>;
  additionalProperties?: Subschema;
  propertyNames?: Subschema;
  required?: string[];
  prefixItems?: Subschema[];
  items?: Subschema;
  anyOf?: Subschema[];
  oneOf?: Subschema[];
  allOf?: Subschema[];
}
export type Subschema = Node | boolean;

/** Marks a `z.coerce` schema, which converts whatever it is given. The keyword is ours, and is never sent. */
export const COERCES = "x-finial-coerces";

export const DEFINITIONS = ["$defs", "definitions"];

const SCHEMA_KEYWORDS = new Set(
  "items additionalItems contains additionalProperties propertyNames unevaluatedItems unevaluatedProperties not if then else".split(
    " ",
  ),
);
const COLLECTION_KEYWORDS = new Set([
  ...DEFINITIONS,
  ..."properties patternProperties dependentSchemas dependencies prefixItems items anyOf oneOf allOf".split(" "),
]);

/** Rebuilds a schema from the leaves up. It visits schemas only, never data such as a `default`. */
export function rewrite(schema: unknown, change: (node: Node) => Node): unknown {
  if (!isObject(schema)) return schema;
  const rebuilt = mapChildren(schema, (child, keyword) => {
    if (SCHEMA_KEYWORDS.has(keyword) && !Array.isArray(child)) return rewrite(child, change);
    if (!COLLECTION_KEYWORDS.has(keyword) || typeof child !== "object" || child === null) return child;
    return mapChildren(child, (member) => rewrite(member, change));
  });
  return change(rebuilt as Node);
}

/** The schemas directly inside one, each with the keys that lead to it. */
export function childrenOf(node: Node): [keys: string[], child: Node][] {
  return Object.entries(node).flatMap(([keyword, value]): [string[], Node][] => {
    if (SCHEMA_KEYWORDS.has(keyword) && isObject(value)) return [[[keyword], value]];
    if (!COLLECTION_KEYWORDS.has(keyword) || typeof value !== "object" || value === null) return [];
    return Object.entries(value).flatMap(([key, member]) => (isObject(member) ? [[[keyword, key], member]] : []));
  });
}

/** Every schema in a document, also those that only a `$ref` leads to. */
export function schemasIn(root: Node): Set<Node> {
  const nodes = new Set([root]);
  for (const node of nodes) {
    for (const [, child] of childrenOf(node)) nodes.add(child);
    const target = typeof node.$ref === "string" && resolvePointer(root, node.$ref);
    if (isObject(target)) nodes.add(target);
  }
  return nodes;
}

/** Changes, in place, where each `$ref` points. A `$ref` whose target is unchanged keeps its exact text. */
export function redirect(root: Node, move: (keys: string[]) => string[]): void {
  for (const node of schemasIn(root)) {
    if (typeof node.$ref !== "string") continue;
    const keys = refKeys(node.$ref);
    const moved = move(keys);
    if (!deepEqual(moved, keys)) node.$ref = toRef(moved);
  }
}

export function resolvePointer(root: Node, ref: string): Subschema {
  const target = valueAt(root, refKeys(ref));
  if (isObject(target) || typeof target === "boolean") return target;
  throw new Misuse(`$ref "${ref}" points to nothing. Define it, or correct the pointer.`);
}

export function toRef(keys: string[]): string {
  const escaped = keys.map((key) => key.replaceAll("~", "~0").replaceAll("/", "~1").replaceAll("%", "%25"));
  return ["#", ...escaped].join("/");
}

export function refKeys(ref: string): string[] {
  return pointerKeys(decodeURIComponent(ref));
}

function pointerKeys(pointer: string): string[] {
  const escaped = pointer.split("/").slice(1);
  return escaped.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function withNote(node: Node, note: string): Node {
  return { ...node, description: [node.description, `(${note})`].filter(Boolean).join(" ") };
}

export function typesOf(node: Node): string[] {
  return typeof node.type === "string" ? [node.type] : (node.type ?? []);
}

export function admitsNull(node: Node): boolean {
  return node.enum?.includes(null) ?? typesOf(node).includes("null");
}

export function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

export function admitsNothing(node: Node): boolean {
  if (node.enum?.length === 0 || node.anyOf?.length === 0) return true;
  return node.not === true || (isObject(node.not) && Object.keys(node.not).length === 0);
}

export function admitsTypeOf(node: Node, value: unknown): boolean {
  if (admitsNothing(node)) return false;
  if (node.type === typeOf(value)) return true;
  if (node.type === undefined) return node.enum?.some((member) => typeOf(member) === typeOf(value)) ?? true;
  return typesOf(node).some((type) => (type === "integer" ? Number.isInteger(value) : type === typeOf(value)));
}

/** The schema of an object's field, or `undefined` if the object is closed and does not declare it. */
export function fieldOf(node: Node, key: string): Subschema | undefined {
  if (node.properties && Object.hasOwn(node.properties, key)) return node.properties[key];
  // Validators skip this key to protect the prototype, so its value would vanish.
  if (key === "__proto__" && (node.properties || node.additionalProperties)) return undefined;
  for (const [pattern, field] of Object.entries(node.patternProperties ?? {})) {
    if (toRegExp(pattern).test(key)) return field;
  }
  const rest = node.additionalProperties ?? (node.unevaluatedProperties as Subschema | undefined);
  if (rest !== undefined) return rest || undefined;
  return !node.properties || node.required?.includes(key) ? true : undefined;
}

export function itemOf(node: Node, index: number): Subschema {
  return node.prefixItems?.[index] ?? node.items ?? true;
}

export function toRegExp(pattern: string): RegExp {
  // Many patterns in use, such as those that escape a dash, are not legal in Unicode mode.
  return tryOrUndefined(() => new RegExp(pattern, "u")) ?? new RegExp(pattern);
}

/** A JSON Pointer into a value as a path, in which a list's index is a number. */
export function pathOf(pointer: string, value: unknown): PropertyKey[] {
  const path: PropertyKey[] = [];
  for (const key of pointerKeys(pointer)) path.push(Array.isArray(valueAt(value, path)) ? Number(key) : key);
  return path;
}
