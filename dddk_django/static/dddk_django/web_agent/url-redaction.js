// Redacts URLs before they are sent to the server. A GET form puts its private values in the next page's
// URL, and often in that page's links, so the tab stores the names of those fields.
import { hasAccountNumber, isPrivate, isSecretName } from "../widget/private-fields.js";
import { getFormProperty, getWindows } from "./dom.js";

const MAX_STORED_NAMES = 200;
const TOKEN_NAME = /token|jwt|nonce|signature|credential|(^|[^a-z])(sig|auth|code|(api|access)?key|session(id)?)$/i;
let privateNames = new Set();

const canAppearInUrl = ({ form }) => !form || getFormProperty(form, "method") === "get" || form.querySelector("[formmethod=get i]");

export function recordPrivateNames(storage, root) {
  const roots = root ? [root] : getWindows().map((view) => view.document);
  const fields = roots.flatMap((node) => [...node.querySelectorAll(":is(input, select, textarea)[name]")]).filter((field) => canAppearInUrl(field) && isPrivate(field));
  privateNames = new Set([...(storage.privateNames ?? []), ...privateNames, ...fields.map(({ name }) => name)]);
  storage.saveValues({ privateNames: [...privateNames].slice(-MAX_STORED_NAMES) });
}

// A random token alternates between lowercase letters, uppercase letters and digits more than a slug does.
function isToken(text) {
  const digitTransitions = text.match(/[a-z](?=\d)|\d(?=[a-z])/gi)?.length ?? 0;
  const caseTransitions = text.match(/[a-z][A-Z]/g)?.length ?? 0;
  return text.length >= 16 && (digitTransitions + caseTransitions >= 6 || /[\da-f]{24}/i.test(text));
}

export function redactUrl(url) {
  url = url.replace(/([?&#][^=&#?]+)=[^&#]+/g, (parameter, prefix) => {
    const [[name, value]] = new URLSearchParams(parameter.slice(1));
    // `value` may itself be a URL, as in ?next=.
    const isSecret = privateNames.has(name) || isSecretName(name) || TOKEN_NAME.test(name) || hasAccountNumber(value) || redactUrl(value) !== value;
    return isSecret ? `${prefix}=(private)` : parameter;
  });
  // Django's password reset links have their token in the path. Percent escapes do not count as transitions.
  return url.replace(/(?<!\/\/)(?<=[/?&#=])[^/?&#=]+/g, (segment) => (isToken(segment.replace(/%../g, "")) ? "(private)" : segment));
}
