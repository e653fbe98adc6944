/** Notes the calls made on it, and those made on the passes that it begins. */
function recorder(calls) {
  const note = (name, args) => {
    if (name === 'finish') return calls;
    const inner = [];
    calls.push({ name, args, inner });
    return recorder(inner);
  };
  return new Proxy(
    {},
    {
      get:
        (_, name) =>
        (...args) =>
          note(name, args),
    },
  );
}

/**
 * Wraps a GPUDevice, and gives a function that makes it leave out the nth dispatch from now. Weft may encode a run ahead
 * of time, so the commands are recorded, and reach a real encoder only when they are submitted.
 */
export function saboteur(device) {
  let countdown = -1;
  const replay = (target, calls) => {
    for (const { name, args, inner } of calls) {
      if (name !== 'dispatchWorkgroups' || countdown-- !== 0) replay(target[name](...args), inner);
    }
    return target;
  };
  const { queue } = device;
  const [createEncoder, submit] = [device.createCommandEncoder.bind(device), queue.submit.bind(queue)];
  const encode = (calls) => (Array.isArray(calls) ? replay(createEncoder(), calls).finish() : calls);
  Object.defineProperty(device, 'createCommandEncoder', { value: () => recorder([]) });
  Object.defineProperty(device, 'queue', { value: queue });
  Object.defineProperty(queue, 'submit', { value: (recorded) => submit(recorded.map(encode)) });
  return (nth) => {
    countdown = nth;
  };
}
