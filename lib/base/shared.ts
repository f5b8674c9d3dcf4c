// A program can load finial more than once: as ESM and as CommonJS, or as the command and as an agent file's import.
// What one copy makes must work with the other.

/** One value for all copies. */
export function shared<T>(name: string, make: () => T): T {
  const key = Symbol.for(`finial.${name}`);
  if (!(key in globalThis)) Object.defineProperty(globalThis, key, { value: make() });
  return Reflect.get(globalThis, key);
}
