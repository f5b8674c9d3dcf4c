import { isObject, isTooDeep, jsonClone, valueAt } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { type Node, redirect, schemasIn } from "./node.js";
import { localizeReferences } from "./references.js";

const MAX_SCHEMA_DEPTH = 256;
const BOUNDS = { minimum: "exclusiveMinimum", maximum: "exclusiveMaximum" };

/** Copies a JSON Schema of draft 04 or later as draft 2020-12, with every reference as a pointer from the root. */
export function normalize(source: unknown): Node {
  if (!isObject(source)) return source === false ? { not: {} } : {};
  const root = jsonClone(source) as Node;
  assert(!isTooDeep(root, MAX_SCHEMA_DEPTH), `it is nested more than ${MAX_SCHEMA_DEPTH} levels deep. Flatten it.`);
  localizeReferences(root);
  const nodes = schemasIn(root);
  redirect(root, (keys) => keys.map((key, at) => (isOldTuple(valueAt(root, keys.slice(0, at))) ? tupleKey(key) : key)));
  for (const node of nodes) upgrade(node);
  return root;
}

function isOldTuple(node: unknown): boolean {
  return isObject(node) && Array.isArray(node.items);
}

function tupleKey(keyword: string): string {
  if (keyword === "items") return "prefixItems";
  return keyword === "additionalItems" ? "items" : keyword;
}

function upgrade(node: Node): void {
  delete node.$schema;
  // OpenAPI 3.0 writes `nullable` where JSON Schema has the type "null".
  if (node.nullable === true && typeof node.type === "string") node.type = [node.type, "null"];
  for (const keyword of isOldTuple(node) ? ["items", "additionalItems"] : []) {
    if (keyword in node) node[tupleKey(keyword)] = node[keyword];
    delete node[keyword];
  }
  // In draft-04, `exclusiveMinimum` is a flag on `minimum`.
  for (const [bound, exclusive] of Object.entries(BOUNDS)) {
    if (node[exclusive] === true && bound in node) {
      node[exclusive] = node[bound];
      delete node[bound];
    } else if (typeof node[exclusive] === "boolean") delete node[exclusive];
  }
}
