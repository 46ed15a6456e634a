// Keeps the results in step with the model. Each change starts a new round, and an earlier round shows nothing more.
import { Abandoned } from "./engine.js";
import * as options from "./options.js";

export class Analysis {
  #round = 0;

  constructor(engine, results, currentModel) {
    Object.assign(this, { engine, results, currentModel });
  }

  restart(delay = 0) {
    const round = ++this.#round;
    this.results.outdate(this.engine.isReady ? "" : "Starting the engine…");
    this.engine.hurry();
    setTimeout(() => this.#run(round), delay);
  }

  stop() {
    this.#round++;
    this.engine.hurry();
    this.results.stop();
  }

  async #run(round) {
    const { engine, results } = this;
    const isCurrent = () => round === this.#round;
    if (!isCurrent()) return;
    if (options.complaint()) return results.refuse(options.complaint());
    try {
      const { name, text } = this.currentModel();
      const { error, honestRun } = await engine.ask("start", { name, text, options: options.chosen() });
      if (error && isCurrent()) return results.showError(error);
      while (isCurrent()) {
        const progress = await engine.ask("advance");
        if (isCurrent()) results.show(honestRun, progress);
        if (progress.verdict) return;
      }
    } catch (error) {
      if (!isCurrent()) return;
      if (error instanceof Abandoned) this.restart(); // It stood in line behind an earlier round.
      else results.refuse(error.message);
    }
  }
}
