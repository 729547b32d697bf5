// Holds each state-changing request that an action causes, in the page or a same-origin frame, until the visitor
// approves it, and blocks cross-origin navigation.
import { enterContext, getActiveContext, installContextPropagation, setRunningContext, setUntrackedTimeout } from "./async-context.js";
import { ActionError, getWindows } from "./dom.js";
import { installDialogRecorder } from "./native-dialogs.js";
import { containsText, getEndpoint, getFormDestination, getFormEntries, getTargetName } from "./payload.js";
import { installRequestInterceptors } from "./request-interceptors.js";
import { assertNoSecrets, assertSameTab, HTMX_WRITE_SELECTOR } from "./request-prediction.js";

// Shorter text would match unrelated requests by chance.
const MIN_TRACKED_TEXT_LENGTH = 4;
const isSafeMethod = (method) => /^(get|head|options)$/i.test(method);

const createContext = (approvedEndpoints) => ({
  approvedEndpoints, startTime: performance.now(), debounceMs: 0, timerDeadline: 0, pendingCount: 0,
  isNavigating: false, hasSentRequest: false, hasLostResponse: false, error: null, errorStatus: 0,
});

class RequestGuard {
  // Requests that await approval: {url, entries, form, release(), reject()}.
  heldRequests = [];
  // The context of the running action.
  #context = null;
  // Maps each text that the agent typed, and that the visitor has not approved for sending, to its field.
  #typedTexts = new Map();
  #trustedEventCount = 0;
  #safePaths;
  #onLateRequest;
  // A frame's window outlives its documents, but its prototypes do not.
  #patchedPrototypes = new WeakSet();

