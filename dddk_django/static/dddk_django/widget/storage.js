// Per-tab state in sessionStorage, tagged with the user who owns it.
import { generateId, tryStorage } from "./utils.js";

// `held` is the hidden input of a user whose sign-in has ended. `isExpired` shows the sign-in prompt.
const createUserData = () => ({ owner: null, isUser: false, draft: "", drafts: {}, files: [], outbox: [], forms: {}, aside: null, held: null, isExpired: false });

// A page removes the tab id from storage and writes it back on pagehide. A duplicated tab copies the
// storage between the two, so it generates a new id.
const TAB_KEY = "dddk:tab";
const tabId = tryStorage(() => sessionStorage[TAB_KEY]) ?? generateId();
const removeStoredTabId = () => tryStorage(() => sessionStorage.removeItem(TAB_KEY));
removeStoredTabId();
addEventListener("pageshow", removeStoredTabId);
addEventListener("pagehide", () => tryStorage(() => sessionStorage.setItem(TAB_KEY, tabId)));

// The names of the public properties are the keys of the stored JSON.
export class TabStorage {
  #key;

  constructor(key) {
    this.#key = key;
    const storedValues = tryStorage(() => JSON.parse(sessionStorage[key]));
    Object.assign(this, { open: false }, createUserData(), storedValues, { tab: tabId });
  }

  saveValues(values) {
    Object.assign(this, values);
    tryStorage(() => sessionStorage.setItem(this.#key, JSON.stringify(this)));
  }

  // While this flag is set, loader.js connects on page load in every tab.
  setAutoConnect(isEnabled) {
    tryStorage(() => (isEnabled ? localStorage.setItem(this.#key, 1) : localStorage.removeItem(this.#key)));
  }

  clearUserData() {
    this.saveValues(createUserData());
  }
}
