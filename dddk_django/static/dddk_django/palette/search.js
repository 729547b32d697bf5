// A search that ignores case, accents, character width and spacing.
const LETTER_REPLACEMENTS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };

export const normalizeText = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}|\p{Cf}/gu, "")
    .replace(/[ßæœøłđıς]/g, (letter) => LETTER_REPLACEMENTS[letter])
    .replace(/[ァ-ヶ]/g, (katakana) => String.fromCharCode(katakana.charCodeAt(0) - 0x60));

const extractTerms = (text) => normalizeText(text).split(/[\s\p{P}]+/u).filter(Boolean);

// Return a function that maps a query to the `items` whose `title` or `keywords` contain every term,
// best match first.
export function createSearch(items) {
  const index = items.map((item) => ({ item, title: extractTerms(item.title).join(""), keywords: extractTerms(item.keywords) }));
  return (query) => {
    const terms = extractTerms(query);
    if (!terms.length) return query.trim() ? [] : items;
    const phrase = terms.join("");
    const itemsByRank = [[], [], [], [], []];
    for (const { item, title, keywords } of index) {
      const isInTitle = (term) => title.includes(term);
      // Keywords include a long description, so they match only by prefix.
      const isInItem = (term) => isInTitle(term) || keywords.some((keyword) => keyword.startsWith(term));
      const rank = [title === phrase, title.startsWith(phrase), isInTitle(phrase), terms.every(isInTitle), terms.every(isInItem)].indexOf(true);
      itemsByRank[rank]?.push(item);
    }
    return itemsByRank.flat();
  };
}
