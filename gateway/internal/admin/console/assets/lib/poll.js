/** @param {number} milliseconds @param {AbortSignal} signal ends the wait early */
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve(undefined);
    };
    const timer = setTimeout(wake, milliseconds);
    signal.addEventListener("abort", wake);
  });
}

/**
 * Runs work now and after each pause, one run at a time, until the signal aborts.
 * @param {() => Promise<void>} work must not throw
 * @param {number} pause in milliseconds
 * @param {AbortSignal} signal
 * @returns {() => void} asks for the next run without a pause
 */
export function poll(work, pause, signal) {
  let wake = new AbortController();
  signal.addEventListener("abort", () => wake.abort());
  (async () => {
    while (!signal.aborted) {
      wake = new AbortController();
      await work();
      if (!wake.signal.aborted) await sleep(pause, wake.signal);
    }
  })();
  return () => wake.abort();
}
