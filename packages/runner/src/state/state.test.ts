import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeState, encodeState, OpenState } from "./state.ts";

const largeState = () => ({
  text: "x".repeat(1000),
  list: [{ zero: 0 }, { zero: 0 }],
  map: new Map([["key", { n: 1 }]]),
  set: new Set([1, 2]),
  date: new Date(5),
  bytes: Buffer.from("abc"),
  floats: new Float64Array([1.5]),
});
const STORED = encodeState(largeState());
let owners = 0;

function open(owner, stored = STORED) {
  const state = new OpenState("state", {}, [], () => state.borrow(owner, stored));
  return state;
}

/** One run of one callback. Returns what it was given, and the bytes to store if there are any. */
function run(owner, callback = (_value) => {}, stored = STORED) {
  const state = open(owner, stored);
  const { value } = state;
  callback(value);
  state.stage();
  state.keep();
  return { value, bytes: state.take() };
}

const newOwner = () => ({ id: `owner-${++owners}` });

test("a large state that is only read is not encoded, nor decoded again", () => {
  const owner = newOwner();
  const [first, second] = [run(owner), run(owner)];
  assert.deepEqual([first.bytes, second.bytes], [undefined, undefined]);
  assert.equal(second.value, first.value);
  assert.notEqual(run(newOwner()).value, first.value);
  assert.equal(run(owner, undefined, encodeState({ ...largeState(), more: 1 })).value.more, 1);
});

const CHANGES = [
  (state) => state.list[0].zero--,
  (state) => Object.assign(state.list[0], { zero: -0 }),
  (state) => Object.assign(state, { added: undefined }),
  (state) => delete state.floats,
  (state) => state.list.pop(),
  (state) => state.list.length++,
  (state) => Object.assign(state.list, { extra: 1 }),
  (state) => state.list.fill(state.list[0]),
  (state) => state.map.get("key").n++,
  (state) => state.map.set("other", 1),
  (state) => state.set.delete(1) && state.set.add(1),
  (state) => state.date.setTime(6),
  (state) => state.bytes.fill(1),
  (state) => state.floats.fill(2),
];

test("every change to a large state is stored", () => {
  for (const change of CHANGES) {
    const owner = newOwner();
    run(owner);
    const expected = largeState();
    change(expected);
    assert.deepEqual(decodeState(run(owner, change).bytes), expected, String(change));
    assert.deepEqual(run(owner).value, largeState(), String(change));
  }
});

test("what is done to a large state after its callback, or by an attempt that failed, reaches no later run", () => {
  for (const change of [...CHANGES, Object.freeze]) {
    const owner = newOwner();
    change(run(owner).value);
    const { value } = run(owner);
    assert.deepEqual([value, Object.isFrozen(value)], [largeState(), false], String(change));

    const failing = open(owner);
    const abandoned = failing.value;
    // A commit is made while the attempt still awaits.
    failing.take();
    failing.discard();
    assert.notEqual(run(owner).value, abandoned);
  }
});

test("a large state that is changed into something that cannot be stored is refused", () => {
  const changes = [
    (state) => Object.assign(state, { [Symbol("key")]: 1 }),
    (state) => Object.setPrototypeOf(state.list[0], URL.prototype),
  ];
  for (const change of changes) assert.throws(() => run(newOwner(), change), { code: "HS_BAD_STATE" });
});
