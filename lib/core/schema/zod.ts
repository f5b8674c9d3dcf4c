import * as core from "zod/v4/core";
import { ignoreOverride, zodToJsonSchema } from "zod-to-json-schema";
import { type Path, withoutUndefined } from "../base/json.js";
import { Misuse } from "../base/misuse.js";
import { allowed } from "../base/wording.js";
import { COERCES, type Node, rewrite, toRef, withNote } from "./node.js";
import type { Validation, ValidationError } from "./standard.js";

/** What Zod 3, Zod 4 and zod/mini have in common. */
export interface ZodLike {
  safeParseAsync(value: unknown): Promise<ZodResult>;
}
type ZodResult = { success: true; data: unknown } | { success: false; error: ZodFailure };
interface ZodFailure {
  issues: ZodIssue[];
}
interface ZodIssue {
  path: Path;
  message: string;
  errors?: ZodIssue[][];
  unionErrors?: ZodFailure[];
}

const NOT_JSON: Record<string, string> = {
  date: "Use z.coerce.date(), or an ISO string with a transform.",
  bigint: "Use a string of digits with a transform.",
  map: "Use z.record() or a list of pairs, with a transform.",
  set: "Use z.array() with a transform.",
  custom: "Declare the JSON that arrives, and add .refine() or .transform().",
  file: "Use a string, such as a path or a URL.",
  nan: "Use null.",
  symbol: "Use a string.",
  function: "Leave it out.",
};

export function isZod4(schema: object): schema is core.$ZodType {
  return "_zod" in schema;
}

export function isPreprocess({ _zod: { def } }: core.$ZodType): boolean {
  return def.type === "pipe" && (def as core.$ZodPipeDef).in._zod.def.type === "transform";
}

export function zodToJson(schema: ZodLike): unknown {
  // Zod's pointers start at the root, whatever `$id` its metadata gives a part.
  return rewrite(convert(schema), ({ $id, format, ...node }) =>
    // JSON Schema's time must have an offset, and Zod's must not.
    format === "time" ? withNote(node, allowed.timeExample) : withoutUndefined({ ...node, format }),
  );
}

/**
 * Moves a pattern with flags into the description. JSON Schema has no flags, so the pattern would reject valid text.
 */
function describeFlaggedPatterns({ _zod: { def } }: core.$ZodType, node: Node): void {
  const patterns = (def.checks ?? []).flatMap((check): RegExp[] => Reflect.get(check._zod.def, "pattern") ?? []);
  if (!patterns.some(({ flags }) => /[ims]/.test(flags))) return;
  Object.assign(node, withNote(node, allowed.matching(patterns.join(", "))), { pattern: undefined, allOf: undefined });
}

function convert(schema: ZodLike): unknown {
  if (isZod4(schema)) {
    return core.toJSONSchema(schema, {
      io: "input",
      unrepresentable: "any",
      override: ({ zodSchema, jsonSchema, path }) => {
        const def: { type: string; coerce?: boolean } = zodSchema._zod.def;
        if (def.coerce) jsonSchema[COERCES] = true;
        // With `catch` or `preprocess` the author handles null, so the guard against coercing it is off.
        if (def.type === "catch" || isPreprocess(zodSchema)) delete jsonSchema[COERCES];
        // Zod skips this key, so its value would be lost. Removing it from the schema makes finial reject it instead.
        Reflect.deleteProperty(jsonSchema.properties ?? {}, "__proto__");
        if (def.type === "string") describeFlaggedPatterns(zodSchema, jsonSchema as Node);
        if (def.type === "date" && def.coerce) Object.assign(jsonSchema, { type: "string", format: "date-time" });
        else if (def.type !== "custom" || !jsonSchema.type) refuseIfNotJson(def.type, path);
      },
    });
  }
  // The converter's parameter type is Zod 3's class, which `ZodLike` stands in for.
  return zodToJsonSchema(schema as never, {
    pipeStrategy: "input",
    applyRegexFlags: true,
    postProcess: (node, def) => (Reflect.get(def, "coerce") ? { ...node, [COERCES]: true } : node),
    override: (def, { currentPath }, seen, isForced) => {
      // The converter's own pointers leave `/` and `%` in a key unescaped.
      if (seen && !isForced) return { $ref: toRef(seen.path.slice(1)) };
      const { typeName = "", coerce } = def as { typeName?: string; coerce?: boolean };
      if (!coerce) refuseIfNotJson(typeName.slice("Zod".length).toLowerCase(), currentPath.slice(1));
      return ignoreOverride;
    },
  });
}

function refuseIfNotJson(type: string, pointer: Path): void {
  if (!Object.hasOwn(NOT_JSON, type)) return;
  const fields = pointer.filter((_, at) => pointer[at - 1] === "properties");
  throw new Misuse(
    `\`${fields.join(".") || "the root"}\` is a z.${type}(), which JSON cannot carry. ${NOT_JSON[type]}`,
  );
}

export function toValidation(result: ZodResult): Validation {
  return result.success ? { value: result.data } : { errors: result.error.issues.map((issue) => toError(issue, [])) };
}

function toError({ path, message, errors, unionErrors }: ZodIssue, base: Path): ValidationError {
  const full = [...base, ...path];
  const members = errors ?? unionErrors?.map(({ issues }) => issues);
  const nearest = members?.toSorted((a, b) => a.length - b.length)[0];
  // Zod 4 gives a member's paths from the union, Zod 3 from the root.
  return { path: full, message, within: nearest?.map((issue) => toError(issue, errors ? full : [])) };
}
