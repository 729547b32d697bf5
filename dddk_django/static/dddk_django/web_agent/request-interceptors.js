// Patches the network APIs of one window, so that the request guard decides when each request is sent.
import { enterContext, getActiveContext, patchMethod, propagateContext } from "./async-context.js";
import { getBodyEntries, getTargetName } from "./payload.js";

export function installRequestInterceptors(view, guard) {
  const resolveUrl = (url) => new URL(url, view.document.baseURI);
  const tryHoldRequest = (request) => guard.tryHoldRequest({ method: "post", getEntries: () => getBodyEntries(request.body), ...request });

  patchMethod(view, "fetch", (callOriginal, input, options) => {
    if (!URL.canParse(input?.url ?? input, view.document.baseURI)) return callOriginal();
    const url = resolveUrl(input?.url ?? input);
    const [method = "get", body, isBeacon] = ["method", "body", "keepalive"].map((name) => options?.[name] ?? input?.[name]);
    const sendRequest = () => {
      const [onEnd, response] = [guard.trackRequest(method, url), propagateContext(callOriginal())];
      response.then(({ status, type }) => onEnd(type.startsWith("opaque") ? 200 : status), () => onEnd(0));
      return response;
    };
    return new view.Promise((resolveFetch, rejectFetch) => {
      const release = () => resolveFetch(sendRequest());
      const reject = () => rejectFetch(new DOMException("The visitor did not approve this request.", "AbortError"));
      if (!tryHoldRequest({ method, url, body, isBeacon, release, reject })) release();
    });
  });

  const xhrTargets = new WeakMap();
  patchMethod(view.XMLHttpRequest.prototype, "open", function (callOriginal, method, url) {
    callOriginal();
    xhrTargets.set(this, { method, url: resolveUrl(url) });
  });
  patchMethod(view.XMLHttpRequest.prototype, "send", function (callOriginal, body) {
    if (!xhrTargets.has(this)) return callOriginal();
    const { method, url } = xhrTargets.get(this);
    const release = () => {
      const context = getActiveContext();
      if (context) this.addEventListener("readystatechange", () => enterContext(context));
      callOriginal();
      const onEnd = guard.trackRequest(method, url);
      if (this.readyState === this.DONE) onEnd(this.status);
      else this.addEventListener("loadend", () => onEnd(this.status), { once: true });
    };
    const reject = () => ["abort", "loadend"].forEach((type) => this.dispatchEvent(new ProgressEvent(type)));
    if (!tryHoldRequest({ method, url, body, release, reject })) release();
  });

  patchMethod(view.Navigator.prototype, "sendBeacon", (release, url, body) => tryHoldRequest({ url: resolveUrl(url), body, isBeacon: true, release }) || release());
  patchMethod(view.WebSocket.prototype, "send", function (release, body) {
    if (!tryHoldRequest({ url: new URL(this.url), body, release })) release();
  });
  patchMethod(view, "open", (callOriginal, url, target) => (guard.tryBlockNavigation(resolveUrl(url ?? ""), target || "_blank") ? null : callOriginal()));
  for (const [{ prototype }, name] of [[view.HTMLElement, "click"], [view.HTMLFormElement, "requestSubmit"]]) {
    patchMethod(prototype, name, function (callOriginal) {
      guard.guardRoot(this);
      callOriginal();
    });
  }
  patchMethod(view.HTMLFormElement.prototype, "submit", function (callOriginal) {
    const release = () => {
      callOriginal();
      guard.trackNavigation(view, getTargetName(this));
    };
    if (!guard.tryHoldSubmission(this, null, release)) release();
  });
}
