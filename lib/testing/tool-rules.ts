// What the API refuses in tools and output formats.

import { isObject, type JsonObject, valueAt } from "../core/base/json.js";
import type { Request } from "../core/model/client.js";
import { TOOL_NAME } from "../core/record/sendable.js";
import { childrenOf, type Node } from "../core/schema/node.js";
import { STRICT_FORMATS } from "../core/schema/strict.js";
import type { Faults } from "./history-rules.js";

const BEYOND_STRICT =
  "oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems uniqueItems prefixItems nullable".split(
    " ",
  );

export function* toolFaults({ tools = [], output_config }: Request): Faults {
  const names = tools.flatMap((tool) => ("name" in tool ? [tool.name] : []));
  if (new Set(names).size < names.length) yield "tools: tool names must be unique";
  const deferred = tools.filter((tool) => "defer_loading" in tool && tool.defer_loading);
  if (deferred.length > 0 && deferred.length === tools.length) yield "tools: at least one tool must not be deferred";
  if (deferred.some((tool) => tool.cache_control)) yield "tools: a deferred tool cannot have cache_control";

  const strict = new Map<string, unknown>();
  for (const [at, tool] of tools.entries()) {
    if (!("input_schema" in tool)) continue;
    const [schema, where]: [unknown, string] = [tool.input_schema, `tools.${at}.input_schema`];
    if (!TOOL_NAME.test(tool.name)) yield `tools.${at}.name: not a legal name`;
    if (!isObject(schema) || schema.type !== "object") yield `${where}.type: must be 'object'`;
    else if (schema.anyOf ?? schema.oneOf ?? schema.allOf) yield `${where}: no anyOf, oneOf or allOf at the top level`;
    if (Object.keys(valueAt(schema, ["properties"]) ?? {}).some((key) => !/^[\w.-]{1,64}$/.test(key)))
      yield `${where}.properties: property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`;
    if (tool.strict) strict.set(where, schema);
  }
  if (strict.size > 20) yield "tools: too many strict tools";
  if (output_config?.format) strict.set("output_config.format.schema", output_config.format.schema);

  for (const [where, schema] of strict) yield* subsetFaults(schema, where);
  const nodes = [...strict.values()].flatMap(nodesOf);
  const fields = nodes.flatMap(({ properties = {}, required = [] }) =>
    Object.entries(properties).map(([name, field]) => ({ field, isOptional: !required.includes(name) })),
  );
  const isUnion = (field: unknown): boolean => isObject(field) && ("anyOf" in field || Array.isArray(field.type));
  if (fields.filter(({ isOptional }) => isOptional).length > 24) yield "Schemas contain too many optional parameters";
  if (fields.filter(({ field }) => isUnion(field)).length > 16)
    yield "Schemas contain too many parameters with union types";
}

function* subsetFaults(schema: unknown, where: string): Faults {
  for (const node of nodesOf(schema)) {
    const keyword = BEYOND_STRICT.find((name) => name in node);
    if (keyword) yield `${where}: '${keyword}' is not supported`;
    if (Number(node.minItems) > 1) yield `${where}: 'minItems' may only be 0 or 1`;
    if (node.anyOf && node.type) yield `${where}: 'anyOf' is not supported beside 'type'`;
    if (node.format && !STRICT_FORMATS.includes(node.format))
      yield `${where}: format '${node.format}' is not supported`;
    if (/\(\?<?[=!]|\\[1-9b]/.test(node.pattern?.replaceAll("\\\\", "") ?? ""))
      yield `${where}: this pattern is not supported`;
    if (node.type === "object" && node.additionalProperties !== false)
      yield `${where}: 'additionalProperties' must be false`;
  }
  if (isRecursive(schema, schema, [])) yield `${where}: circular reference detected`;
}

function isRecursive(root: unknown, schema: unknown, refsAbove: string[]): boolean {
  const { $defs, definitions, ...own }: JsonObject = isObject(schema) ? schema : {};
  return nodesOf(own).some(({ $ref }) => {
    if ($ref === undefined) return false;
    return refsAbove.includes($ref) || isRecursive(root, valueAt(root, $ref.split("/").slice(1)), [...refsAbove, $ref]);
  });
}

export function nodesOf(schema: unknown): Node[] {
  return isObject(schema) ? [...childrenOf(schema).flatMap(([, child]) => nodesOf(child)), schema] : [];
}