  // Return the action's context. `onLateRequest` receives each request that is held after the action has ended.
  // `onSend` is called when an approved request is sent, `onQuestion` before a native question opens, and `onDialog`
  // after each native dialog.
  beginAction({ approvedEndpoints, safePaths, onLateRequest, onSend, onQuestion, onDialog, source, typedText }) {
    [this.#safePaths, this.#onLateRequest] = [safePaths, onLateRequest];
    this.#guardWindows();
    this.guardRoot(source);
    if (typedText?.length >= MIN_TRACKED_TEXT_LENGTH) this.#typedTexts.set(typedText, source);
    this.#context = { ...createContext(approvedEndpoints), source, onSend, onQuestion, onDialog, path: location.pathname, loadingWindows: new Set() };
    return setRunningContext(this.#context);
  }

  endAction() {
    // After a client-side navigation, expire the context, so that the new page's timers are not attributed to it.
    if (this.#context && this.#context.path !== location.pathname) this.#context.startTime = -Infinity;
    this.#context = setRunningContext(null);
  }

  // A window receives no event of a detached `element`, and no submit event of one in a shadow root.
  guardRoot(element) {
    const root = element.getRootNode();
    if (root.host) root.addEventListener("submit", this.#handleSubmit, true);
    if (!element.isConnected) root.addEventListener("click", this.#handleClick, true);
  }

  releaseRequests() {
    for (const request of this.heldRequests.splice(0)) request.release();
  }

  rejectRequests() {
    for (const request of this.heldRequests.splice(0)) request.reject?.();
  }

  isSafeUrl(url, safePaths = this.#safePaths) {
    return safePaths.map((path) => new URL(path, location.origin)).some(({ host, pathname }) => url.host === host && url.pathname.startsWith(pathname));
  }

  // Hold `request` and return true if it needs approval. `isBeacon` marks a request that expects no response.
  tryHoldRequest({ method, url, getEntries, isBeacon, ...request }) {
    const context = getActiveContext() ?? this.#context;
    if (!(context || this.#typedTexts.size) || this.#trustedEventCount || isSafeMethod(method) || this.isSafeUrl(url)) return false;
    const entries = getEntries();
    // Text in the page's query string has already been sent, and analytics requests repeat it.
    const isUnsent = (text) => !containsText([...new URLSearchParams(location.search)], text);
    const typedTexts = [...this.#typedTexts.keys()].filter((text) => containsText([...entries, request.body], text) && isUnsent(text));
    // Pages send many unrelated cross-origin and WebSocket messages, so those need a propagated context.
    const isCausedByAgent = url.origin === location.origin ? context : getActiveContext() && !isBeacon;
    if (!isCausedByAgent && !typedTexts.length) return false;
    const untrackTexts = () => typedTexts.forEach((text) => this.#typedTexts.delete(text));
    if (context?.approvedEndpoints.includes(getEndpoint(url))) {
      this.#reportSend(context, request);
      untrackTexts();
      return false;
    }
    const release = () => {
      untrackTexts();
      if (getActiveContext()) this.#reportSend(getActiveContext(), request);
      else enterContext(createContext([getEndpoint(url)]));
      request.release();
    };
    const heldRequest = { ...request, url, entries, release };
    if (context && context === this.#context) this.heldRequests.push(heldRequest);
    else this.#onLateRequest(heldRequest, this.#typedTexts.get(typedTexts[0]) ?? context.source ?? document.body);
    return true;
  }

  #reportSend(context, { form }) {
    context.hasSentRequest = true;
    // The page can still cancel a form's submission, so that is reported when its navigation starts.
    if (!form && context === this.#context) context.onSend();
  }

  // Record an error and return true if the navigation must be cancelled. `queryForm` is a form that uses GET.
  tryBlockNavigation(url, target, queryForm) {
    if (!this.#context || this.#trustedEventCount) return;
    try {
      assertSameTab(url, target);
      if (queryForm) assertNoSecrets(queryForm);
    } catch (error) {
      this.#context.error = error;
      return true;
    }
  }

  // Count a request as pending. Return a callback for its final status, which is 0 if there was no response.
  trackRequest(method, url) {
    const context = this.#context;
    if (!context || !(url.origin === location.origin || context.approvedEndpoints.includes(getEndpoint(url)))) return () => {};
    context.pendingCount++;
    return (status) => {
      context.pendingCount--;
      if (this.isSafeUrl(url)) return;
      if (status >= 400) context.errorStatus = status;
      context.hasLostResponse ||= !status && !isSafeMethod(method);
    };
  }

  tryHoldSubmission(form, submitter, release) {
    if (!this.#context && !getActiveContext() && !this.#typedTexts.size) return false;
    const { method, url, target } = getFormDestination(form, submitter);
    if (method === "dialog") return false;
    const request = { method, url, form, release, getEntries: () => getFormEntries(form, submitter) };
    return this.tryBlockNavigation(url, target, method === "get" && form) || this.tryHoldRequest(request);
  }

  // Make the action wait for the navigation of `view`, or of the window that `target` names.
  trackNavigation(view, target) {
    const context = this.#context;
    if (!context) return;
    if (context.hasSentRequest) context.onSend();
    view = { _top: window, _parent: view.parent }[target] ?? getWindows().find(({ name }) => target && name === target) ?? view;
    if (view === window) context.isNavigating = true;
    else if (view.frameElement && !context.loadingWindows.has(view)) {
      context.loadingWindows.add(view);
      context.pendingCount++;
      view.frameElement.addEventListener("load", () => context.loadingWindows.delete(view) && context.pendingCount--, { once: true });
    }
  }

  #guardWindows = () => {
    for (const view of getWindows()) {
      // Adding a listener again has no effect. A frame's load event does not reach the window.
      for (const target of [view.document, view !== window && view.frameElement]) target && target.addEventListener("load", this.#handleLoad, true);
      if (this.#patchedPrototypes.has(view.XMLHttpRequest.prototype)) continue;
      this.#patchedPrototypes.add(view.XMLHttpRequest.prototype);
      this.#guardWindow(view);
    }
  };

  #handleLoad = ({ target }) => target.contentWindow && this.#guardWindows();

  #guardWindow(view) {
    // The navigations of other frames, such as advertisements, are not part of the action.
    const isActionWindow = () => view === window || view === this.#context?.source.ownerDocument.defaultView;
    installContextPropagation(view);
    installRequestInterceptors(view, this);
    installDialogRecorder(view, () => !this.#trustedEventCount && this.#context);
    for (const type of ["pointerdown", "pointerup", "click", "keydown", "keypress", "keyup"]) view.addEventListener(type, (event) => this.#handleUserInput(event), true);
    view.addEventListener("submit", this.#handleSubmit, true);
    view.addEventListener("click", this.#handleClick, true);
    view.addEventListener("beforeunload", () => isActionWindow() && this.trackNavigation(view));
    view.navigation?.addEventListener("navigate", (event) => {
      if (isActionWindow() && !event.userInitiated && event.cancelable && this.tryBlockNavigation(new URL(event.destination.url))) event.preventDefault();
    });
  }

  // A request caused by the visitor's own input needs no approval, even during an action.
  #handleUserInput(event) {
    // A label forwards the agent's click to its control as a trusted event.
    if (!event.isTrusted || getActiveContext() || event.target.localName === "dddk-widget") return;
    // The visitor has taken control of the page, including the text that the agent typed.
    if (/click|keydown/.test(event.type)) this.#typedTexts.clear();
    this.#trustedEventCount++;
    setUntrackedTimeout(() => this.#trustedEventCount--);
  }

  #handleSubmit = (event) => {
    const { target: form, submitter } = event;
    const release = () => HTMLFormElement.prototype.requestSubmit.call(form, submitter);
    const checkSubmission = () => {
      if (this.tryHoldSubmission(form, submitter, release)) {
        event.preventDefault();
        event.stopImmediatePropagation();
      } else if (getFormDestination(form, submitter).method !== "dialog") this.#expectNavigation(event, form, getFormDestination(form, submitter).target);
    };
    // htmx cancels the submission of its forms, and its own request is held instead.
    const isHtmx = [form, submitter].some((element) => element?.matches(HTMX_WRITE_SELECTOR));
    if (isHtmx) form.addEventListener("submit", () => event.defaultPrevented || checkSubmission(), { once: true });
    else checkSubmission();
  };

  #handleClick = (event) => {
    if (!this.#context || this.#trustedEventCount || (event.isTrusted && !getActiveContext())) return;
    const control = event.composedPath().find((node) => node.matches?.("a[href], input[type=file]"));
    if (control?.matches("input, [download]")) {
      this.#context.error = new ActionError("file");
      return event.preventDefault();
    }
    const url = control && URL.canParse(control.href) && new URL(control.href);
    if (!url || url.protocol === "javascript:") return;
    const target = getTargetName(control);
    if (this.tryBlockNavigation(url, target)) event.preventDefault();
    else if (!url.href.includes("#") || url.href.split("#")[0] !== control.ownerDocument.URL.split("#")[0]) this.#expectNavigation(event, control, target);
  };

  // Mobile Safari does not fire beforeunload.
  #expectNavigation(event, element, target) {
    const [context, view] = [this.#context, element.ownerDocument.defaultView];
    if (context) setUntrackedTimeout(() => context === this.#context && !event.defaultPrevented && this.trackNavigation(view, target));
  }
}

export const requestGuard = new RequestGuard();
