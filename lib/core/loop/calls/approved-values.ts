// An approval is for the values that the reviewer saw. A default or a transform may give others by the time that the
// tool runs, after a deploy or because it reads the clock. These functions put the reviewer's values back.

import { deepCopy, deepEqual, isObject, mapChildren, valueAt, withoutUndefined } from "../../base/json.js";
import { isLiteral, isMapOrSet } from "../../base/shared.js";
import { tryOrUndefined } from "../../base/try.js";
import type { CallState } from "../../record/call-state.js";
import { toStoredResult } from "../../record/tool-result.js";
import type { Contract } from "../../schema/contract.js";

/** A value for a tool. It is wrapped, because a transform may give `undefined`. */
interface Approved {
  readonly value: unknown;
}

const DATE_OR_BIGINT = /"(\d{4}-\d\d-\d\dT[\d:.]{12}Z|-?\d+)"/;

class ShapeChanged extends Error {}

/**
 * What the tool of a call must get. Undefined if that would hold values that no person has seen.
 *
 * @param current What the schema makes of the call's input now.
 */
export async function approvedValues(
  contract: Contract,
  { question, decision }: CallState,
  current: unknown,
): Promise<Approved | undefined> {
  const firstAttempt = decision?.kind === "approve" ? decision.parsedInput : undefined;
  if (firstAttempt !== undefined) return restoreShown(current, firstAttempt);
  if (question?.parsedInput === undefined) return { value: current };
  const { input, parsedInput: shown, approvedBefore } = question;
  if (decision?.kind !== "approve" || decision.edit === undefined) {
    // During a deploy, the old and the new schema could keep asking the reviewer in turn, each about its own fields. So a
    // schema whose values the reviewer has approved once does not ask again. Its tool also gets the other schema's fields.
    const wasApproved = approvedBefore !== undefined && restoreShown(current, approvedBefore);
    return restoreShown(wasApproved ? withFieldsOf(shown, current) : current, shown);
  }

  // A reviewer who has typed every value has seen them all.
  if (deepEqual(toParsedInput(current), decision.edit)) return { value: current };
  return valuesOfEdit(contract, input, shown, decision.edit);
}

/**
 * What a transform derives from an edit cannot have been shown. It is trusted if the schema still gives the shown values
 * for the original input. A field that the edit leaves to its default must get the value that was shown.
 */
async function valuesOfEdit(
  contract: Contract,
  input: unknown,
  shown: unknown,
  edit: unknown,
): Promise<Approved | undefined> {
  const fields = Object.entries(valueAt(contract.wire, ["properties"]) ?? {});
  const defaulted = fields.flatMap(([key, field]) => (isObject(field) && "default" in field ? key : []));
  const shownDefaults = defaulted
    .filter((key) => valueAt(input, [key]) === undefined)
    .map((key) => [key, valueAt(shown, [key])]);
  // The shown values stand in for the defaults only if those have changed, as a random one always has.
  for (const defaults of [{}, withoutUndefined(Object.fromEntries(shownDefaults))]) {
    const parse = (given: unknown) => parseInput(contract, isObject(given) ? { ...defaults, ...given } : given);
    const original = await parse(input);
    if (!original || !deepEqual(toParsedInput(original.value), shown)) continue;
    const edited = await parse(edit);
    const isSeen = (key: string): boolean =>
      valueAt(edit, [key]) !== undefined ||
      deepEqual(valueAt(toParsedInput(edited?.value), [key]), valueAt(shown, [key]));
    return defaulted.every(isSeen) ? edited : undefined;
  }
  return undefined;
}

function withFieldsOf(shown: unknown, current: unknown): unknown {
  if (Array.isArray(current)) return current.map((item, at) => withFieldsOf(valueAt(shown, [at]), item));
  if (!isObject(shown) || !isObject(current) || !isLiteral(current))
    return current === undefined ? deepCopy(shown) : current;
  return { ...current, ...Object(mapChildren(shown, (field, key) => withFieldsOf(field, current[key]))) };
}

/** A schema's output as a reviewer is shown it. Undefined if JSON cannot hold it. */
export function toParsedInput(value: unknown): unknown {
  const whole = tryOrUndefined(() => toStoredResult(value));
  // A transform may load an object that refers back to itself. Its other fields can still be shown and compared.
  return whole ?? tryOrUndefined(() => toStoredResult(withoutRepeats(value, new Set())));
}

function withoutRepeats(value: unknown, seen: Set<unknown>): unknown {
  if (typeof value !== "object" || value === null || "toJSON" in value) return value;
  if (seen.has(value)) return "[repeated]";
  seen.add(value);
  return mapChildren(isMapOrSet(value) ? [...value] : value, (child) => withoutRepeats(child, seen));
}

async function parseInput(contract: Contract, input: unknown): Promise<Approved | undefined> {
  const checked = await contract.check(contract.wrap(input), false);
  return checked.issues ? undefined : { value: checked.value };
}

/**
 * The values that were shown, in the types of the schema's present output, so that a date is a `Date` again.
 * Undefined if the two differ in shape, or differ inside something that cannot be rebuilt from JSON.
 */
function restoreShown(current: unknown, shown: unknown): Approved | undefined {
  try {
    return { value: restore(current, shown) };
  } catch (thrown) {
    if (thrown instanceof ShapeChanged) return undefined;
    throw thrown;
  }
}

function restore(current: unknown, shown: unknown): unknown {
  if (deepEqual(toParsedInput(current), shown)) return current;
  if (shown === null || (typeof shown !== "object" && typeof shown === typeof current)) return shown;

  if (typeof shown === "string") {
    if (current instanceof Date && new Date(shown).toJSON() === shown) return new Date(shown);
    if (typeof current === "bigint" && /^-?\d+$/.test(shown)) return BigInt(shown);
  } else if (Array.isArray(shown)) {
    if (Array.isArray(current)) return restoreItems(current, shown);
    if (current instanceof Set) return new Set(restoreItems([...current], shown));
    if (current instanceof Map) return new Map(restoreItems([...current], shown) as [unknown, unknown][]);
  } else if (isObject(shown) && isObject(current) && isLiteral(current)) {
    const keys = Object.keys(toParsedInput(current) ?? {});
    if (deepEqual(keys.toSorted(), Object.keys(shown).sort()))
      return { ...current, ...Object.fromEntries(keys.map((key) => [key, restore(current[key], shown[key])])) };
  }
  throw new ShapeChanged();
}

/** A list may have another length now. Its last item then stands for the type of those that it lacks. */
function restoreItems(current: unknown[], shown: unknown[]): unknown[] {
  if (current.length > 0)
    return shown.map((item, at) => restore(deepCopy(current[Math.min(at, current.length - 1)]), item));
  // With no item to go by, such a text may or may not have been a `Date` or a bigint.
  if (DATE_OR_BIGINT.test(JSON.stringify(shown))) throw new ShapeChanged();
  return deepCopy(shown);
}
