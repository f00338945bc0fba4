// Runs an asynchronous action for each element of a list, a few at a time.

/** After a failure no more actions start. It rejects only once all have ended, so the caller can safely clean up. */
export async function forEachLimited<T>(
  elements: readonly T[],
  atOnce: number,
  action: (element: T, index: number) => Promise<unknown>,
): Promise<void> {
  if (elements.length <= 1) return void (elements.length === 1 && (await action(elements[0]!, 0)));
  const errors: unknown[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < elements.length && errors.length === 0) {
      const index = next++;
      await action(elements[index]!, index).catch((error: unknown) => errors.push(error));
    }
  };
  await Promise.all(Array.from({ length: Math.min(atOnce, elements.length) }, work));
  if (errors.length > 0) throw errors[0];
}
