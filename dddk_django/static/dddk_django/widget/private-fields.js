// Detects the fields whose values no agent may read. inline.js loads it on every page, so it has no imports.
export const SKIP_SELECTOR = "[data-dddk-skip]";
export const getComposedParent = (node) => node.assignedSlot ?? node.parentElement ?? (node.parentNode === document ? null : node.parentNode?.host ?? node.parentNode?.defaultView?.frameElement);

// Return `element` or its nearest ancestor that satisfies `predicate`, across slots, shadow roots and frames.
export function findAncestor(element, predicate) {
  while (element && !predicate(element)) element = getComposedParent(element);
  return element;
}

export const findClosest = (element, selector) => findAncestor(element, (ancestor) => ancestor.matches(selector));
export const isSkipped = (element) => Boolean(findClosest(element, SKIP_SELECTOR));

const SECRET_AUTOCOMPLETE = /password|one-time-code|\bcc-/;
const SECRET_NAME =
  /passw|pwd|pass ?(word|code|phrase)|\b(pass|pin|t?otp|cv[vc] ?2?|csc|2 ?fa|mfa|secret)\b|\b(card|cc) ?(num|no\b|exp|code)|credit ?card|(security|verification|one ?time|auth\w*|sms) ?code/;
const secretFields = new WeakSet();
// By field, the value that the agent entered. The agent knows it already, and the visitor must see it to approve it.
export const agentValues = new WeakMap();

// A password field stays secret when a "show" button changes its type to text.
new MutationObserver((records) => {
  for (const { target, oldValue } of records) if (oldValue?.toLowerCase() === "password") secretFields.add(target);
}).observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });

export const isSecretName = (name) => SECRET_NAME.test(name.replace(/([a-z])([A-Z\d])/g, "$1 $2").replace(/[_\-.[\]]/g, " ").toLowerCase());

function isCardNumber(digits) {
  if (!/^\d{13,19}$/.test(digits)) return false;
  const luhnTerms = [...digits].reverse().map((digit, index) => (index % 2 ? ((digit * 2) % 10) + (digit > 4) : +digit));
  return luhnTerms.reduce((sum, term) => sum + term) % 10 === 0;
}

const isIban = (code) =>
  /^[a-z]{2}\d\d[a-z\d]{11,30}$/i.test(code) &&
  BigInt([...(code.slice(4) + code.slice(0, 4))].map((character) => parseInt(character, 36)).join("")) % 97n === 1n;

// Return whether `text` contains a card number or an IBAN, with any grouping and any surrounding text.
export function hasAccountNumber(text) {
  const groups = text.normalize("NFKC").replace(/[\s.\p{Pd}]+/gu, " ").match(/[a-z\d]+|[^a-z\d ]/gi) ?? [];
  return groups.some((firstGroup, start) => {
    if (!/^([a-z]{2})?\d/i.test(firstGroup)) return false;
    let candidate = "";
    return groups.slice(start, start + 19).some((group) => isCardNumber((candidate += group)) || isIban(candidate));
  });
}

// Many sites omit `autocomplete`, so the name, id, placeholder and labels of `field` are checked too.
function isSecretField(field) {
  if (secretFields.has(field)) return true;
  const autocomplete = (field.getAttribute("autocomplete") ?? "").toLowerCase();
  const label = (field.labels?.[0]?.textContent ?? "").replace(/\s+/g, " ").trim().slice(0, 40);
  const names = [field.name, field.id, field.ariaLabel, field.placeholder, label].join(" ");
  const isMatch =
    /password|hidden/.test(field.type) ||
    SECRET_AUTOCOMPLETE.test(autocomplete) ||
    (autocomplete !== "postal-code" && !/email|search/.test(field.type) && isSecretName(names)) ||
    /disc|circle|square/.test(getComputedStyle(field).webkitTextSecurity);
  if (isMatch) secretFields.add(field);
  return isMatch;
}

// `text` is the part of the value that would be read, by default all of it.
export function isSecret(field, text) {
  if (field.isContentEditable) text ??= field.innerText;
  else if (!field.matches("input, select, textarea") || /checkbox|radio|submit|button|reset|image/.test(field.type)) return false;
  else if (isSecretField(field)) return true;
  text ??= field.value;
  return text !== agentValues.get(field) && hasAccountNumber(text);
}

export const isPrivate = (field, text) => isSecret(field, text) || isSkipped(field);
