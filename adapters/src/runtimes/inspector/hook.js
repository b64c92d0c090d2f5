// Runs inside a Node process. It is given a hook, and returns a function that lists what the hook has noted.
/** @type {(make: MakeHook) => (goesOn: boolean) => string | undefined} */
(make) => {
  const { setTimeout, clearTimeout } = require("node:timers");
  const EXPIRY_MS = 5000;

  /** @type {Function | undefined} */
  let unhook;
  /** @type {NodeJS.Timeout | undefined} */
  let expiry;

  /** @type {StackOf} */
  function stackOf(callee, depth) {
    const { stackTraceLimit, prepareStackTrace } = Error;
    try {
      Error.stackTraceLimit = depth;
      Error.prepareStackTrace = (_, sites) => sites;
      const holder = { stack: /** @type {NodeJS.CallSite[]} */ ([]) };
      Error.captureStackTrace(holder, callee);
      /** @type {Frame[]} */
      const frames = holder.stack.map((site) => [
        site.getFunctionName() ?? "", site.getFileName() ?? "", site.getLineNumber() ?? 0, site.getColumnNumber() ?? 0, 0, 0,
      ]);
      return frames.filter(([, script]) => script && !/^node:(internal.(promise|async)_hooks|diagnostics_channel)/.test(script));
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
      Error.prepareStackTrace = prepareStackTrace;
    }
  }

  const hook = make(stackOf);

  function stop() {
    clearTimeout(expiry);
    unhook?.();
    unhook = undefined;
    return undefined;
  }

  return (goesOn) => {
    if (!goesOn) return stop();
    // The hook goes by itself, should monitor be killed.
    clearTimeout(expiry);
    expiry = setTimeout(stop, EXPIRY_MS).unref();
    unhook ??= hook.set();
    return JSON.stringify(hook.list());
  };
}
