// The WebAgent's effect module. It runs the server's page requests for this tab, one at a time.
import { getDialogMount } from "./widget/dialog-mount.js";
import { canApprove, discardApproval, getApprovalSource, isAwaitingApproval } from "./web_agent/consent.js";
import { PAGE_ID } from "./web_agent/dom.js";
import { installEventShield } from "./web_agent/event-shield.js";
import { executePageRequest, getRequestKey, hasSentRequest } from "./web_agent/executor.js";
import { LateApprovals } from "./web_agent/late-approvals.js";
import { TaskOverlay } from "./web_agent/overlay.js";
import { waitForTimeout } from "./web_agent/page-idle.js";
import { requestGuard } from "./web_agent/request-guard.js";
import { takeSnapshot } from "./web_agent/snapshot.js";
import { recordPrivateNames, redactUrl } from "./web_agent/url-redaction.js";

const APPROVAL_POLL_MS = 500;
// Without these APIs, a page cannot distinguish its tab being closed from a navigation.
const HAS_NAVIGATION_ACTIVATION = "onpageswap" in window && Boolean(globalThis.navigation?.activation);

// This state is at module level, because a boosted link replaces the widget during an action.
let queueTail = Promise.resolve();
let queueLength = 0;
let queueController = new AbortController();
// {key, turn, result, isRunning, needsConsent, controller}. The server resends the request to each new socket.
let lastExecution = null;
const controllersByApp = new WeakMap();

function enqueueJob(runJob, overlay) {
  queueLength++;
  const { signal } = queueController;
  const result = queueTail.then(() => runJob(signal));
  queueTail = result.catch(console.error).then(() => --queueLength || lastExecution?.needsConsent || overlay.scheduleClear());
  return result;
}

// Connects one widget instance to the running task.
class TaskController {
  #app;
  #overlay;
  #lateApprovals;
  #hasState = false;
  // The latest page request that has a wait, on this page.
  #waitRequest = null;
  #waitTurn = null;
  #taskId = null;
  #approval = null;

