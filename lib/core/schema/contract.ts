import { assert, withErrorPrefix } from "../base/misuse.js";
import { type Checker, checker } from "./check.js";
import { type Flatten, flattener } from "./flatten.js";
import { COERCES, type Node, rewrite } from "./node.js";
import { assertSatisfiable } from "./satisfiable.js";
import { isSchema, toJson } from "./source.js";
import type { Schema } from "./standard.js";
import { type StrictRules, type StrictSchema, toStrict } from "./strict.js";
import { toWire, type Wire } from "./wire.js";

export type { Accepted, Checked } from "./check.js";

/**
 * A user's schema, prepared once. It holds the JSON Schema that the model sees (`wire`), and checks the model's input.
 */
export interface Contract extends Checker, Pick<Wire, "wrap" | "unwrap" | "wrapPath"> {
  readonly wire: Node;
  /** Gives the shape of `wire`, or of any part of it. */
  readonly flatten: Flatten;
  /** Converts `wire` to the subset that an API's strict mode accepts. Throws if that subset cannot express it. */
  strict(rules: StrictRules): StrictSchema;
}

/** `owner` names the option in error messages. */
export function toContract(schema: unknown, owner: string): Contract {
  assert(
    isSchema(schema),
    `${owner} must be a Zod schema or another Standard Schema. For plain JSON Schema, use jsonSchema() from "finial/json-schema".`,
  );
  return withErrorPrefix(`${owner}:`, () => build(schema, owner));
}

function build(schema: Schema, owner: string): Contract {
  const wire = toWire(toJson(schema));
  const flatten = flattener(wire.schema);
  assertSatisfiable(flatten(wire.schema), flatten, wire.unwrapPath);
  return {
    ...checker(schema, wire, flatten),
    wire: rewrite(wire.schema, ({ [COERCES]: _, ...node }) => node) as Node,
    flatten,
    strict: (rules) => withErrorPrefix(`${owner}:`, () => toStrict(wire.schema, flatten, rules)),
    wrap: wire.wrap,
    unwrap: wire.unwrap,
    wrapPath: wire.wrapPath,
  };
}
