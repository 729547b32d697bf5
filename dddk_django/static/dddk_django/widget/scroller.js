// Keeps the log scrolled to its end, unless the visitor has scrolled up.
export class Scroller {
  #app;
  #log;
  #isPinnedToEnd = true;
  #lastScrollTop = 0;

  constructor(app, onNearTop) {
    this.#app = app;
    const log = (this.#log = app.getElement("log"));
    app.actions.latest = () => {
      this.scrollToEnd();
      app.composer.focusInput();
    };
    app.listen(log, "scroll", () => {
      this.#updatePinnedState();
      if (this.isNearTop) onNearTop();
    });
    const observer = new ResizeObserver(() => {
      if (this.#isPinnedToEnd) this.scrollToEnd();
      if (this.isNearTop) onNearTop();
    });
    for (const element of [log, app.getElement("thread")]) observer.observe(element);
    app.signal.addEventListener("abort", () => observer.disconnect());
  }

  // Whether the log is visible, and is either scrolled up to its start or too short to scroll.
  get isNearTop() {
    const { scrollTop, scrollHeight, clientHeight } = this.#log;
    return clientHeight > 0 && scrollTop < 300 && (!this.#isPinnedToEnd || scrollHeight <= clientHeight);
  }

  scrollToEnd() {
    this.#log.scrollTop = this.#log.scrollHeight;
    this.#updatePinnedState();
  }

  // Scroll to the top of `turn` if it is taller than the log.
  scrollToTurnStart(turn) {
    if (!this.#isPinnedToEnd || turn.offsetHeight <= this.#log.clientHeight) return;
    this.scrollToEnd();
    this.#log.scrollTop = turn.offsetTop - 12;
    this.#updatePinnedState();
  }

  // Call `updateDom`, which may add or replace earlier turns, without moving the visible turns.
  preservePosition(updateDom) {
    const log = this.#log;
    this.#updatePinnedState();
    const turns = this.#isPinnedToEnd ? [] : [...this.#app.getElement("turns").children];
    const anchor = turns.find((turn) => turn.id && turn.offsetTop + turn.offsetHeight > log.scrollTop);
    const offset = anchor && anchor.offsetTop - log.scrollTop;
    updateDom();
    const newAnchor = anchor && this.#app.getElement(anchor.id);
    if (newAnchor) log.scrollTop = newAnchor.offsetTop - offset;
    this.#lastScrollTop = log.scrollTop;
  }

  // New text also increases the distance to the end, so only an upward scroll unpins.
  #updatePinnedState() {
    const { scrollTop, scrollHeight, clientHeight } = this.#log;
    if (scrollHeight - scrollTop - clientHeight < 8) this.#isPinnedToEnd = true;
    else if (scrollTop < this.#lastScrollTop) this.#isPinnedToEnd = false;
    this.#lastScrollTop = scrollTop;
    this.#app.getElement("latest").hidden = this.#isPinnedToEnd;
  }
}
