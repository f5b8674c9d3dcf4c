import { invokeCallback } from "../base/callback.js";
import { deepCopy, isObject, isTooDeep, MAX_DEPTH, valueAt } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { issues as phrases, slips } from "../base/wording.js";
import { explain } from "./explain.js";
import type { Flatten } from "./flatten.js";
import { findInheriting, namesInherited, withoutPrototypes } from "./inherited.js";
import { inspect, type Problem } from "./inspect.js";
import { findRounded } from "./numbers.js";
import { repairSlips } from "./repair.js";
import { validate } from "./source.js";
import type { Issue, Repair, Schema, Validation, ValidationError } from "./standard.js";
import { type Wire, WRAPPER } from "./wire.js";
import { withClosedUnions } from "./zod-unions.js";

export interface Checker {
  /** Checks what the model sent. It rejects with a `CallbackError` if a refinement or a transform throws. */
  check(input: unknown, repair: boolean): Promise<Checked>;
  /** Checks a stored `payloadInput`. It was accepted once, so a number that may have been rounded passes. */
  parseStored(value: unknown): Promise<Checked>;
}

export type Checked = Accepted | { issues: Issue[] };

export interface Accepted {
  issues?: undefined;
  /** The schema's output. */
  value: unknown;
  /** The JSON that produced it, repaired and unwrapped. */
  input: unknown;
  repairs: Repair[];
}

/** Builds the checker for a schema. A value passes if the schema's library accepts it and drops none of its data. */
export function checker(schema: Schema, wire: Wire, flatten: Flatten): Checker {
  const { isWrapped, aliases, wrap, unwrap } = wire;
  const root = flatten(wire.schema);
  const closed = withClosedUnions(schema);
  // `jsonSchema()` is exempt. It reads only own keys, and Ajv needs the prototype to compare objects.
  const mayInherit = schema["~standard"].vendor !== "finial" && namesInherited(wire.schema);
  return { check, parseStored };

  async function check(input: unknown, repair: boolean): Promise<Checked> {
    if (isTooDeep(input)) return tooDeep();
    const asSent = await evaluate(input, findProblems(input), []);
    const repaired = asSent.issues && repair && repairSlips(input, findProblems);
    if (!repaired) return asSent;
    const asRepaired = await evaluate(repaired.input, repaired.problems, repaired.repairs);
    return asRepaired.issues ? asSent : asRepaired;
  }

  async function parseStored(value: unknown): Promise<Checked> {
    const input = wrap(value);
    return isTooDeep(input) ? tooDeep() : evaluate(input, findShapeProblems(input), []);
  }

  function findProblems(input: unknown): Problem[] {
    const problems = findShapeProblems(input);
    for (const path of findRounded(input))
      problems.push({ kind: "rounded", isFatal: true, path, got: valueAt(input, path), shape: root });
    // Rejects a renamed field that is sent under its original name. An open object would accept it as an extra key.
    for (const [name, alias] of aliases) {
      const [got, slip] = [valueAt(input, [name]), { note: phrases.aliased(alias) }];
      if (got !== undefined) problems.push({ kind: "malformed", isFatal: true, path: [name], got, shape: root, slip });
    }
    return problems;
  }

  function findShapeProblems(input: unknown): Problem[] {
    const problems = inspect(input, wire.schema, flatten);
    if (!isWrapped || unwrap(input) !== undefined || problems[0]?.slip) return problems;
    const isEmpty = isObject(input) && Object.keys(input).length === 0;
    const slip = { note: slips.unwrapped(WRAPPER), fix: { slip: "wrapper", value: wrap(input) } } as const;
    if (isEmpty) return problems.map((found) => ({ ...found, isFatal: true }));
    return [{ kind: "malformed", isFatal: true, path: [], got: input, shape: root, slip }];
  }

  /** Validates a copy, so that neither a transform nor a tool can change the history. */
  function validateCopy(input: unknown, run: (value: unknown) => Promise<Validation>): Promise<Validation> {
    const copy = deepCopy(input);
    const value = unwrap(copy);
    const inheriting = mayInherit ? findInheriting(copy, [root], flatten) : [];
    if (inheriting.length === 0) return run(value);
    const objects = inheriting.map((object) => (object === copy ? Object(value) : object));
    return withoutPrototypes(objects, () => run(value));
  }

  async function evaluate(input: unknown, problems: Problem[], repairs: Repair[]): Promise<Checked> {
    const shadowed = problems.filter(({ kind }) => kind === "shadowed");
    const plain = problems.filter(({ kind }) => kind !== "shadowed");
    const variant = shadowed.length > 0 ? closed : undefined;
    const run = variant?.validate ?? ((value: unknown) => validate(schema, value));
    const result = await invokeCallback("A schema", () => validateCopy(input, run));
    if (!result.errors) {
      const lost = variant?.isExact ? [] : shadowed.filter((found) => isLost(found, input, wrap(result.value)));
      if (lost.length === 0 && !plain.some(({ isFatal }) => isFatal))
        return { value: result.value, input: unwrap(input), repairs };
      return { issues: explain(input, [...plain, ...lost], [], root, flatten) };
    }
    const errors = result.errors.map((error) => toWireError(error, wire));
    return { issues: explain(input, plain, errors, root, flatten) };
  }
}

function tooDeep(): Checked {
  return { issues: [{ path: "", message: phrases.tooDeep(MAX_DEPTH) }] };
}

/** Whether the library stripped a shadowed key. If the output has new keys, a transform may have renamed it instead. */
function isLost({ path, shape, isLikely }: Problem, input: unknown, output: unknown): boolean {
  const [before, after] = [input, output].map((value) => valueAt(value, path.slice(0, -1)));
  if (path.length === 0 || Object.hasOwn(Object(after), path.at(-1) ?? "")) return false;
  const isKnown = (key: string): boolean => [before, shape.properties].some((keys) => Object.hasOwn(Object(keys), key));
  return isLikely || (isObject(after) && Object.keys(after).every(isKnown));
}

/** A library's error, in the names that the model sees. */
function toWireError({ path, message, within, isBuiltIn }: ValidationError, wire: Wire): ValidationError {
  // Ajv reports a missing dependency at the root, and names the fields only in its message.
  const aliases = isBuiltIn && path.length === 0 ? [...wire.aliases] : [];
  return {
    path: wire.wrapPath(path),
    message: aliases.reduce((text, [name, alias]) => (isBlank(name) ? text : text.replaceAll(name, alias)), message),
    within: within?.map((error) => toWireError(error, wire)),
    isBuiltIn,
  };
}
