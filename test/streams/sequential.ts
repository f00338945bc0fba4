// Evaluates the body of a workflow without the engine: each step runs at once, as the body adds it. It knows only the
// options that property.test.ts uses, and takes only functions that don't wait.

class Value {
  constructor(value) {
    this.value = value;
  }

  get(key) {
    return new Value(this.value?.[key]);
  }
}

function resolve(tree) {
  if (tree instanceof Value) return tree.value;
  if (Array.isArray(tree)) return tree.map(resolve);
  if (typeof tree !== "object") return tree;
  return Object.fromEntries(Object.entries(tree).map(([name, field]) => [name, resolve(field)]));
}

/** `onError` may be absent. */
function attempt(fn, onError) {
  try {
    return fn();
  } catch (error) {
    if (!onError) throw error;
    return onError(error);
  }
}

/** `fn` gets the values and the context. A fallback stands in for each of the `count` results of a batch. */
function runTask(needs, fn, { when, retries, fallback }, count) {
  const values = () => structuredClone(resolve(needs));
  const repeat = (value) => (count === undefined ? value : new Array(count).fill(value));
  if (when && !when(values())) return repeat(undefined);
  const call = (number) => () => fn(values(), { attempt: number });
  return attempt(() => attempt(call(1), retries && call(2)), fallback && ((error) => repeat(fallback(error))));
}

const flow = {
  task: (_name, needs, fn, options) => new Value(runTask(needs, fn, options)),

  map(_name, { value: list }, needs, fn, options) {
    const { batch } = options;
    const runPart = (part) => runTask(needs, (values, ctx) => fn(part, values, ctx), options, batch && part.length);
    if (!batch) return new Value(list.map(runPart));
    return new Value(
      list.flatMap((_, index) => (index % batch === 0 ? runPart(list.slice(index, index + batch)) : [])),
    );
  },

  each(_name, { value: list }, body, { fallback }) {
    const runElement = (element) =>
      attempt(() => resolve(body(flow, new Value(element))), fallback && ((error) => fallback(error, element)));
    return new Value(list.map(runElement));
  },

  branch: (_name, { value }, cases) => new Value(resolve((cases[value] ?? cases.default)?.(flow))),
};

export function evaluateSequentially(body, input) {
  return resolve(body(flow, new Value(input)));
}
