/** Returns what `make` returns, or `undefined` if it throws. Use it only where the reason for a failure does not matter. */
export function tryOrUndefined<T>(make: () => T): T | undefined {
  try {
    return make();
  } catch {
    return undefined;
  }
}
