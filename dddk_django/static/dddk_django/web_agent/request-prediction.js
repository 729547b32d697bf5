// Predicts from markup which request an action would send. request-guard.js intercepts the others.
import { findClosest, isPrivate, isSecret } from "../widget/private-fields.js";
import { ActionError, getFormProperty, getWindows } from "./dom.js";
import { getAccessibleName, resolveControl } from "./element-description.js";
import { getFormDestination, getFormEntries, getTargetName } from "./payload.js";

const buildHtmxSelector = (...names) => names.flatMap((name) => [`[hx-${name}]`, `[data-hx-${name}]`]).join();
export const HTMX_WRITE_SELECTOR = buildHtmxSelector("post", "put", "patch", "delete");
const HTMX_REQUEST_SELECTOR = `${buildHtmxSelector("get")}, ${HTMX_WRITE_SELECTOR}`;
const NATIVE_CONTROL_SELECTOR = "input:not([type=button]), select, textarea, label, summary, [type=reset], [popovertarget], [commandfor], [contenteditable]";

// Controls that open a menu, a tab, a dialog or a date picker, or that select a value in one.
const TOGGLE_TYPES = ["dropdown", "tab", "pill", "list", "collapse", "modal", "offcanvas"];
const DISCLOSURE_SELECTOR = [
  "[aria-haspopup]:not([aria-haspopup=false]), [aria-expanded], [role=tab], [role=combobox], [role=option]",
  ...TOGGLE_TYPES.map((type) => `[data-bs-toggle=${type}], [data-toggle=${type}]`),
].join();
const DATE_PICKER_SELECTOR = ":is([class*=datepicker i], [class*=date-picker i], [class*=flatpickr], .datetimeshortcuts, .calendarbox, .clockbox):not(html, body)";

export const isSubmitter = (element) => element.form && /^(submit|image)$/.test(element.type);

// Throw if `url` is cross-origin, or if `target` names another browsing context.
export function assertSameTab(url, target) {
  if (url.origin !== location.origin) throw new ActionError("off_site");
  if (target && !/^_(self|top|parent)$/i.test(target) && !getWindows().some(({ name }) => name === target)) throw new ActionError("new_tab");
}

// A script cannot block a server's redirect, so throw if a parameter of `url` requests a cross-origin one.
export function assertNoExternalRedirect(url) {
  for (const [name, value] of url.searchParams) {
    const isRedirect = /next|return|redirect|continue|target|dest|^(go)?to$|ur[li]$/i.test(name) && URL.canParse(value, url);
    if (isRedirect && ![location.origin, "null"].includes(new URL(value, url).origin)) throw new ActionError("off_site");
  }
}

// A GET request would expose a secret in the address bar, the history and the server's logs.
export function assertNoSecrets(form) {
  const hasSecretValue = (field) => field.name && field.value && field.type !== "hidden" && !field.disabled && isSecret(field);
  if ([...getFormProperty(form, "elements")].some(hasSecretValue)) throw new ActionError("private_form");
}

function assertValid(form) {
  const invalidFields = [...getFormProperty(form, "elements")].filter((field) => field.willValidate && !field.validity.valid);
  // `validationMessage` may quote the value.
  const describeError = (field) =>
    isPrivate(field) ? "A private field, which the visitor must fill in." : `${getAccessibleName(field)}: ${field.validationMessage}`;
  if (invalidFields.length) throw new ActionError("invalid", invalidFields.map(describeError).join(" "));
}

// Each `predict` function returns what needs the visitor's consent: {url, entries, form} for a request,
// {} for a script with unknown effects, or undefined.
export function predictScript(element) {
  const control = findClosest(element, `a, button, input, [role]:not([role=none], [role=presentation], [role=img]), ${DISCLOSURE_SELECTOR}`);
  return control?.matches(DISCLOSURE_SELECTOR) || findClosest(element, `[data-dddk-safe], ${DATE_PICKER_SELECTOR}`) ? undefined : {};
}

export function predictInlineHandler(element, ...eventTypes) {
  const attributePattern = new RegExp(`^(on|(data-)?hx-on[:-])(${eventTypes.join("|")})$`);
  return element.getAttributeNames().some((name) => attributePattern.test(name)) ? predictScript(element) : undefined;
}

export function predictSubmit(form, submitter) {
  const { method, url, target } = getFormDestination(form, submitter);
  if (method === "dialog") return predictScript(form);
  assertSameTab(url, target);
  if (!getFormProperty(form, "noValidate") && !submitter?.formNoValidate) assertValid(form);
  if (method === "get" && !form.matches(HTMX_WRITE_SELECTOR) && !submitter?.matches(HTMX_WRITE_SELECTOR)) assertNoSecrets(form);
  // htmx computes its own URL and values, so the request guard intercepts its request instead.
  if (form.matches(HTMX_REQUEST_SELECTOR) || submitter?.matches(HTMX_REQUEST_SELECTOR)) return;
  if (method !== "get") return { url, entries: getFormEntries(form, submitter), form };
  return predictInlineHandler(form, "submit") ?? (submitter && predictInlineHandler(submitter, "click"));
}

export function predictClick(element) {
  const control = resolveControl(element);
  if (control.type === "file") throw new ActionError("file");
  const button = findClosest(control, "button") ?? control;
  if (isSubmitter(button)) return predictSubmit(button.form, button);
  const link = findClosest(element, "a[href]");
  const href = link?.getAttribute("href").trim();
  const isNavigation = link && href !== "#" && !/^javascript:/i.test(href);
  if (isNavigation) {
    const url = new URL(href, link.baseURI);
    assertSameTab(url, getTargetName(link));
    assertNoExternalRedirect(url);
    if (link.hasAttribute("download")) throw new ActionError("file");
    // The browser sends a ping as a POST request that no script can hold.
    const pingUrl = (link.ping ?? "").split(/\s+/).find((ping) => ping && URL.canParse(ping, link.baseURI));
    if (pingUrl) return { url: new URL(pingUrl, link.baseURI), entries: [] };
  }
  const isPredictable =
    (isNavigation && (link === element || !element.matches("button"))) || control.matches(`${NATIVE_CONTROL_SELECTOR}, ${HTMX_REQUEST_SELECTOR}`);
  return isPredictable ? predictInlineHandler(control, "click", "change", "input") : predictScript(element);
}

// Return the longest hx-trigger delay, in milliseconds, that an event on `element` can start.
export function getHtmxTriggerDelay(element) {
  const delays = [...element.getRootNode().querySelectorAll(buildHtmxSelector("trigger"))].flatMap((htmxElement) => {
    const trigger = htmxElement.getAttribute("hx-trigger") ?? htmxElement.dataset.hxTrigger;
    const isListening = htmxElement.contains(element) || trigger.includes("from:");
    return isListening ? [...trigger.matchAll(/delay:([\d.]+)(s?)/g)].map(([, amount, unit]) => amount * (unit ? 1000 : 1)) : [];
  });
  return Math.max(0, ...delays);
}
