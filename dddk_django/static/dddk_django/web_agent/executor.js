// Executes a page request from the server at most once, and returns its observed result.
import { isSkipped } from "../widget/private-fields.js";
import { actionPlanners } from "./actions.js";
import { enterContext } from "./async-context.js";
import { requestScriptConsent, requestSendConsent, takeApproval } from "./consent.js";
import { ActionError, findModalDialog, getActiveElement, isVisible, MAX_DETAIL_LENGTH, PAGE_ID, resolveElementId, truncateText } from "./dom.js";
import { describeFormErrors, findErrorElements, getAccessibleName } from "./element-description.js";
import { getNavigationStatus, recordPostEntries } from "./history.js";
import { addDialogs, recordDialog } from "./native-dialogs.js";
import { waitForPageIdle, waitForTimeout } from "./page-idle.js";
import { getEndpoint } from "./payload.js";
import { checkPrices } from "./price-check.js";
import { requestGuard } from "./request-guard.js";
import { getHtmxTriggerDelay } from "./request-prediction.js";
import { takeSnapshot } from "./snapshot.js";
import { findElementByText } from "./text-selection.js";
import { recordPrivateNames, redactUrl } from "./url-redaction.js";

// How long the target is highlighted before the action runs.
const HIGHLIGHT_DELAY_MS = 250;
const RELOAD_DETAIL = "The page was reloaded, which may have removed its messages. Check the outcome before you repeat this.";
let lastTarget = null;

const getRelativeUrl = () => location.pathname + location.search + location.hash;
export const getRequestKey = ({ session, turn }) => `${session}/${turn}`;
// Return whether this tab has sent the approved request of `pageRequest`, on this page or an earlier one. Return
// undefined if the action has started and a script may still send it.
export const hasSentRequest = (pageRequest, { acting }) => acting?.key === getRequestKey(pageRequest) && acting.isSent;

// `environment` is {storage, overlay, lateApprovals, signal, safePaths, onQuestion}. `storage.acting` survives a navigation,
// so that the next page returns the result of the action that loaded it.
export async function executePageRequest(pageRequest, environment) {
  const { storage } = environment;
  const result = await getResult(pageRequest, environment);
  return { ...addDialogs(result, storage, pageRequest.call), sent: hasSentRequest(pageRequest, storage) };
}

async function getResult(pageRequest, environment) {
  const { storage, signal } = environment;
  const approval = takeApproval(pageRequest, storage);
  recordPrivateNames(storage);
  recordPostEntries(storage);
  try {
    if (storage.acting?.key === getRequestKey(pageRequest)) return await getNavigationResult(storage.acting, signal);
    if (pageRequest.action === "look") return { outcome: "done" };
    if (pageRequest.approved && !approval && pageRequest.page !== PAGE_ID) throw new ActionError("lapsed");
    return await runAction(pageRequest, approval, environment);
  } catch (error) {
    if (error instanceof ActionError) return { outcome: error.outcome, detail: error.detail };
    if (!signal.aborted) console.error(error);
    return { outcome: "broken" };
  } finally {
    requestGuard.endAction();
  }
}

function resolveTarget({ action, element: elementId, page: pageId, text }) {
  if (action === "navigate" || action === "go_back") return document.body;
  if (elementId !== null) return resolveElementId(elementId, pageId);
  if (pageId !== PAGE_ID) throw new ActionError("stale");
  if (text && action !== "select_text") return findElementByText(text);
  const dialog = findModalDialog();
  const isUsable = (element) => element?.isConnected && isVisible(element) && !isSkipped(element) && (!dialog || dialog.contains(element));
  return [getActiveElement(), lastTarget].find((element) => element !== document.body && isUsable(element)) ?? dialog ?? document.body;
}

