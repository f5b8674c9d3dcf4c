/** Reads ahead until `isEnough`. Resolves to the items read, and to all items from the start, so a pipe is read once. */
export async function peek<T>(
  items: AsyncGenerator<T>,
  isEnough: (seen: T[]) => boolean,
): Promise<[seen: T[], all: AsyncGenerator<T>]> {
  const seen: T[] = [];
  while (!isEnough(seen)) {
    const next = await items.next();
    if (next.done) break;
    seen.push(next.value);
  }
  async function* all(): AsyncGenerator<T> {
    yield* seen;
    yield* items;
  }
  return [seen, all()];
}
