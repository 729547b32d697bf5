// A word-level diff for any writing system, in bounded time.
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
// The search is quadratic in the edit count. Above this count the whole text is replaced.
const MAX_EDITS = 2_000;
export const [SAME, REMOVED, ADDED] = ["same", "removed", "added"];

// Each word includes its trailing whitespace, because separate space tokens would match everywhere.
function splitWords(text) {
  const tokens = [];
  for (const { segment } of segmenter.segment(text)) {
    if (tokens.length && !segment.trim()) tokens.at(-1).space += segment;
    else tokens.push({ word: segment, space: "" });
  }
  return tokens;
}

const joinWords = (tokens) => tokens.map(({ word, space }) => word + space).join("");

// Myers' algorithm. Return the [oldIndex, newIndex] pairs of the unchanged tokens, in reverse order.
// If `isPartial`, the path need not reach the end of `oldTokens`.
function findMatches(oldTokens, newTokens, isPartial) {
  // trace[edits][index] is the furthest x on the diagonal 2 * index - edits.
  const trace = [];
  const isInsertion = (previous, edits, index) => index === 0 || (index < edits && previous[index - 1] < previous[index]);
  for (let edits = 0; edits <= MAX_EDITS; edits++) {
    let previous = trace.at(-1) ?? [0];
    trace.push(new Int32Array(edits + 1));
    for (let index = edits; index >= 0; index--) {
      let x = isInsertion(previous, edits, index) ? previous[index] : previous[index - 1] + 1;
      let y = x - (2 * index - edits);
      while (x < oldTokens.length && y < newTokens.length && oldTokens[x].word === newTokens[y].word) x++, y++;
      trace[edits][index] = x;
      if (y !== newTokens.length || (isPartial ? x > oldTokens.length : x !== oldTokens.length)) continue;
      const matches = [];
      for (; edits >= 0; edits--) {
        previous = trace[edits - 1] ?? [0];
        const wasInsertion = isInsertion(previous, edits, index);
        const startX = wasInsertion ? previous[index] : previous[index - 1] + 1;
        for (x = trace[edits][index] - 1; x >= startX; x--) matches.push([x, x - (2 * index - edits)]);
        if (!wasInsertion) index--;
      }
      return matches;
    }
  }
  return [];
}

// Return [kind, text] pairs. If `isPartial`, `newText` is still streaming, and the part of `oldText`
// after the last match is omitted.
export function diffWords(oldText, newText, isPartial = false) {
  const [oldTokens, newTokens] = [splitWords(oldText), splitWords(newText)];
  const parts = [];
  const appendPart = (kind, text) => {
    if (parts.at(-1)?.[0] === kind) parts.at(-1)[1] += text;
    else if (text) parts.push([kind, text]);
  };
  const matches = [...findMatches(oldTokens, newTokens, isPartial).reverse(), [oldTokens.length, newTokens.length]];
  let [oldStart, newStart] = [0, 0];
  for (const [oldIndex, newIndex] of matches) {
    const isOmitted = isPartial && oldIndex === oldTokens.length;
    // The text between two matched words starts with the whitespace after the first.
    const [oldSpace, newSpace] = [oldTokens[oldStart - 1]?.space ?? "", newTokens[newStart - 1]?.space ?? ""];
    const prefix = isOmitted || oldSpace === newSpace ? newSpace : "";
    const removed = isOmitted ? "" : (oldSpace + joinWords(oldTokens.slice(oldStart, oldIndex))).slice(prefix.length);
    const added = (newSpace + joinWords(newTokens.slice(newStart, newIndex))).slice(prefix.length);
    const suffixStart = removed.endsWith(" ") && added.endsWith(" ") ? -1 : Infinity;
    appendPart(SAME, prefix);
    appendPart(REMOVED, removed.slice(0, suffixStart));
    appendPart(ADDED, added.slice(0, suffixStart));
    appendPart(SAME, added.slice(suffixStart) + (newTokens[newIndex]?.word ?? ""));
    [oldStart, newStart] = [oldIndex + 1, newIndex + 1];
  }
  return parts;
}
