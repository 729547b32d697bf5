import assert from "node:assert/strict";
import { test } from "node:test";

import { createSearch, normalizeText } from "../../dddk_django/static/dddk_django/palette/search.js";
import { SeededRandom } from "./random.mjs";

const WORDS = ["set", "theme", "Crème", "Straße", "cart", "call", "back", "コーヒー", "豆", "Łódź", "οδός", "42"];

const createItem = (title, keywords = "") => ({ title, keywords });
const searchTitles = (items, query) => createSearch(items)(query).map(({ title }) => title);

// Yield 500 cases of {items, search, item, query}, where `item` is one of `items`.
function* generateCases(seed) {
  const random = new SeededRandom(seed);
  const generateText = (minLength) => random.nextSample(WORDS, minLength, 3).join(" ");
  for (let iteration = 0; iteration < 500; iteration++) {
    const items = Array.from({ length: 12 }, () => createItem(generateText(1), generateText(0)));
    yield { items, search: createSearch(items), item: items[random.nextInteger(items.length)], query: generateText(1) };
  }
}

for (const [query, title] of [
  ["CREME  brulee", "Crème brûlée"],
  ["strasse", "Straße"],
  ["ｓｅｔｔｈｅｍｅ", "Set theme"],
  ["ｺｰﾋｰ", "コーヒー豆"],
  ["こーひー", "コーヒー豆"],
  ["lodz", "Łódź"],
  ["ΟΔΟΣ", "οδόσημο"],
  ["sign-in", "Sign in"],
  ["co\u00adffee", "Coffee"],
]) {
  test(`the query ${query} matches the title ${title}`, () => {
    assert.deepEqual(searchTitles([createItem("Other"), createItem(title)], query), [title]);
  });
}

test("results rank by exact title, prefix, substring, all terms in the title, then keywords", () => {
  const expected = ["Set theme", "Set theme colour", "Reset theme", "Theme settings", "Appearance"];
  const items = expected.map((title) => createItem(title, "set the theme")).reverse();
  assert.deepEqual(searchTitles(items, "set theme"), expected);
});

test("results of equal rank keep their order", () => {
  assert.deepEqual(searchTitles([createItem("Cart"), createItem("Call")], "ca"), ["Cart", "Call"]);
});

test("keywords match by prefix only", () => {
  const items = [createItem("Theme", "Change the colours")];
  assert.deepEqual(searchTitles(items, "colo"), ["Theme"]);
  assert.deepEqual(searchTitles(items, "lours"), []);
});

test("a blank query returns every item, and punctuation alone returns none", () => {
  const items = [createItem("Cart"), createItem("Help?")];
  assert.deepEqual(searchTitles(items, "  "), ["Cart", "Help?"]);
  assert.deepEqual(searchTitles(items, "?"), []);
});

test("normalization is idempotent", () => {
  for (const { query } of generateCases(1)) assert.equal(normalizeText(normalizeText(query)), normalizeText(query));
});

test("an item is found by its title and by its keywords, and an exact title ranks first", () => {
  for (const { search, item } of generateCases(2)) {
    assert.equal(search(item.title)[0].title, item.title);
    assert.ok(search(`${item.keywords} ${item.title}`).includes(item), JSON.stringify(item));
  }
});

test("case, Unicode normal form and spacing do not change the results", () => {
  for (const { search, query } of generateCases(3)) {
    for (const variant of [query.toUpperCase(), query.normalize("NFD"), ` ${query.replaceAll(" ", " \t ")} `]) {
      assert.deepEqual(search(variant), search(query), variant);
    }
  }
});

test("an additional term narrows the results, which have no duplicates", () => {
  for (const { search, item, query } of generateCases(4)) {
    const results = search(`${item.title} ${query}`);
    assert.equal(new Set(results).size, results.length);
    assert.ok(new Set(results).isSubsetOf(new Set(search(query))), query);
  }
});
