import { Ajv, type ErrorObject, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { isObject, type JsonObject, jsonClone, valueAt } from "../base/json.js";
import { assert, Misuse } from "../base/misuse.js";
import { messageOf } from "../base/text.js";
import { flattener } from "./flatten.js";
import { pointerKeys, rewrite, toRegExp } from "./node.js";
import type { Schema, ValidationError } from "./standard.js";
import { toWire } from "./wire.js";

/**
 * Makes a plain JSON Schema, draft-07 or 2020-12, usable wherever a Zod schema is. Formats are checked; defaults are
 * not filled in. An object that lists `properties` is closed unless it sets `additionalProperties`.
 *
 * @typeParam T The type of a valid value, on your word.
 * @example
 * const finish = jsonSchema<{ city: string }>({ type: "object", properties: { city: { type: "string" } } });
 */
export function jsonSchema<T = unknown>(schema: object | boolean): Schema<T> {
  assert(isObject(schema) || typeof schema === "boolean", "jsonSchema() takes a JSON Schema: an object or a boolean.");
  const source = jsonClone(schema) as JsonObject;
  const isValid = compile(source);
  return {
    "~standard": {
      version: 1,
      vendor: "finial",
      validate: (value) => (isValid(value) ? { value: value as T } : { issues: toErrors(isValid.errors ?? [], value) }),
      jsonSchema: { input: () => source },
    },
  };
}

const regExp = Object.assign((pattern: string) => toRegExp(pattern), { code: "toRegExp" });

function compile(source: JsonObject): ValidateFunction {
  try {
    // References are checked first, because a circular one overflows Ajv's stack.
    flattener(toWire(source).schema);
    let isDraft7 = /draft-0[67]/.test(String(source.$schema));
    const body = rewrite(source, ({ $schema, $async, ...node }) => {
      isDraft7 ||= Array.isArray(node.items);
      return node;
    });
    const options = {
      allErrors: true,
      strict: false,
      logger: false,
      ownProperties: true,
      multipleOfPrecision: 9,
      code: { regExp },
    } as const;
    const ajv = isDraft7 ? new Ajv(options) : new Ajv2020(options);
    return formats.default(ajv).compile(body as JsonObject);
  } catch (cause) {
    throw new Misuse(`jsonSchema(): ${messageOf(cause)}`, { cause });
  }
}

/** Keywords that fail merely because the value was intended for another member of the union. */
const DISCRIMINATING_KEYWORDS = ["type", "const", "enum", "required", "additionalProperties"];

/** Ajv lists the errors of all a union's members, then the union's own; they are folded into it here. */
function toErrors(errors: ErrorObject[], value: unknown): ValidationError[] {
  const folded: { error: ErrorObject; converted: ValidationError }[] = [];
  for (const error of errors) {
    const converted: ValidationError = {
      path: pathOf(error.instancePath, value),
      message: error.message ?? "",
      isBuiltIn: true,
    };
    if (error.keyword === "anyOf" || error.keyword === "oneOf") {
      const isInside = (pointer: string): boolean => `${pointer}/`.startsWith(`${error.instancePath}/`);
      const members = folded.splice(folded.findLastIndex((entry) => !isInside(entry.error.instancePath)) + 1);
      converted.within = members
        .filter((entry) => !DISCRIMINATING_KEYWORDS.includes(entry.error.keyword))
        .map((entry) => entry.converted);
    }
    folded.push({ error, converted });
  }
  return folded.map(({ converted }) => converted);
}

function pathOf(pointer: string, value: unknown): PropertyKey[] {
  const path: PropertyKey[] = [];
  for (const key of pointerKeys(pointer)) path.push(Array.isArray(valueAt(value, path)) ? Number(key) : key);
  return path;
}
