// The built-ins of Node 24 that Node 20 lacks. Extend this list together with `lib` in tsconfig.base.json.
import "core-js/es/array/from-async.js";
import "core-js/es/async-disposable-stack/index.js";
import "core-js/es/disposable-stack/index.js";
import "core-js/es/iterator/index.js";
import "core-js/es/map/group-by.js";
import "core-js/es/object/group-by.js";
import "core-js/es/promise/try.js";
import "core-js/es/promise/with-resolvers.js";
import "core-js/es/regexp/escape.js";
import "core-js/es/set/index.js";

// core-js would replace the whole URL class for this.
URL.parse ??= (input, base) => (URL.canParse(input, base) ? new URL(input, base) : null);

// Older releases hold a timeout signal only weakly, so one that was passed to AbortSignal.any can be garbage-collected
// and never fire. This timer holds it.
AbortSignal.timeout = (ms) => {
  const controller = new AbortController();
  const timedOut = () => new DOMException("The operation was aborted due to timeout", "TimeoutError");
  setTimeout(() => controller.abort(timedOut()), ms).unref();
  return controller.signal;
};