async function runAction(pageRequest, approval, { storage, overlay, lateApprovals, signal, safePaths, onQuestion }) {
  const { action, call, budget } = pageRequest;
  const isRelease = approval?.hasHeldRequests;
  const element = isRelease ? approval.source : resolveTarget(pageRequest);
  const target = isRelease ? approval.target : element === document.body ? "" : getAccessibleName(element);
  const createPlan = () => (isRelease ? { run: () => requestGuard.releaseRequests() } : actionPlanners[action](resolveTarget(pageRequest), pageRequest));
  const getRequests = ({ consent }) => (isRelease ? requestGuard.heldRequests : consent?.url && !requestGuard.isSafeUrl(consent.url, safePaths) ? [consent] : []);
  let previousSnapshot = action.startsWith("scroll") ? takeSnapshot(budget) : null;
  const isHighlighted = pageRequest.element || (pageRequest.text && action !== "select_text");
  const initialPlan = createPlan(); // Validate before the element is highlighted.
  if (!isRelease) overlay.revealElement(isHighlighted ? element : null);
  const [priceCheck] = await Promise.all([
    getRequests(initialPlan).length ? checkPrices(element, approval?.priceCheck, signal) : {},
    isHighlighted && !isRelease && waitForTimeout(HIGHLIGHT_DELAY_MS, signal),
  ]);
  signal.throwIfAborted();
  const plan = createPlan(); // The page may have changed during the delay.
  const requests = getRequests(plan);
  const consentResult = requests.length
    ? requestSendConsent(pageRequest, approval, { source: element, target, requests, priceCheck })
    : plan.consent && !plan.consent.url && requestScriptConsent(pageRequest, element, target, storage);
  if (consentResult) return consentResult;

  previousSnapshot ??= takeSnapshot(budget);
  const previousUrl = getRelativeUrl();
  recordPrivateNames(storage, element.getRootNode());
  const acting = { key: getRequestKey(pageRequest), action, from: previousUrl, target, sends: Boolean(isRelease || plan.consent) };
  storage.saveValues({ acting, showsOutcome: false });
  const context = requestGuard.beginAction({
    approvedEndpoints: requests.map(({ url }) => getEndpoint(url)),
    safePaths,
    typedText: action === "fill_input" && !approval ? pageRequest.value : null,
    source: element,
    onLateRequest: (request, source) => lateApprovals.addRequest(request, source),
    onSend: () => storage.saveValues({ acting: { ...acting, isSent: true }, showsOutcome: true }),
    onQuestion,
    onDialog(dialog) {
      recordDialog(storage, call, dialog);
      if (dialog.type === "alert") overlay.showNarration(truncateText(dialog.message, MAX_DETAIL_LENGTH));
    },
  });
  lastTarget = element;
  const previousErrors = findErrorElements();
  enterContext(context);
  const detail = truncateText((await overlay.preserveComposerFocus(() => plan.run(context))) ?? "", MAX_DETAIL_LENGTH);
  const isIdle = await waitForPageIdle(context, signal, Math.max(context.debounceMs, getHtmxTriggerDelay(element)));
  recordPrivateNames(storage);

  if (requestGuard.heldRequests.length && !signal.aborted) {
    const heldPriceCheck = await checkPrices(element, null, signal);
    signal.throwIfAborted();
    return requestSendConsent(pageRequest, null, { source: element, target, requests: requestGuard.heldRequests, priceCheck: heldPriceCheck });
  }
  if (context.error) throw context.error;
  const url = getRelativeUrl();
  const result = { target, detail, changed: takeSnapshot(budget) !== previousSnapshot, arrived: url === previousUrl ? "" : redactUrl(url) };
  if (!isIdle || context.hasLostResponse) return { ...result, outcome: "unsettled" };
  return addOutcome(result, context.errorStatus, context.hasSentRequest && describeFormErrors(previousErrors));
}

function addOutcome(result, status, formErrors) {
  if (formErrors) return { ...result, outcome: "rejected", detail: truncateText(formErrors, MAX_DETAIL_LENGTH) };
  return status >= 400 ? { ...result, outcome: "http_error", detail: `HTTP ${status}` } : { ...result, outcome: "done" };
}

async function getNavigationResult({ action, from: previousUrl, target, sends: maySend }, signal) {
  await waitForPageIdle({}, signal);
  const [navigationEntry] = performance.getEntriesByType("navigation");
  if (navigationEntry?.type === "back_forward" && action !== "go_back") throw new ActionError("broken");
  const url = getRelativeUrl();
  const result = url === previousUrl ? { changed: maySend, detail: "The same page loaded again." } : { arrived: redactUrl(url) };
  if (maySend && navigationEntry?.type === "reload") result.detail = RELOAD_DETAIL;
  return addOutcome({ target, ...result }, await getNavigationStatus(), maySend && describeFormErrors([]));
}
