import { isObject, jsonClone } from "../base/json.js";
import { normalize } from "./dialect.js";
import { DEFINITIONS, type Node, redirect, resolvePointer, schemasIn } from "./node.js";

/** The key under which a root that is no plain object travels. */
export const WRAPPER = "result";

/** Makes a JSON Schema of any draft into a 2020-12 one with the object root that the API demands. */
export function toWire(source: unknown): { schema: Node; wrapped: boolean } {
  const normal = normalize(source);
  for (const node of schemasIn(normal)) tidy(node);
  // A copy, so that the root shares no part with the definition that it came from.
  const root = jsonClone(inlineRoot(normal)) as Node;
  const combined = root.anyOf ?? root.oneOf ?? root.allOf ?? root.$ref ?? root.enum;
  const isPlainObject = !combined && (root.type === "object" || (!root.type && root.properties));
  return isPlainObject
    ? { schema: { type: "object", ...root }, wrapped: false }
    : { schema: wrap(root), wrapped: true };
}

function tidy(node: Node): void {
  if (node.nullable === true && typeof node.type === "string") node.type = [node.type, "null"];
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

function wrap(root: Node): Node {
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
