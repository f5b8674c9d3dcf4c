// An agent's `finish` schema as reviewers meet it: its fields, their choices, and the check of a person's answer.

import { deepEqual, isObject, jsonClone, valueAt } from "../../core/base/json.js";
import { truncate } from "../../core/base/text.js";
import type { Run } from "../../core/record/run.js";
import type { Contract } from "../../core/schema/contract.js";
import { alternatives, type Flatten, type Shape } from "../../core/schema/flatten.js";
import { admitsNull, fieldOf, typesOf } from "../../core/schema/node.js";
import type { Issue } from "../../core/schema/standard.js";
import { agreeOn, areWithin, type Field, isWithin, leavesOf, withField } from "../scoring/fields.js";
import type { Answer, Plan } from "./log.js";

export type CheckedAnswer = { answer: Answer; issues?: undefined } | { answer?: undefined; issues: Issue[] };

export class PayloadSchema {
  readonly flatten: Flatten;
  /** The payload's shape, without the wrapper and the aliases that the model may see. */
  readonly root: Shape;

  constructor(private readonly contract: Contract) {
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
    const byType: Record<string, unknown[]> = { boolean: [true, false], null: [null] };
    const lists = this.shapesOf(field).flatMap((shape) =>
      shape.enum ? [shape.enum] : shape.type === undefined ? [undefined] : typesOf(shape).map((type) => byType[type]),
    );
    if (lists.length === 0 || lists.includes(undefined)) return undefined;
    const mayBeAbsent = field.some((key, at) =>
      this.shapesOf(field.slice(0, at)).some(({ required = [] }) => !required.includes(key)),
    );
    return [...new Set([...lists.flat(), ...(mayBeAbsent ? [null] : [])])];
  }

  /** The leaves of `by` if each is an enum or a boolean, so that people can answer without seeing the model's answer. */
  blindFields(by: readonly Field[]): Field[] | undefined {
    const leaves = by.flatMap((field) => this.leaves(field));
    return leaves.every((field) => this.choicesOf(field)) ? leaves : undefined;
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
    if (choices) return choices.every((field) => this.choicesOf(field)?.includes(valueAt(input, field) ?? null));
    const { issues = [] } = await this.#parse(input);
    return !issues.some(({ path }) => fields.some((field) => isWithin(path.split(/[.[]/), field)));
  }

  async #fromChoices(run: Run, typed: unknown, by: Field[]): Promise<CheckedAnswer> {
    // A field that may be absent can be left empty, provided that some other field has been answered.
    const blank = by.some((field) => valueAt(typed, field) !== undefined) ? null : undefined;
    const choiceIn = (field: Field): unknown => valueAt(typed, field) ?? blank;
    const issues = by.flatMap((field) => {
      const [choices = [], given] = [this.choicesOf(field), valueAt(typed, field)];
      const got = given === undefined ? "missing" : `got ${truncate(JSON.stringify(given), 80)}`;
      const message = `${got}; expected one of the field's values`;
      return choices.includes(choiceIn(field)) ? [] : [{ path: field.join("."), message }];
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
    return alone.issues && others.length === 0 ? { answer: { payload: own, fields } } : alone;
  }

  async #check(run: Run, input: unknown, fields: Field[]): Promise<CheckedAnswer> {
    const { value, issues } = await this.#parse(input);
    if (issues) return { issues };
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
