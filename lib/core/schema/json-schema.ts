import { Ajv2020, type ErrorObject, type KeywordDefinition, type ValidateFunction } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { isObject, type JsonObject, jsonClone, valueAt } from "../base/json.js";
import { assert, withErrorPrefix } from "../base/misuse.js";
import { issues } from "../base/wording.js";
import { normalize } from "./dialect.js";
import { flattener } from "./flatten.js";
import { type Node, pathOf, schemasIn, toRegExp } from "./node.js";
import { isMultipleOf } from "./numbers.js";
import type { Schema, ValidationError } from "./standard.js";

/**
 * Wraps a plain JSON Schema (draft 04 to 2020-12) so that it can be used wherever a Zod schema can. Formats are
 * checked, but defaults are not filled in. An object that lists `properties` rejects other keys, unless it sets
 * `additionalProperties`.
 *
 * @typeParam T The type of a valid value. It is not checked against the schema, and is `unknown` by default.
 * @example
 * const finish = jsonSchema<{ city: string }>({ type: "object", properties: { city: { type: "string" } } });
 */
export function jsonSchema<T = unknown>(schema: object | boolean): Schema<T> {
  assert(isObject(schema) || typeof schema === "boolean", "jsonSchema() takes a JSON Schema: an object or a boolean.");
  const source = jsonClone(schema) as JsonObject;
  const isValid = withErrorPrefix("jsonSchema():", () => compile(source));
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

const multipleOf: KeywordDefinition = {
  keyword: "multipleOf",
  type: "number",
  validate: (step: number, value: number) => isMultipleOf(value, step),
  errors: false,
  error: { message: ({ schema }) => issues.notMultiple(schema) },
};

function compile(source: JsonObject): ValidateFunction {
  // Ajv compiles the same normalised schema that the model sees, so both read drafts and references alike.
  const schema = normalize(source);
  // Refuses circular references, which would overflow Ajv's stack.
  flattener(schema);
  assertAjvIsRight([...schemasIn(schema)]);
  for (const node of schemasIn(schema)) adaptToAjv(node);
  const ajv = new Ajv2020({
    allErrors: true,
    strict: false,
    logger: false,
    ownProperties: true,
    code: { regExp },
  });
  ajv.removeKeyword("multipleOf").addKeyword(multipleOf);
  return formats.default(ajv).compile(schema);
}

/** Ajv loses track of what has been evaluated in these cases, and would then accept an invalid value. */
function assertAjvIsRight(nodes: readonly Node[]): void {
  const restricts = (keyword: string): boolean => nodes.some((node) => (node[keyword] ?? true) !== true);
  const members = nodes.flatMap(({ anyOf = [], oneOf = [] }) => [...anyOf, ...oneOf]);
  const hasOptionalItems =
    nodes.some((node) => "contains" in node) || members.some((member) => valueAt(member, ["items"]));
  assert(
    !(restricts("unevaluatedItems") && hasOptionalItems),
    "`unevaluatedItems` cannot be checked beside `contains`, or beside `items` in a union. Use `items` in its place.",
  );
  assert(
    !(restricts("unevaluatedProperties") && nodes.some((node) => "if" in node && "else" in node && !("then" in node))),
    "`unevaluatedProperties` cannot be checked beside an `if` that has `else` and no `then`. Write it as `anyOf`.",
  );
}

/** Rewrites the keywords that Ajv would reject, skip or interpret in its own way. */
function adaptToAjv(node: Node): void {
  delete node.$async;
  delete node.id;
  if (node.type === undefined) delete node.nullable;
  if (node.enum?.length === 0) {
    delete node.enum;
    node.not = {};
  }
  const proto = valueAt(node, ["properties", "__proto__"]) as Node | undefined;
  if (proto !== undefined) node.patternProperties = { ...node.patternProperties, "^__proto__$": proto };
}

/** Keywords that fail merely because the value was intended for another member of the union. */
const DISCRIMINATING_KEYWORDS = ["type", "const", "enum", "required", "additionalProperties"];

/**
 * Converts Ajv's errors. Ajv lists the errors of a union's members before the union's own, and this nests them in it.
 */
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
