// What the visitor has been asked to approve, and whether an approval still covers what an action would do.
import { MAX_DETAIL_LENGTH, truncateText } from "./dom.js";
import { buildPayloadRows, formatEndpoint } from "./payload.js";
import { describePrices, getPriceFingerprint } from "./price-check.js";
import { requestGuard } from "./request-guard.js";

const MAX_ROW_COUNT = 400;
const MAX_GRANTED_PATHS = 50;
// {call, source, isScript, path}, or {call, source, target, hasHeldRequests, fingerprint, priceCheck}.
let pendingApproval = null;

export const getApprovalSource = () => pendingApproval?.source;
export const isAwaitingApproval = (form) => pendingApproval?.source.form === form;
// Return whether approving `call` would still do what the visitor was shown.
export const canApprove = (call) =>
  pendingApproval?.call === call && (pendingApproval.hasHeldRequests ? requestGuard.heldRequests.length > 0 : pendingApproval.source.isConnected);

export function discardApproval() {
  pendingApproval = null;
  requestGuard.rejectRequests();
}

// Return the pending approval if the visitor has given it for `pageRequest`, and otherwise discard it.
export function takeApproval({ approved, call, task }, storage) {
  const approval = approved && pendingApproval?.call === call ? pendingApproval : null;
  if (pendingApproval && !approval) discardApproval();
  pendingApproval = null;
  if (approval?.isScript) storage.saveValues({ scriptGrant: { task, paths: [...getGrantedPaths(task, storage), approval.path].slice(-MAX_GRANTED_PATHS) } });
  return approval;
}

const getGrantedPaths = (task, { scriptGrant }) => (scriptGrant && scriptGrant.task === task ? scriptGrant.paths : []);

// Return a "consent" result unless the visitor has allowed this task to use the page's scripted controls.
export function requestScriptConsent({ call, task }, source, target, storage) {
  if (getGrantedPaths(task, storage).includes(location.pathname)) return;
  pendingApproval = { call, source, isScript: true, path: location.pathname };
  return { outcome: "consent", target, consent: {} };
}

// Return a "consent" result unless `approval` was given for these requests and prices.
export function requestSendConsent({ call }, approval, { source, target, requests, priceCheck }) {
  // The fingerprint contains private values, and must not leave the browser.
  const payloads = requests.map(({ url, entries }) => [url, entries.map(([name, value]) => [name, value?.name ?? value])]);
  const fingerprint = JSON.stringify([payloads, getPriceFingerprint(source), target]);
  if (approval?.fingerprint === fingerprint && approval.source === source && !priceCheck.hasChanged) return;
  pendingApproval = { call, source, target, fingerprint, priceCheck, hasHeldRequests: requests === requestGuard.heldRequests };
  return { outcome: "consent", target, consent: { ...describeRequests(requests, source), ...describePrices(source, priceCheck) } };
}

// Return the destination and the fields of `requests`, in the form of the server's PendingRequest.
export function describeRequests(requests, source) {
  const endpoints = truncateText([...new Set(requests.map(formatEndpoint))].join(", "), MAX_DETAIL_LENGTH);
  return { to: endpoints, fields: requests.flatMap(({ entries, form }) => buildPayloadRows(entries, source, form)).slice(-MAX_ROW_COUNT) };
}
