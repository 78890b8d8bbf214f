/** Lets a loop rest until there is news. News that came while it was at work cuts its next rest short. */
export class Alarm {
  #rung = Promise.withResolvers<void>();

  ring(): void {
    this.#rung.resolve();
  }

  async rest(ms: number): Promise<void> {
    using _timer = setTimeout(this.#rung.resolve, ms);
    await this.#rung.promise;
    this.#rung = Promise.withResolvers();
  }
}
