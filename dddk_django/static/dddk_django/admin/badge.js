// Shows the number of waiting cases in the header and the title, and raises browser notifications.
// Tabs share the last result through localStorage, so a browser polls once however many are open.
{
  const [VISIBLE_INTERVAL_MS, HIDDEN_INTERVAL_MS, PAGE_LOAD_MAX_AGE_MS] = [5_000, 20_000, 1_000];
  const badge = document.getElementById("dddk-staff");
  const link = badge.firstElementChild;
  const storageKey = `dddk:inbox:${badge.dataset.statusUrl}:${badge.dataset.user}`;
  let state = { count: 0, latest: null, polledAt: 0, notifies: false };
  let titlePrefix = "";

  const loadState = () => {
    try {
      state = { ...state, ...JSON.parse(localStorage.getItem(storageKey)) };
    } catch {} // Storage is blocked, so each tab polls for itself.
    return state;
  };

  const saveState = (values) => {
    state = { ...loadState(), ...values };
    try {
      localStorage.setItem(storageKey, JSON.stringify(state));
    } catch {}
    renderState();
  };

  const canNotify = () => state.notifies && window.Notification?.permission === "granted";

  const renderState = () => {
    const count = String(state.count);
    link.hidden = !state.count;
    if (link.lastElementChild.textContent !== count) link.lastElementChild.textContent = count;
    const title = document.title.startsWith(titlePrefix) ? document.title.slice(titlePrefix.length) : document.title;
    titlePrefix = state.count ? `(${count}) ` : "";
    document.title = titlePrefix + title;
    if (toggle) toggle.checked = canNotify();
  };

  const showNotification = () => {
    // Chrome on Android has the permission, but throws without a service worker.
    try {
      const notification = new Notification(link.textContent, { tag: storageKey, renotify: true });
      notification.onclick = () => window.open(link.href, "dddk-inbox");
    } catch {}
  };

  const pollStatus = async (maxAgeMs) => {
    if (Math.abs(Date.now() - loadState().polledAt) < maxAgeMs) return renderState();
    saveState({ polledAt: Date.now() });
    // A redirect is to the login page. The count stays until the user has signed in again.
    const response = await fetch(badge.dataset.statusUrl, { redirect: "manual" }).catch(() => null);
    const status = response?.ok && (await response.json().catch(() => null));
    if (!status) return;
    const { latest } = loadState();
    saveState({ count: status.count, latest: Math.max(status.latest, latest) });
    if (latest !== null && status.latest > latest && canNotify()) showNotification();
  };

  const toggle = document.getElementById("dddk-notifications");
  if (toggle && window.Notification) {
    toggle.closest("label").hidden = false;
    toggle.addEventListener("change", async () => {
      const notifies = toggle.checked && (await Notification.requestPermission()) === "granted";
      document.getElementById("dddk-notifications-blocked").hidden = notifies || !toggle.checked;
      saveState({ notifies });
    });
  }

  const pollIfDue = () => pollStatus(document.hidden ? HIDDEN_INTERVAL_MS : VISIBLE_INTERVAL_MS);
  document.getElementById("user-tools")?.prepend(badge);
  addEventListener("storage", ({ key }) => key === storageKey && loadState() && renderState());
  document.addEventListener("visibilitychange", pollIfDue);
  document.addEventListener("dddk:acted", () => pollStatus(0));
  document.addEventListener("htmx:afterSettle", ({ target }) => (target.id === "dddk-inbox" ? pollStatus(0) : renderState()));
  setInterval(pollIfDue, 1_000);
  pollStatus(PAGE_LOAD_MAX_AGE_MS);
}
