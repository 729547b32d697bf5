// Approvals for requests that were held after their action had ended. No run waits for the answer, so the
// server only renders the card, and this module handles its buttons.
import { createElement } from "../widget/utils.js";
import { describeRequests } from "./consent.js";
import { getAccessibleName } from "./element-description.js";
import { waitForTimeout } from "./page-idle.js";
import { formatEndpoint } from "./payload.js";
import { describePrices } from "./price-check.js";

// Limits the frame rate for a page that sends many requests, and the retries while offline.
const RENDER_INTERVAL_MS = 1_000;

export class LateApprovals {
  #app;
  // By endpoint: {requests, source, card, isRendering}. Each endpoint has one card.
  #approvals = new Map();
  #htmlByEndpoint = new Map();

  constructor(app) {
    this.#app = app;
    app.on("frame", (frame) => "late_approval" in frame && this.#htmlByEndpoint.set(frame.to, frame.late_approval));
  }

  async addRequest(request, source) {
    const { signal } = this.#app;
    if (signal.aborted) return request.reject?.();
    const endpoint = formatEndpoint(request).slice(0, 500).toWellFormed();
    if (!this.#approvals.has(endpoint)) this.#approvals.set(endpoint, { requests: [] });
    const approval = Object.assign(this.#approvals.get(endpoint), { source });
    approval.requests.push(request);
    if (approval.isRendering) return;
    approval.isRendering = true;
    let renderedRequest;
    while (approval.requests.length && renderedRequest !== approval.requests.at(-1) && !signal.aborted) {
      const requests = [...approval.requests];
      if (await this.#renderCard(endpoint, approval, requests)) renderedRequest = requests.at(-1);
      await waitForTimeout(RENDER_INTERVAL_MS, signal);
    }
    approval.isRendering = false;
  }

  // Show a card with the latest value of each field in `requests`. Return false if the server did not render it.
  async #renderCard(endpoint, approval, requests) {
    const [app, { source }] = [this.#app, approval];
    const fields = [...new Map(describeRequests(requests, source).fields)];
    const target = source === document.body ? "" : getAccessibleName(source);
    const { ok } = await app.send({ type: "late_approval", target, request: { to: endpoint, fields, ...describePrices(source, {}) } });
    if (!ok || !this.#htmlByEndpoint.has(endpoint)) return false;
    const card = createElement("template", { innerHTML: this.#htmlByEndpoint.get(endpoint) }).content.querySelector(".sheet");
    card.classList.add("open");
    card.addEventListener("submit", (event) => {
      event.preventDefault();
      card.remove();
      // A request that arrived after this card was rendered gets the next card.
      const shownRequests = approval.requests.filter((request) => requests.includes(request));
      approval.requests = approval.requests.slice(shownRequests.length);
      for (const request of shownRequests) request[event.submitter.value === "approve" ? "release" : "reject"]?.();
    });
    if (!approval.requests.includes(requests.at(-1))) return true;
    if (approval.card?.isConnected) approval.card.replaceWith(card);
    else {
      app.getElement("subtitle").append(card);
      app.announce(card.ariaLabel);
    }
    approval.card = card;
    return true;
  }
}
