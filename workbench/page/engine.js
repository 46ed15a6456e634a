// The page's end of the worker. Requests are answered in order.

const PATIENCE_MS = 1500;

/** A request that was given up, since nobody wanted its answer any more. */
export class Abandoned extends Error {}

export class Engine {
  #worker = null;
  #waiting = [];
  isReady = false;

  constructor() {
    this.#start();
  }

  ask(method, parameters = {}) {
    if (!this.#worker) this.#start();
    this.#worker.postMessage(JSON.stringify([method, parameters]));
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  /** Python cannot be interrupted, so a worker that stays in one step for too long is replaced. */
  hurry() {
    const oldest = this.#waiting[0];
    if (!oldest || !this.isReady) return;
    setTimeout(() => this.#waiting[0] === oldest && this.#end(new Abandoned()), PATIENCE_MS);
  }

  #start() {
    this.#worker = new Worker("worker.js", { type: "module" });
    this.#worker.onerror = () => this.#end(new Error("the engine could not be loaded; reload the page"));
    this.#worker.onmessage = ({ data }) => {
      const { isReady, value, refusal, crash } = JSON.parse(data);
      if (isReady) this.isReady = true;
      else if (crash) this.#end(new Error(`the engine failed: ${crash}`));
      else if (refusal) this.#waiting.shift().reject(new Error(refusal));
      else this.#waiting.shift().resolve(value);
    };
  }

  #end(error) {
    this.#worker.terminate();
    this.#worker = null;
    this.isReady = false;
    for (const request of this.#waiting.splice(0)) request.reject(error);
  }
}
