// A snapshot truncates a long field. `read_text` expands one, so that its text reaches the model without being stored.
const PREVIEW_LENGTH = 200;
// The part of the snapshot's budget that an expanded field may use.
const BUDGET_FRACTION = 0.6;
let expansion = null;

export const getExpandedField = () => expansion?.field;

export function expandField(field, start, budget) {
  expansion = { field, start, maxLength: Math.floor(budget * BUDGET_FRACTION) };
  return "The page now shows its text.";
}

// Return the snapshot property `name` for the `text` of `field`, with a note if it is incomplete. An empty text has none.
export function describeFieldText(field, name, text) {
  if (!text) return "";
  const { start, maxLength } = expansion?.field === field && expansion.start < text.length ? expansion : { start: 0, maxLength: PREVIEW_LENGTH };
  let end = Math.min(text.length, start + maxLength);
  // An escape sequence is longer than its character.
  while (JSON.stringify(text.slice(start, end)).length > maxLength * 1.1) end = start + Math.floor((end - start) * 0.9);
  if (end < text.length && text.codePointAt(end - 1) > 0xffff) end--;
  const property = `${name}=${JSON.stringify(text.slice(start, end).toWellFormed())}`;
  return start || end < text.length ? `${property} (characters ${start}-${end} of ${text.length})` : property;
}
