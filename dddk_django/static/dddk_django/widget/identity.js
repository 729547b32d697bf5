// Decides who may see the tab's unsent input after a sign-in, a sign-out or the expiry of a Django session.
const joinLines = (...lines) => lines.filter(Boolean).join("\n");

export class IdentityTracker {
  #app;
  #hasGuestExpired = null;
  // Input that is restored only if a deliberate change proves to be a sign-in of the same user. It is never stored.
  #suspendedInput = null;

  constructor(app) {
    this.#app = app;
  }

  // The server has closed the socket because its identity is no longer valid. The next one is not known yet.
  handleLoss(isDeliberate, wasConnected) {
    const { memory } = this.#app;
    this.#hasGuestExpired ??= !isDeliberate && !memory.isUser;
    if (!memory.isUser) return;
    const input = this.#getUserInput();
    if (isDeliberate) {
      this.#suspendedInput = input;
      return this.#replaceUserData({});
    }
    // The visitor may have answered a surface outside the closed panel, which has the sign-in prompt.
    if (wasConnected && memory.outbox.length) this.#app.panel.setOpen(true);
    // Without a connection, an expiry is indistinguishable from a sign-out, so the draft is hidden too.
    const draft = wasConnected ? input.draft : "";
    this.#replaceUserData({ held: wasConnected ? { ...input, draft: "" } : input, draft, isExpired: true });
  }

  // `owner` tags the current user or guest, and `adopts` the guest whose data passes to a user who signs in.
  applyTags({ owner, adopts }) {
    const { memory } = this.#app;
    const isUser = owner !== adopts;
    if (memory.owner && memory.owner !== owner && memory.owner !== adopts) {
      const { isExpired } = memory;
      const draft = isExpired || (this.#hasGuestExpired && !isUser) ? this.#getUnsentText() : "";
      this.#replaceUserData({ held: memory.isUser ? this.#getUserInput() : memory.held, draft, isExpired });
    }
    const held = this.#suspendedInput ?? memory.held;
    if (held?.owner === owner) {
      memory.saveValues({ draft: joinLines(held.draft, memory.draft), forms: { ...memory.forms, ...held.forms } });
      if (memory.isExpired) this.#app.panel.setOpen(true);
    } else if (isUser && memory.isExpired) memory.saveValues({ draft: "" });
    if (isUser) memory.saveValues({ held: null, isExpired: false });
    memory.saveValues({ owner, isUser });
    this.#hasGuestExpired = this.#suspendedInput = null;
    this.#app.emitEvent("identity");
  }

  // Unsent messages become a draft and answers are dropped, so that a sign-in approves nothing.
  #getUnsentText() {
    const { memory } = this.#app;
    return joinLines(...this.#app.outbox.getUnstoredMessages(memory.outbox), memory.draft);
  }

  #getUserInput() {
    const { owner, forms } = this.#app.memory;
    return { owner, forms, draft: this.#getUnsentText() };
  }

  #replaceUserData(values) {
    this.#app.clearUserData();
    this.#app.memory.saveValues(values);
    if (values.isExpired) this.#app.memory.setAutoConnect(true);
    this.#app.emitEvent("identity");
  }
}
