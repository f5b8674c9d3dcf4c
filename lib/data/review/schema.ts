// An agent's `finish` schema as reviewers meet it: its fields, their choices, and the check of a person's answer.

import { deepEqual, isObject, jsonClone, valueAt } from "../../core/base/json.js";
import { assert } from "../../core/base/misuse.js";
import { truncate } from "../../core/base/text.js";
import type { Plan as AgentPlan } from "../../core/loop/session/plan.js";
import type { Run } from "../../core/record/run.js";
import type { Contract } from "../../core/schema/contract.js";
import { alternatives, type Flatten, type Shape } from "../../core/schema/flatten.js";
import { admitsNull, fieldOf, itemOf, typesOf } from "../../core/schema/node.js";
import type { Issue } from "../../core/schema/standard.js";
import { agreeOn, areWithin, columnOf, type Field, isWithin, leavesOf, withField } from "../scoring/fields.js";
import type { Answer, Plan } from "./log.js";
import { checkEditedQuotes, type QuoteRules } from "./quotes.js";

export type CheckedAnswer = { answer: Answer; issues?: undefined } | { answer?: undefined; issues: Issue[] };

export class PayloadSchema {
  readonly flatten: Flatten;
  /** The payload's shape, without the wrapper and the aliases that the model may see. */
  readonly root: Shape;
  readonly voteFields: string[] | undefined;
  private readonly contract: Contract;

  constructor(readonly quoteRules: QuoteRules & Pick<AgentPlan, "finish" | "vote">) {
    const { finish: contract, vote } = quoteRules;
    assert(contract, "The agent has no `finish` schema, so it has no payloads to review.");
    this.contract = contract;
    this.voteFields = vote?.fields;
    this.flatten = contract.flatten;
    const wire = this.flatten(contract.wire);
    const inner = contract.unwrap(wire.properties ?? {});
    // `unwrap` gives the wrapper's one field, or else the same fields under the user's names.
    const required = wire.required?.map((name) => String(contract.wrapPath([name])[0])) ?? [];
    this.root =
      contract.wrapPath([]).length > 0
        ? this.flatten(inner as Shape)
        : { ...wire, ...(wire.properties && { properties: Object(inner) }), required };
  }

  /** The shapes that a field can have, in any member of a union. */
  shapesOf(field: Field): Shape[] {
    const step = (shapes: Shape[], key: string): Shape[] =>
      shapes.flatMap((shape) => {
        const mayBeObject = shape.type === undefined ? !shape.enum : typesOf(shape).includes("object");
        const child = mayBeObject ? fieldOf(shape, key) : undefined;
        return child === undefined ? [] : alternatives(this.flatten(child));
      });
    return field.reduce(step, alternatives(this.root));
  }

  /** The declared fields that hold no others. A schema that contains itself is followed only once. */
  leaves(field: Field = [], outer: Shape[] = []): Field[] {
    const shapes = this.shapesOf(field);
    if (shapes.some((shape) => shape.properties && outer.some(({ properties }) => properties === shape.properties)))
      return [field];
    const keys = new Set(shapes.flatMap(({ properties = {} }) => Object.keys(properties)));
    return keys.size === 0 ? [field] : [...keys].flatMap((key) => this.leaves([...field, key], [...outer, ...shapes]));
  }

