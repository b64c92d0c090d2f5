// A hook that lists where the files were opened and the sockets connected that are still open.
/** @type {MakeHook} */
(stackOf) => {
  const fs = require("node:fs");
  const channel = require("node:diagnostics_channel").channel("net.client.socket");
  const STACKS_A_SECOND = 1000;
  const MOST_NOTED = 5000;
  const MOST_STACKS = 200;
  // What is younger than this share of the time so far may only be in use.
  const YOUNG = 0.25;

  /** @typedef {{at: number, stack: string, isOpen: () => boolean}} Noted */
  /** @type {Noted[]} */
  let noted = [];
  // The entry of each number that the program has been given and not closed.
  /** @type {Map<number, Noted>} */
  const numbers = new Map();
  let [taken, began] = [0, Date.now()];

  /**
   * @param {Function} callee
   * @param {() => boolean} isOpen
   */
  function note(callee, isOpen) {
    const at = Date.now();
    if (noted.length >= MOST_NOTED || taken > (STACKS_A_SECOND * (at - began + 100)) / 1000) return undefined;
    // What a hook throws would end the program.
    try {
      taken++;
      const entry = { at, isOpen, stack: JSON.stringify(stackOf(callee, 40)) };
      // A stream opens its file later, from none of the program's code.
      if (!entry.stack.includes('["_construct","node:')) noted.push(entry);
      return entry;
    } catch {
      taken = Infinity;
      return undefined;
    }
  }

  function watchSockets() {
    /** @param {unknown} message */
    function connected(message) {
      const socket = new WeakRef(/** @type {{socket: import("node:net").Socket}} */ (message).socket);
      note(connected, () => socket.deref()?.destroyed === false);
    }
    channel.subscribe(connected);
    return () => channel.unsubscribe(connected);
  }

  /**
   * A stream's constructor sets its count of bytes, which is the one moment at which its maker is on the stack.
   * @param {object} prototype
   * @param {string} count
   */
  function watchStreams(prototype, count) {
    /**
     * @this {import("node:fs").ReadStream}
     * @param {number} value
     */
    function set(value) {
      Reflect.defineProperty(this, count, { value, writable: true, enumerable: true, configurable: true });
      const stream = new WeakRef(this);
      // One that is collected without being closed leaves its file open.
      let isOpen = true;
      const entry = note(set, () => (isOpen &&= stream.deref()?.destroyed !== true));
      if (entry) this.once("close", () => (isOpen = false));
    }
    const isSet = !(count in prototype) && Reflect.defineProperty(prototype, count, { set, configurable: true });
    return () => isSet && Reflect.deleteProperty(prototype, count);
  }

  /**
   * @param {any} owner
   * @param {string} name
   * @param {(call: (...given: any[]) => any, given: any[], callee: Function) => any} around
   */
  function wrap(owner, name, around) {
    const original = owner[name];
    let isOn = true;
    // It has every property of the original, and does nothing once the hook is gone, should the program have kept it.
    const wrapper = new Proxy(original, {
      apply: function apply(_, self, given) {
        const call = (/** @type {any[]} */ ...these) => Reflect.apply(original, self, these);
        return isOn ? around(call, given, apply) : call(...given);
      },
    });
    Reflect.set(owner, name, wrapper);
    return () => {
      isOn = false;
      return owner[name] === wrapper && Reflect.set(owner, name, original);
    };
  }

  /**
   * Returns what is to be called with the number, once there is one.
   * @param {Function} callee
   */
  function noteNumber(callee) {
    let number = -1;
    /** @type {Noted | undefined} */
    const entry = note(callee, () => number < 0 ? Date.now() - (entry?.at ?? 0) < 100 : numbers.get(number) === entry);
    return (/** @type {number} */ given) => {
      if (entry && numbers.size < MOST_NOTED) numbers.set((number = given), entry);
      return given;
    };
  }

  function watchFiles() {
    /** @type {Parameters<typeof wrap>[2]} */
    const closing = (call, given) => (numbers.delete(given[0]), call(...given));
    return [
      watchStreams(fs.ReadStream.prototype, "bytesRead"),
      watchStreams(fs.WriteStream.prototype, "bytesWritten"),
      wrap(fs, "close", closing),
      wrap(fs, "closeSync", closing),
      wrap(fs, "openSync", (call, given, callee) => noteNumber(callee)(call(...given))),
      wrap(fs, "open", (call, given, callee) => {
        const [done, opened] = [given.at(-1), noteNumber(callee)];
        if (typeof done !== "function") return call(...given);
        return call(...given.slice(0, -1), (/** @type {any[]} */ ...result) => (result[0] || opened(result[1]), done(...result)));
      }),
      wrap(fs.promises, "open", (call, given, callee) => {
        /** @type {WeakRef<{fd: number}> | undefined} */
        let handle;
        const at = Date.now();
        note(callee, () => (handle ? (handle.deref()?.fd ?? -1) >= 0 : Date.now() - at < 100));
        return call(...given).then((/** @type {{fd: number}} */ opened) => ((handle = new WeakRef(opened)), opened));
      }),
    ];
  }

  function set() {
    began = Date.now();
    const undo = [watchSockets(), ...watchFiles()];
    return () => {
      for (const each of undo) each();
      noted = [];
      numbers.clear();
    };
  }

  function list() {
    noted = noted.filter(({ isOpen }) => isOpen());
    /** @type {Map<string, number>} */
    const counts = new Map();
    const newest = Date.now() - YOUNG * (Date.now() - began);
    for (const { stack } of noted.filter(({ at }) => at <= newest)) counts.set(stack, (counts.get(stack) ?? 0) + 1);
    const commonest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST_STACKS);
    return commonest.map(([stack, count]) => [JSON.parse(stack), count]);
  }

  return { set, list };
}
