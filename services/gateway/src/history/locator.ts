import type { HistoryPort, Located } from "@halfsync/broker";
import { CallQueue } from "@halfsync/host/one-at-a-time";
import type { Address, ResumePoint } from "@halfsync/wire";

const LOOKUPS_PER_CALL = 500;
/** An answer can be lost with Redis. A second one does no harm. */
const ASK_AGAIN_MS = 2000;

/** The numbers of the first and the last message to replay, or undefined for a gap. */
export type Range = { first: number; last: number } | undefined;

interface Question {
  request: number;
  protocol: string;
  group: string;
  from: ResumePoint;
  /** Its group's count of live messages, and what that was at the join. */
  live: { count: number; questions: number };
  countAtJoin: number;
  askedAt: number;
  onAnswer(range: Range): void;
}

/**
 * Finds the part of a history that a join has missed. The connection is a member from its join on, so it must be replayed
 * exactly what came before. The broker's answer comes in order with the live messages, and says which is the newest by then.
 * Counting back over those that came since the join gives the last one to replay, with none missed or repeated.
 */
export class Locator {
  readonly #port: HistoryPort;
  readonly #questions = new Map<number, Question>();
  readonly #live = new Map<string, Question["live"]>();
  readonly #unasked = new CallQueue<Question>((some) => this.#lookUp(some), LOOKUPS_PER_CALL);
  #lastRequest = 0;

  constructor(port: HistoryPort) {
    this.#port = port;
  }

  locate(protocol: string, group: string, from: ResumePoint, onAnswer: Question["onAnswer"]): void {
    const live = this.#live.get(`${protocol}:${group}`) ?? { count: 0, questions: 0 };
    this.#live.set(`${protocol}:${group}`, live);
    live.questions++;
    const request = ++this.#lastRequest;
    const question = { request, protocol, group, from, live, countAtJoin: live.count, askedAt: Infinity, onAnswer };
    this.#questions.set(request, question);
    this.#ask(question);
  }

  /** So many messages have been added to the histories of these groups. */
  onKept({ protocol, groups }: Address, messages: number): void {
    if (this.#live.size === 0) return;
    for (const group of new Set(groups)) {
      const live = this.#live.get(`${protocol}:${group}`);
      if (live) live.count += messages;
    }
  }

  onLocated([request, first, newest]: Located): void {
    const question = this.#questions.get(request);
    if (!question) return;
    const { protocol, group, from, live } = question;
    this.#questions.delete(request);
    if (--live.questions === 0) this.#live.delete(`${protocol}:${group}`);
    const last = newest - (live.count - question.countAtJoin);
    const oldest = last - from.last + 1;
    const isGap = from.after !== undefined && (first < 0 || first <= oldest);
    question.onAnswer(isGap ? undefined : { first: Math.max(first, oldest), last });
  }

  sweep(): void {
    const before = performance.now() - ASK_AGAIN_MS;
    for (const question of this.#questions.values()) if (question.askedAt < before) this.#ask(question);
  }

  #ask(question: Question): void {
    question.askedAt = Infinity;
    this.#unasked.add(question);
  }

  async #lookUp(questions: Question[]): Promise<void> {
    await this.#port.locate(
      questions.map(({ request, protocol, group, from }) => ({ request, protocol, group, after: from.after })),
    );
    for (const question of questions) question.askedAt = performance.now();
  }
}
