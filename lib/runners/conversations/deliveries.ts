// The results that are with `onResult` in this process. It may assign through any desk, so the list is no one desk's.

import type { Log, StoredResult } from "./log.js";

export interface Delivery {
  readonly result: StoredResult;
  /** Set if the conversation had changed hands before this call of `onResult` began. */
  readonly isLate: boolean;
}

const deliveries = new Map<string, Delivery>();

export async function whileDelivering(id: string, delivery: Delivery, deliver: () => Promise<unknown>): Promise<void> {
  deliveries.set(id, delivery);
  try {
    await deliver();
  } finally {
    if (deliveries.get(id) === delivery) deliveries.delete(id);
  }
}

export function deliveryOf(id: string): Delivery | undefined {
  return deliveries.get(id);
}

/** Another store may have a conversation with the same id. */
export function belongsTo({ result }: Delivery, { results }: Log): boolean {
  return results.some(
    ({ position, stored }) => position === result.position && Object(stored).id === Object(result.stored).id,
  );
}