  constructor(app, labels) {
    this.#app = app;
    this.#overlay = new TaskOverlay(app, labels);
    this.#lateApprovals = new LateApprovals(app);
    installEventShield(app);
    const captureOptions = { capture: true, signal: app.signal };
    this.#hasState = app.socket.isReady;
    app.on("frame", (frame) => {
      if (!("busy" in frame)) return;
      this.#hasState = true;
      // The widget passes a frame's effects to this module only after the event.
      this.#waitTurn = frame.effects?.findLast(({ module, detail }) => module === "web" && !detail.say)?.detail.turn ?? this.#waitTurn;
      this.#syncState();
    });
    app.on("forget", () => this.#abortJobs());
    const stopReply = app.actions.stop;
    app.actions.stop = () => (this.#overlay.isTaskActive ? this.#stopTask() : stopReply());
    addEventListener("keydown", (event) => this.#handleKeydown(event), captureOptions);
    app.listen(window, "pagehide", () => recordPrivateNames(app.memory));
    // The visitor may submit the page's form instead of clicking Approve.
    addEventListener("submit", ({ target }) => this.#approval && isAwaitingApproval(target) && (this.#approval.isSubmitted = true), captureOptions);
    // pageswap fires only on a navigation, and has `activation` only if the destination is same-origin.
    let hasSwapped = false;
    app.listen(window, "pageswap", ({ activation }) => {
      hasSwapped = true;
      if (HAS_NAVIGATION_ACTIVATION && !activation) this.#sendLeftFrame("elsewhere");
      else if (this.#approval) this.#sendLeftFrame(activation?.navigationType === "reload" ? "reloaded" : "lapsed", this.#approval.turn);
    });
    app.on("pagehide", ({ persisted }) => {
      if (HAS_NAVIGATION_ACTIVATION && !hasSwapped && !persisted) this.#sendLeftFrame("closed");
      else if (!hasSwapped && this.#approval) this.#sendLeftFrame("lapsed", this.#approval.turn);
    });
  }

  // If this tab owns the task, the server ends it or, after a reload, requests a new snapshot.
  #sendLeftFrame(reason, turn) {
    const { socket, state } = this.#app;
    if (this.#approval?.isSubmitted) reason = "sent";
    if (socket.isReady && (state.busy || state.open.length)) socket.sendFrame({ type: "left", session: state.session, why: reason, turn });
  }

  // Poll while `approval` is open, and withdraw it once its element or its held requests are gone.
  async #monitorApproval(approval) {
    const { signal } = this.#app;
    if (!approval.call) return;
    this.#approval = approval;
    // The previous page may have been unable to report the reload.
    const reason = !lastExecution && performance.getEntriesByType("navigation")[0]?.type === "reload" ? "reloaded" : "lapsed";
    while (this.#approval === approval && !signal.aborted && this.#app.state.open.includes(approval.turn)) {
      if (!canApprove(approval.call)) this.#sendLeftFrame(reason, approval.turn);
      await waitForTimeout(APPROVAL_POLL_MS, signal);
    }
    if (this.#approval === approval) this.#approval = null;
  }

  // `pageRequest` has no `turn` if the tab remembers the task from its previous page.
  handleRequest(pageRequest) {
    const { element, memory } = this.#app;
    const { task, tab, words, turn, asking, say } = pageRequest;
    if (!turn && this.#taskId) return;
    if (turn && !say) [this.#waitRequest, this.#waitTurn] = [pageRequest, Math.max(turn, this.#waitTurn)];
    // The loader records an Escape that was pressed before this module knew of the task.
    if (task !== this.#taskId && element.lastKey === "Escape") memory.saveValues({ stopped: task });
    element.lastKey = null;
    this.#taskId = task;
    this.#hasState ||= Boolean(turn);
    this.#overlay.isTaskActive = true;
    memory.saveValues({ task: { task, tab, words } });
    // A request may race with the visitor's Stop, or the stop frame may have been lost with its connection.
    if (task && memory.stopped === task) turn && this.#stopTask();
    else if (asking) this.#monitorApproval(pageRequest);
    else if (say) enqueueJob((signal) => this.#overlay.playNarration(pageRequest, signal), this.#overlay);
    else if (turn) this.#executeAndReply(pageRequest);
    this.#syncState();
  }

  async #executeAndReply(pageRequest) {
    const { session, turn, budget } = pageRequest;
    const [app, overlay, key] = [this.#app, this.#overlay, getRequestKey(pageRequest)];
    if (lastExecution?.key !== key) {
      const execution = (lastExecution = { key, turn, isRunning: true, controller: new AbortController() });
      const safePaths = [...pageRequest.safe, app.element.dataset.url, app.settings.socket];
      execution.result = enqueueJob(async (queueSignal) => {
        const signal = AbortSignal.any([queueSignal, execution.controller.signal]);
        // A frame without an id is sent synchronously, before the dialog blocks the page.
        const onQuestion = () => app.socket.isReady && app.socket.sendFrame({ type: "page_question", turn });
        const environment = { storage: app.memory, overlay, lateApprovals: this.#lateApprovals, signal, safePaths, onQuestion };
        const result = !signal.aborted && (await executePageRequest(pageRequest, environment));
        Object.assign(execution, { isRunning: false, needsConsent: result.outcome === "consent" });
        if (execution.needsConsent) overlay.clearNarration();
        return !signal.aborted && result;
      }, overlay);
    }
    const result = await lastExecution.result;
    if (!result || app.signal.aborted) return;
    const pageState = { page: PAGE_ID, url: redactUrl(location.href), title: document.title.slice(0, 200).toWellFormed(), text: takeSnapshot(budget) };
    // An open panel shows the approval in its thread.
    if (result.consent) result.consent.placement = app.panel.isOpen ? "inline" : "subtitle";
    const { ok, message } = await app.send({ type: "page", session, turn, report: result, ...pageState });
    if (!ok && message) app.showError(message);
  }

  #syncState() {
    const [app, overlay] = [this.#app, this.#overlay];
    const { busy, open } = app.state;
    // The wait was stopped from another tab, superseded by a new message, or timed out.
    if (this.#hasState && lastExecution?.isRunning && !open.includes(lastExecution.turn)) {
      lastExecution.controller.abort();
      this.#abortJobs();
    }
    // Until the first frame, the task's state is that on the previous page.
    const hasEnded = overlay.isTaskActive && this.#hasState && !busy && !open.includes(this.#waitTurn);
    if (hasEnded) {
      overlay.isTaskActive = false;
      app.memory.saveValues({ task: null });
      discardApproval();
      if (!queueLength) overlay.scheduleClear();
    }
    overlay.statusBar.hidden = !overlay.isTaskActive || app.memory.stopped === this.#taskId;
    if (overlay.isTaskActive) app.getElement("stop").hidden = false;
    getDialogMount(app).setTask(overlay.isTaskActive ? { approvalSource: getApprovalSource() } : null);
  }

  #handleKeydown(event) {
    if (event.key !== "Escape" || !event.isTrusted || event.isComposing || !(this.#overlay.isTaskActive || queueLength)) return;
    if (event.target.localName === "dddk-palette") return; // Escape closes the palette.
    event.preventDefault();
    event.stopPropagation();
    if (this.#overlay.isTaskActive) this.#stopTask();
    else this.#abortJobs();
  }

  async #stopTask() {
    const app = this.#app;
    this.#abortJobs();
    this.#overlay.statusBar.hidden = true;
    app.memory.saveValues({ stopped: this.#taskId });
    // The page has not connected yet. The task's next request repeats this, and names the action that is stopped.
    if (!this.#hasState) return;
    const request = this.#waitRequest;
    await app.sendUserAction({ type: "stop_task", turn: request?.turn, sent: request && hasSentRequest(request, app.memory) });
  }

  #abortJobs() {
    queueController.abort();
    queueController = new AbortController();
    requestGuard.rejectRequests();
    this.#overlay.clearOverlay();
  }
}

export default function handlePageRequest(app, pageRequest) {
  if (pageRequest?.tab !== app.memory.tab || app.signal.aborted) return;
  if (!controllersByApp.has(app)) controllersByApp.set(app, new TaskController(app, pageRequest.words));
  controllersByApp.get(app).handleRequest(pageRequest);
}
