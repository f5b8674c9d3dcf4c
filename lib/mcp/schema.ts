// An MCP tool's JSON Schema as a Standard Schema. Its validator generates no code, so it runs on edge runtimes.

import { type OutputUnit, Validator } from "@cfworker/json-schema";
import { isObject, type JsonObject, jsonClone } from "../core/base/json.js";
import { normalize } from "../core/schema/dialect.js";
import { pathOf, schemasIn } from "../core/schema/node.js";
import type { Schema } from "../core/schema/standard.js";
import { toUnicodePattern } from "./patterns.js";

export function toSchema(inputSchema: object): Schema<JsonObject> {
  const source = jsonClone(inputSchema) as JsonObject;
  // Version 1 of the SDK describes a union as an object with empty `properties`, which finial would read as "no
  // fields".
  const isUndescribed = isObject(source.properties) && Object.keys(source.properties).length === 0;
  if (isUndescribed) source.additionalProperties ??= true;
  const validator = new Validator(toValidatorSchema(source), "2020-12", false);
  return {
    "~standard": {
      version: 1,
      vendor: "finial-mcp",
      validate(value) {
        const { valid, errors } = validator.validate(value);
        if (valid) return { value: value as JsonObject };
        const issues = errors
          .filter((error) => !isParent(error, errors))
          .map(({ instanceLocation, error }) => ({
            path: pathOf(decodeURIComponent(instanceLocation), value),
            message: error,
            isBuiltIn: true,
          }));
        return { issues };
      },
      jsonSchema: { input: () => source },
    },
  };
}

/** Adapts a schema to the validator. Patterns that it cannot compile are dropped, since the server checks input too. */
function toValidatorSchema(source: JsonObject): object {
  const schema = normalize(source);
  for (const node of schemasIn(schema)) {
    if (node.pattern !== undefined) node.pattern = toUnicodePattern(node.pattern);
    if (!node.patternProperties) continue;
    const fields = Object.entries(node.patternProperties).map(([pattern, field]) => {
      const converted = toUnicodePattern(pattern);
      return converted === undefined ? ["", true] : [converted, field];
    });
    node.patternProperties = Object.fromEntries(fields);
  }
  return jsonClone(schema) as object;
}

/** Whether an error only wraps a more specific one. The validator reports every enclosing keyword as well. */
function isParent({ keywordLocation }: OutputUnit, errors: OutputUnit[]): boolean {
  return errors.some((other) => other.keywordLocation.startsWith(`${keywordLocation}/`));
}
