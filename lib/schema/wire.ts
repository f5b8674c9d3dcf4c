import { isObject, isTooDeep } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { DEFINITIONS, type Node, resolvePointer, rewrite } from "./node.js";

/** The key under which a root that is no plain object travels. */
export const WRAPPER = "result";

const MAX_SCHEMA_DEPTH = 256;

/** Makes a JSON Schema of any draft into a 2020-12 one with the object root that the API demands. */
export function toWire(source: unknown): { schema: Node; wrapped: boolean } {
  assert(!isTooDeep(source, MAX_SCHEMA_DEPTH), `it is nested more than ${MAX_SCHEMA_DEPTH} levels deep. Flatten it.`);
  assert(source !== false, "it admits no value at all.");
  const id = isObject(source) && typeof source.$id === "string" ? source.$id.replace(/#$/, "") : undefined;
  const root = inlineRoot(rewrite(isObject(source) ? source : {}, (node) => modernise(node, id)) as Node);
  const combined = root.anyOf ?? root.oneOf ?? root.allOf ?? root.$ref ?? root.enum;
  const isPlainObject = !combined && (root.type === "object" || (!root.type && root.properties));
  return isPlainObject
    ? { schema: { type: "object", ...root }, wrapped: false }
    : { schema: wrap(root), wrapped: true };
}

function modernise({ $schema, $id, ...node }: Node, rootId: string | undefined): Node {
  if (rootId && node.$ref?.split("#")[0] === rootId) node.$ref = node.$ref.slice(rootId.length) || "#";
  if (Array.isArray(node.items)) {
    const { items, additionalItems, ...rest } = node;
    node = {
      ...rest,
      prefixItems: items,
      ...(additionalItems === undefined ? {} : { items: additionalItems as Node }),
    };
  }
  if (node.nullable === true && typeof node.type === "string") node.type = [node.type, "null"];
  delete node.nullable;
  // Zod bounds every integer by the safe range, which costs tokens and tells the model nothing.
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  return node;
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
  const isShared = (ref: string): boolean => DEFINITIONS.some((key) => ref.startsWith(`#/${key}/`));
  const { $defs, definitions, ...value } = rewrite(root, (node) =>
    node.$ref && /^#(\/|$)/.test(node.$ref) && !isShared(node.$ref)
      ? { ...node, $ref: `#/properties/${WRAPPER}${node.$ref.slice(1)}` }
      : node,
  ) as Node;
  return {
    type: "object",
    properties: { [WRAPPER]: value },
    required: [WRAPPER],
    ...($defs ? { $defs } : {}),
    ...(definitions ? { definitions } : {}),
  };
}
