export const HISTORY_SIZE = 200;

/** One reader's place in a feed, which it keeps from one connection to the next. */
export class Follower {
  /** The number of the last message that it got, or 0. */
  position = 0;
  #feed;
  #checker;
  #isInGap = false;

  constructor(feed, checker) {
    this.#feed = feed;
    this.#checker = checker;
  }

  /** Returns the id to resume from. Going back makes a replay longer, or asks for what is no longer kept. */
  resume(stepsBack) {
    if (this.position > stepsBack) this.position -= stepsBack;
    this.#isInGap = false;
    if (this.position > 0) this.#checker.count("resumes");
    return this.position;
  }

  /** It is owed nothing before its first message, or once it has been told of a gap. */
  isOwed(number) {
    return this.position > 0 && !this.#isInGap && this.position < number;
  }

  onGap() {
    this.#isInGap = true;
    this.#checker.count("gaps");
  }

  onNews(number) {
    const [feed, { position }] = [this.#feed, this];
    const breach = (what) => this.#checker.breach("resume", `a follower of ${feed.name} ${what}`);
    feed.newest = Math.max(feed.newest, number);
    if (this.#isInGap && feed.newest - position <= HISTORY_SIZE) {
      breach(`was told of a gap after ${position}, though the feed has only reached ${feed.newest}`);
    }
    const isNext = this.#isInGap || position === 0 ? number > position : number === position + 1;
    if (!isNext) breach(`got message ${number} after ${position}`);
    this.position = number;
    this.#isInGap = false;
    this.#checker.count("news");
  }
}
