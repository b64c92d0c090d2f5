// A hook that lists where the program's own code awaits now.
/** @type {MakeHook} */
(stackOf) => {
  const { promiseHooks } = require("node:v8");
  // Each stack costs about 10 microseconds.
  const STACKS_A_SECOND = 2000;
  const MOST_PENDING = 2000;
  const MOST_STACKS = 200;

  /** @type {Map<Promise<unknown>, {id: number, odds: number, stack: string}>} */
  const pending = new Map();
  let [odds, seen, taken, lastId, since] = [1, 0, 0, 0, Date.now()];

  /** @type {(promise: Promise<unknown>, parent: Promise<unknown> | undefined) => void} */
  function init(promise, parent) {
    if (!parent) return;
    seen++;
    if (Math.random() * odds >= 1 || pending.size >= MOST_PENDING || taken++ > STACKS_A_SECOND / 2) return;
    // What a hook throws would end the program.
    try {
      const top = stackOf(init, 3)[0];
      if (!top || /^node:|.node_modules./.test(top[1])) return;
      pending.set(promise, { id: ++lastId, odds, stack: JSON.stringify(stackOf(init, 24)) });
    } catch {
      taken = Infinity;
    }
  }

  /** @param {Promise<unknown>} promise */
  const end = (promise) => void pending.delete(promise);

  function set() {
    const unhook = promiseHooks.createHook({ init, before: end, settled: end });
    return () => {
      unhook();
      pending.clear();
    };
  }

  function list() {
    odds = Math.max(1, Math.round((1000 * seen) / Math.max(1, Date.now() - since) / STACKS_A_SECOND));
    [seen, taken, since] = [0, 0, Date.now()];
    // A caller waits for as long as its callee, so only the innermost await counts.
    const all = [...pending.values()];
    const texts = new Map([...new Set(all.map(({ stack }) => stack))].slice(0, MOST_STACKS).map((text, index) => [text, index]));
    const stacks = [...texts.keys()].map((text) => /** @type {Frame[]} */ (JSON.parse(text)));
    const place = (/** @type {Frame | undefined} */ frame) => `${frame?.[1]}:${frame?.[2]}`;
    const callers = new Set(stacks.flatMap((stack) => stack.map(place).filter((it) => it !== place(stack[0]))));
    const counts = stacks.map((stack) => !callers.has(place(stack[0])));
    const awaits = all.map(({ id, odds, stack }) => [id, odds, texts.get(stack) ?? -1]);
    return [stacks, awaits.filter(([, , index]) => counts[index])];
  }

  return { set, list };
}
