import {
  deepCopy,
  formatPath,
  isObject,
  isTooDeep,
  type JsonObject,
  jsonClone,
  MAX_DEPTH,
  valueAt,
} from "../base/json.js";
import { assert, Misuse } from "../base/misuse.js";
import { messageOf } from "../base/text.js";
import { issues as phrases, slips } from "../base/wording.js";
import { explain } from "./explain.js";
import { flattener } from "./flatten.js";
import { type Finding, inspect, isPlainRecord } from "./inspect.js";
import { COERCES, type Node, rewrite } from "./node.js";
import { isSchema, toJson, validate } from "./source.js";
import type { Complaint, Issue, Repair, Schema, Validation } from "./standard.js";
import { type StrictSchema, toStrict } from "./strict.js";
import { closedTwin } from "./twin.js";
import { toWire, WRAPPER } from "./wire.js";

/** A user's schema, converted once: what the model is told, and the check of what it sends. */
export interface Contract {
  readonly wire: Node;
  /** The same in the API's strict subset. Throws if that cannot express it. */
  strict(): StrictSchema;
  /** Never throws: a transform that does is a rejection. */
  check(input: unknown, repair: boolean): Promise<Checked>;
  /** Between the user's value and the object that the model sends. The two differ if the root is no plain object. */
  wrap(value: unknown): unknown;
  unwrap(input: unknown): unknown;
}

export type Checked = Accepted | { issues: Issue[] };

export interface Accepted {
  issues?: undefined;
  /** The schema's output. */
  value: unknown;
  /** The JSON that produced it, mended and unwrapped. */
  input: unknown;
  repairs: Repair[];
}

/** One mend can uncover another: a wrapper around a string that holds a miscased enum. */
const MENDING_ROUNDS = 5;

/** `owner` names the option in error messages. */
export function toContract(schema: unknown, owner: string): Contract {
  assert(
    isSchema(schema),
    `${owner} must be a Zod schema or another Standard Schema. For plain JSON Schema, use jsonSchema() from "finial/json-schema".`,
  );
  const naming = <T>(convert: () => T): T => {
    try {
      return convert();
    } catch (cause) {
      throw new Misuse(`${owner}: ${messageOf(cause)}`, { cause });
    }
  };
  const contract = naming(() => build(schema));
  return { ...contract, strict: () => naming(contract.strict) };
}

function build(schema: Schema): Contract {
  const { schema: wire, wrapped } = toWire(jsonClone(toJson(schema)));
  const flatten = flattener(wire);
  const root = flatten(wire);
  const wrap = (value: unknown): unknown => (wrapped ? { [WRAPPER]: value } : value);
  const unwrap = (input: unknown): unknown => (wrapped ? valueAt(input, [WRAPPER]) : input);
  const closed = closedTwin(schema);

  function find(input: unknown): Finding[] {
    const findings = inspect(input, wire, flatten);
    if (!wrapped || unwrap(input) !== undefined || findings[0]?.slip) return findings;
    const isEmpty = isObject(input) && Object.keys(input).length === 0;
    const slip = { note: slips.unwrapped(WRAPPER), mend: { slip: "wrapper", value: wrap(input) } } as const;
    if (isEmpty) return findings.map((found) => ({ ...found, binding: true }));
    return [{ kind: "garbled", binding: true, path: [], got: input, shape: root, slip }];
  }

  /** Most inputs are a few declared scalars. They hide nothing, so they are inspected only to explain a rejection. */
  async function judgePlain(input: JsonObject): Promise<Checked> {
    const result = await validate(schema, { ...input }).catch(thrownByTransform);
    if (!result.complaints) return { value: result.value, input, repairs: [] };
    return { issues: explain(input, find(input), result.complaints, root, flatten) };
  }

  async function judge(input: unknown, findings: Finding[], repairs: Repair[]): Promise<Checked> {
    const shadowed = findings.filter(({ kind }) => kind === "shadowed");
    const plain = findings.filter(({ kind }) => kind !== "shadowed");
    const twin = shadowed.length > 0 ? closed : undefined;
    // A copy, so that neither a transform nor a tool can change the history.
    const fresh = deepCopy(unwrap(input));
    const result = await (twin ? twin.validate(fresh) : validate(schema, fresh)).catch(thrownByTransform);
    if (!result.complaints) {
      const lost = twin?.isExact ? [] : shadowed.filter((found) => isLost(found, input, wrap(result.value)));
      if (lost.length === 0 && !plain.some(({ binding }) => binding))
        return { value: result.value, input: unwrap(input), repairs };
      return { issues: explain(input, [...plain, ...lost], [], root, flatten) };
    }
    const complaints = wrapped ? result.complaints.map(underWrapper) : result.complaints;
    return { issues: explain(input, plain, complaints, root, flatten) };
  }

  async function checkAsSent(input: unknown): Promise<Checked> {
    if (isTooDeep(input)) return { issues: [{ path: "", message: phrases.tooDeep(MAX_DEPTH) }] };
    return judge(input, find(input), []);
  }

  function check(input: unknown, repair: boolean): Promise<Checked> {
    const checking = !wrapped && isPlainRecord(input, root) ? judgePlain(input) : checkAsSent(input);
    if (!repair || isTooDeep(input)) return checking;
    return checking.then(async (asSent) => (asSent.issues && (await mend(input))) ?? asSent);
  }

  async function mend(input: unknown): Promise<Accepted | undefined> {
    const repairs: Repair[] = [];
    let mended = input;
    let findings = find(input);
    for (let round = 0; round < MENDING_ROUNDS && findings.some(({ slip }) => slip?.mend); round++) {
      mended = applyMends(mended, findings, repairs);
      if (isTooDeep(mended)) return undefined;
      findings = find(mended);
    }
    const asMended = repairs.length > 0 ? await judge(mended, findings, repairs) : undefined;
    return asMended?.issues ? undefined : asMended;
  }

  const sent = rewrite(wire, ({ [COERCES]: _, ...node }) => node) as Node;
  return { wire: sent, wrap, unwrap, check, strict: () => toStrict(wire, flatten) };
}

function thrownByTransform(thrown: unknown): Validation {
  return { complaints: [{ path: [], message: phrases.threw(messageOf(thrown)) }] };
}

/** Whether the output lacks a shadowed key. Unless that is likely, a transform that may have moved it is believed. */
function isLost({ path, shape, isLikely }: Finding, input: unknown, output: unknown): boolean {
  const [before, after] = [input, output].map((value) => valueAt(value, path.slice(0, -1)));
  if (path.length === 0 || Object.hasOwn(Object(after), path.at(-1) ?? "")) return false;
  const isKnown = (key: string): boolean => key in Object(before) || key in (shape.properties ?? {});
  return isLikely || (isObject(after) && Object.keys(after).every(isKnown));
}

function underWrapper({ path, within, ...rest }: Complaint): Complaint {
  return { ...rest, path: [WRAPPER, ...path], within: within?.map(underWrapper) };
}

function applyMends(input: unknown, findings: Finding[], repairs: Repair[]): unknown {
  const box = { value: deepCopy(input) };
  for (const { path, slip, kind } of findings) {
    if (!slip?.mend || kind === "shadowed") continue;
    const steps = ["value", ...path];
    const [parent, key] = [Object(valueAt(box, steps.slice(0, -1))), steps.at(-1) ?? ""];
    if (slip.mend.value === undefined) delete parent[key];
    else parent[key] = slip.mend.value;
    repairs.push({ path: formatPath(path), slip: slip.mend.slip });
  }
  return box.value;
}
