import assert from "node:assert/strict";
import { test } from "node:test";

import { ADDED, diffWords, REMOVED, SAME } from "../../dddk_django/static/dddk_django/inline_agent/diff.js";
import { SeededRandom } from "./random.mjs";

const FRAGMENTS = ["a", "bb", "c", " ", " ", "\n", "  ", ",", "猫", "咖啡", "👍🏽", "é"];
const MARKERS = { [REMOVED]: "-", [ADDED]: "+" };

const formatParts = (parts) => parts.map(([kind, text]) => (kind === SAME ? text : `[${MARKERS[kind]}${text}]`)).join("");
const joinPartsExcept = (parts, excludedKind) => parts.map(([kind, text]) => (kind === excludedKind ? "" : text)).join("");

function generateTextPairs(seed) {
  const random = new SeededRandom(seed);
  const generateText = () => random.nextSample(FRAGMENTS, 0, 13).join("");
  return Array.from({ length: 2_000 }, () => [generateText(), generateText()]);
}

function computeLcsLength(oldWords, newWords) {
  let previousRow = Array(newWords.length + 1).fill(0);
  for (const oldWord of oldWords) {
    const row = [0];
    newWords.forEach((newWord, index) => {
      row.push(oldWord === newWord ? previousRow[index] + 1 : Math.max(row[index], previousRow[index + 1]));
    });
    previousRow = row;
  }
  return previousRow.at(-1);
}

for (const [oldText, newText, expected] of [
  ["teh cat sat", "the cat sat", "[-teh][+the] cat sat"],
  ["a big old dog", "a small young dog", "a [-big old][+small young] dog"],
  ["a very good dog", "a good dog", "a [-very ]good dog"],
  ["hello world", "hello, world", "hello[+,] world"],
  ["我喜欢咖啡", "我喜欢音乐", "我喜欢[-咖啡][+音乐]"],
  ["hi 👨‍👩‍👧 🇯🇵", "hi 👨‍👩‍👦 🇯🇵", "hi [-👨‍👩‍👧][+👨‍👩‍👦] 🇯🇵"],
]) {
  test(`changes are whole words: ${expected}`, () => {
    assert.equal(formatParts(diffWords(oldText, newText)), expected);
  });
}

test("a partial diff omits the old text after the last match", () => {
  assert.equal(formatParts(diffWords("teh cat sat down", "the cat ", true)), "[-teh][+the] cat ");
});

test("a complete diff reconstructs both texts", () => {
  for (const [oldText, newText] of generateTextPairs(8)) {
    const parts = diffWords(oldText, newText);
    assert.deepEqual([joinPartsExcept(parts, ADDED), joinPartsExcept(parts, REMOVED)], [oldText, newText]);
  }
});

test("a partial diff reconstructs the new text and a prefix of the old text", () => {
  for (const [oldText, newText] of generateTextPairs(8)) {
    const parts = diffWords(oldText, newText, true);
    assert.equal(joinPartsExcept(parts, REMOVED), newText);
    assert.ok(oldText.startsWith(joinPartsExcept(parts, ADDED).trimEnd()), JSON.stringify([oldText, newText]));
  }
});

test("parts are not empty, and adjacent parts differ in kind", () => {
  for (const [oldText, newText] of generateTextPairs(9)) {
    const parts = diffWords(oldText, newText);
    assert.ok(parts.every(([kind, text], index) => text && kind !== parts[index - 1]?.[0]), JSON.stringify(parts));
  }
});

test("the unchanged words are a longest common subsequence", () => {
  const random = new SeededRandom(10);
  const generateWords = () => random.nextSample(["a", "b", "c", "d"], 0, 12);
  for (let iteration = 0; iteration < 1_000; iteration++) {
    const [oldWords, newWords] = [generateWords(), generateWords()];
    const parts = diffWords(oldWords.join(" "), newWords.join(" "));
    const unchangedWords = parts.flatMap(([kind, text]) => (kind === SAME && text.match(/\w/g)) || []);
    assert.equal(unchangedWords.length, computeLcsLength(oldWords, newWords), formatParts(parts));
  }
});

const LONG_TEXT = Array.from({ length: 10_000 }, (_, index) => `w${index}`).join(" ");

test("a single change in a long text is isolated", () => {
  const changes = diffWords(LONG_TEXT, LONG_TEXT.replace("w5000", "x")).filter(([kind]) => kind !== SAME);
  assert.deepEqual(changes, [[REMOVED, "w5000"], [ADDED, "x"]]);
});

test("a text above the edit limit is replaced whole", () => {
  const kinds = diffWords(LONG_TEXT, LONG_TEXT.replaceAll("w", "v")).map(([kind]) => kind);
  assert.deepEqual(kinds, [REMOVED, ADDED]);
});
