import { lines } from "./dialects.ts";
import { runProgram } from "./external.ts";
import { Sequence } from "./sequence.ts";
import type { Load } from "./trial.ts";

/** One member keeps `depth` lines outstanding. A line is outstanding, and its latency runs, until every member has it. */
export function room(members: number, depth: number): Load {
  return async (trial) => {
    const { fanLoad, dialect, seconds } = trial.setting;
    if (fanLoad && dialect === lines) return runProgram(trial, fanLoad, [members, depth, seconds]);
    const links = await trial.openMany(members);
    const sequence = new Sequence(dialect, 0, depth);
    const send = (count: number, now: number) => links[0]?.socket.write(sequence.take(count, now));
    const reached = new Uint32Array(depth);
    let finished = 0;
    let going = true;

    function finish(count: number): void {
      const now = performance.now();
      for (let left = count; left > 0; left--) trial.latencies.add(now - sequence.sentAt(finished++));
      if (going) send(count, now);
    }

    for (const link of links) {
      let received = 0;
      let seen = 0;
      link.read = (bytes, start, end) => {
        sequence.check(received, bytes, start, end);
        received += end - start;
        const whole = sequence.repliesIn(received);
        trial.done += whole - seen;
        let lastToGet = 0;
        for (; seen < whole; seen++) {
          const count = (reached[seen % depth] ?? 0) + 1;
          reached[seen % depth] = count % members;
          if (count === members) lastToGet++;
        }
        if (lastToGet) finish(lastToGet);
      };
    }

    send(depth, performance.now());
    const sample = await trial.measure();
    going = false;
    await trial.drain(() => sequence.sent - finished);
    return sample;
  };
}