  /** The values of an enum or a boolean, with null if the field may be absent. Undefined for any other field. */
  choicesOf(field: Field): unknown[] | undefined {
    const values = valuesOf(this.shapesOf(field));
    if (!values) return undefined;
    return [...new Set([...values, ...(this.#mayBeEmpty(field) ? [null] : [])])];
  }

  #mayBeEmpty(field: Field): boolean {
    const isOptional = (key: string, at: number): boolean =>
      this.shapesOf(field.slice(0, at)).some(({ required = [] }) => !required.includes(key));
    return field.some(isOptional) || this.shapesOf(field).some(admitsNull);
  }

  /** The values that the items of a list of enums can have. Undefined for any other field. */
  itemChoicesOf(field: Field): unknown[] | undefined {
    const lists = this.shapesOf(field).filter(({ type }) => type !== "null");
    const areLists = lists.every((shape) => typesOf(shape).includes("array") && !shape.prefixItems);
    return areLists ? valuesOf(lists.flatMap((list) => alternatives(this.flatten(itemOf(list, 0))))) : undefined;
  }

  /** The leaves of `by` if each is a label, so that people can answer without seeing the model's answer. */
  blindFields(by: readonly Field[]): Field[] | undefined {
    const leaves = by.flatMap((field) => this.leaves(field));
    return leaves.every((field) => this.choicesOf(field) ?? this.itemChoicesOf(field)) ? leaves : undefined;
  }

  /** For each leaf of `by` that has enums in it, at any depth: their values, as sorted JSON. */
  enumsIn(by: readonly Field[]): Record<string, string[]> {
    const entries = by
      .flatMap((field) => this.leaves(field))
      .map((field): [string, string[]] => {
        const values = this.#shapesWithin(field).flatMap((shape) => shape.enum ?? []);
        return [field.join("."), [...new Set(values.map((value) => JSON.stringify(value)))].sort()];
      });
    return Object.fromEntries(entries.filter(([, values]) => values.length > 0));
  }

  /** The leaves of `by` that have a tuple in them, at any depth. */
  tuplesIn(by: readonly Field[]): Field[] {
    const leaves = by.flatMap((field) => this.leaves(field));
    return leaves.filter((field) => this.#shapesWithin(field).some(({ prefixItems }) => prefixItems));
  }

  #shapesWithin(field: Field): Shape[] {
    // A set is walked to its end as it grows, and holds each part of the schema once, even of one that contains itself.
    const nodes = new Set<Parameters<Flatten>[0]>(this.shapesOf(field));
    const shapes: Shape[] = [];
    for (const node of nodes)
      for (const shape of alternatives(this.flatten(node))) {
        shapes.push(shape);
        for (const child of [shape.items ?? true, ...Object.values(shape.properties ?? {})]) nodes.add(child);
      }
    return shapes;
  }

  /**
   * Like `toAnswer`, for a payload that need only hold the fields that must be right. The others stay the run's.
   *
   * @throws If the schema refuses it.
   */
  async complete(run: Run, given: unknown, plan: Pick<Plan, "by" | "isBlind">): Promise<Answer> {
    const isKept = (field: Field): boolean =>
      !areWithin([field], plan.by) &&
      valueAt(given, field) === undefined &&
      !plan.by.some((inner) => isWithin(inner, field));
    const kept = plan.isBlind || !isObject(given) ? [] : leavesOf(run.payloadInput).filter(isKept);
    const input = kept.reduce((input, field) => withField(input, field, valueAt(run.payloadInput, field)), given);
    const { answer, issues } = await this.toAnswer(run, input, plan);
    if (issues) throw new Error(describeIssues(issues));
    return answer;
  }

  /**
   * Checks what a person says that the run's payload should be.
   *
   * @param input The schema's whole input. For a blind row it need only hold the fields of `by`.
   */
  async toAnswer(run: Run, input: unknown, { by, isBlind }: Pick<Plan, "by" | "isBlind">): Promise<CheckedAnswer> {
    const choices = this.blindFields(by);
    const hasOnlyChoices = choices !== undefined && areWithin(leavesOf(input), choices);
    // Where a run failed, the reviewer need not make up the fields that do not have to be right.
    if (choices && (isBlind || (run.payload === undefined && hasOnlyChoices)))
      return this.#fromChoices(run, input, choices);
    const changed = [...leavesOf(input), ...leavesOf(run.payloadInput)].filter(
      (field) => !agreeOn([field], input, run.payloadInput),
    );
    return this.#check(run, input, [...by, ...changed.filter((field) => !areWithin([field], by))]);
  }

  /** Whether an answer that was given under an earlier schema still fits. */
  async stillAccepts({ payload, input = payload, fields }: Answer): Promise<boolean> {
    const choices = this.blindFields(fields);
    if (choices) return choices.every((field) => this.#faultIn(field, valueAt(input, field) ?? null) === undefined);
    const { issues = [] } = await this.#parse(input);
    return !issues.some(({ path }) => fields.some((field) => isWithin(path.split(/[.[]/), field)));
  }

  /** Why a value is no answer to a field that is a label. */
  #faultIn(field: Field, value: unknown): string | undefined {
    if (value === undefined || value === null)
      return value === null && this.#mayBeEmpty(field) ? undefined : "Choose a value";
    const items = this.itemChoicesOf(field);
    if (items && !Array.isArray(value)) return `${truncate(JSON.stringify(value), 80)} is not a list`;
    const choices = items ?? this.choicesOf(field) ?? [];
    const strays = (items ? [value].flat() : [value]).filter((item) => !choices.includes(item));
    return strays.length > 0 ? `${truncate(JSON.stringify(strays[0]), 80)} is none of the values` : undefined;
  }

  async #fromChoices(run: Run, typed: unknown, by: Field[]): Promise<CheckedAnswer> {
    // A field that may be absent can be left empty, provided that some other field has been answered.
    const blank = by.some((field) => valueAt(typed, field) !== undefined) ? null : undefined;
    const choiceIn = (field: Field): unknown =>
      valueAt(typed, field) ?? (blank === null && this.itemChoicesOf(field) && !this.#mayBeEmpty(field) ? [] : blank);
    const issues = by.flatMap((field) => {
      const message = this.#faultIn(field, choiceIn(field));
      return message === undefined ? [] : [{ path: field.join("."), message }];
    });
    if (issues.length > 0) return { issues };
    const others = leavesOf(typed).filter((field) => !areWithin([field], by));
    const fields = [...by, ...others];
    const put = (payload: unknown, field: Field): unknown => {
      const value = choiceIn(field);
      const mayBeNull = this.shapesOf(field).some(admitsNull);
      const kept = value === null && !mayBeNull ? undefined : value;
      return kept === undefined && valueAt(payload, field) === undefined ? payload : withField(payload, field, kept);
    };
    // The model's other fields are kept if they fit. They do not if the answer is another member of a union.
    const merged = await this.#check(run, fields.reduce(put, run.payloadInput), fields);
    if (merged.answer) return merged;
    const own = fields.reduce(put, {});
    const alone = await this.#check(run, own, fields);
    if (alone.answer || others.length > 0) return alone;
    // Only the fields that were not asked for may be missing. A list can still break a rule of its own, such as its length.
    const broken = alone.issues.filter(({ path }) =>
      by.some((field) => this.itemChoicesOf(field) && path === field.join(".")),
    );
    return broken.length > 0 ? { issues: broken } : { answer: { payload: own, fields } };
  }

  async #check(run: Run, input: unknown, fields: Field[]): Promise<CheckedAnswer> {
    const { value, issues = checkEditedQuotes(this.quoteRules, input, run) } = await this.#parse(input);
    if (issues.length > 0) return { issues };
    let payload = deepEqual(input, run.payloadInput) ? run.payload : jsonClone(value);
    // A field that got its default keeps the stored value, even where the default would now be another.
    for (const key of Object.keys(isObject(payload) ? (this.root.properties ?? {}) : {})) {
      const [given, before, stored] = [input, run.payloadInput, run.payload].map((some) => valueAt(some, [key]));
      if (given === undefined && before === undefined && stored !== undefined)
        payload = withField(payload, [key], stored);
    }
    return { answer: { payload, input: deepEqual(input, payload) ? undefined : input, fields } };
  }

  async #parse(input: unknown): Promise<{ value?: unknown; issues?: Issue[] | undefined }> {
    const checked = await this.contract.parseStored(input);
    if (!checked.issues) return checked;
    // The model sends a union inside a wrapper, which reviewers never see.
    const wrapper = new RegExp(`^${this.contract.wrapPath([]).join("")}\\.?`);
    return { issues: checked.issues.map((issue) => ({ ...issue, path: issue.path.replace(wrapper, "") })) };
  }
}

/** The values of shapes that are all enums, booleans or null. */
function valuesOf(shapes: Shape[]): unknown[] | undefined {
  const byType: Record<string, unknown[]> = { boolean: [true, false], null: [null] };
  const lists = shapes.flatMap((shape) =>
    shape.enum ? [shape.enum] : shape.type === undefined ? [undefined] : typesOf(shape).map((type) => byType[type]),
  );
  return lists.length === 0 || lists.includes(undefined) ? undefined : lists.flat();
}

export function describeIssues(issues: Issue[]): string {
  return issues.map(({ path, message }) => `${columnOf(path ? [path] : [])}: ${message}.`).join(" ");
}
