// Records the alert(), confirm() and prompt() calls of an action for its result. The visitor answers a question
// in the browser's own dialog: the page's script needs the answer synchronously.
import { hasAccountNumber, isPrivate } from "../widget/private-fields.js";
import { patchMethod } from "./async-context.js";
import { getWindows, truncateText } from "./dom.js";

const MAX_MESSAGE_LENGTH = 300;
const MAX_DIALOG_COUNT = 5;

// `getContext` returns the context of the running action, unless the visitor's own input is being handled.
export function installDialogRecorder(view, getContext) {
  for (const type of ["alert", "confirm", "prompt"]) {
    patchMethod(view, type, (showDialog, message = "") => {
      const context = getContext();
      if (!context) return showDialog();
      if (type !== "alert") context.onQuestion();
      // An alert would block the page, so it is shown in the subtitle bar instead.
      const answer = type === "alert" ? undefined : showDialog();
      context.onDialog({ type, message: String(message), isDeclined: answer === false || answer === null });
      return answer;
    });
  }
}

// A validation message may quote a private field. A short hidden value, such as "true", is more likely a flag.
function redactMessage(message) {
  if (hasAccountNumber(message)) return "(private)";
  const fields = getWindows().flatMap((view) => [...view.document.querySelectorAll("input:not([type=checkbox], [type=radio]), textarea")]);
  const isQuoted = ({ type, value }) => value.length >= (type === "hidden" ? 8 : 3) && message.includes(value);
  const values = fields.filter((field) => isQuoted(field) && isPrivate(field)).map(({ value }) => value);
  return values.sort((a, b) => b.length - a.length).reduce((text, value) => text.replaceAll(value, "(private)"), message);
}

// The dialogs are stored, because the action may load another page or wait for an approval before it has a result.
export function recordDialog(storage, call, { type, message, isDeclined }) {
  const quotedMessage = JSON.stringify(truncateText(redactMessage(message), MAX_MESSAGE_LENGTH));
  const text = type === "alert" ? `The page showed an alert: ${quotedMessage}` : `The page asked ${quotedMessage}, and the visitor ${isDeclined ? "declined" : "accepted"}.`;
  storage.saveValues({ dialogs: [...getDialogs(storage, call), { call, text, isDeclined }].slice(-MAX_DIALOG_COUNT) });
}

const getDialogs = (storage, call) => (storage.dialogs ?? []).filter((dialog) => dialog.call === call);

// Return `result` with the dialogs of the action `call`. A declined question fails the action.
export function addDialogs(result, storage, call) {
  const dialogs = getDialogs(storage, call);
  if (!dialogs.length || result.outcome === "consent") return result;
  storage.saveValues({ dialogs: null });
  const outcome = result.outcome === "done" && dialogs.some(({ isDeclined }) => isDeclined) ? "declined" : result.outcome;
  return { ...result, outcome, detail: [...dialogs.map(({ text }) => text), result.detail].filter(Boolean).join(" ") };
}
