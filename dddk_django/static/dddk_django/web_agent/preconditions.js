// Checks that a person could operate an element. Each throws the ActionError that the model receives.
import { isSecret } from "../widget/private-fields.js";
import { ActionError, isBlocked, isDisabled } from "./dom.js";
import { resolveControl } from "./element-description.js";

export function assertReachable(element) {
  if (isBlocked(element)) throw new ActionError("blocked");
}

export function assertUsable(element) {
  assertReachable(element);
  if (isDisabled(resolveControl(element))) throw new ActionError("disabled");
}

export function assertEditable(field, isSuitable, hint) {
  assertUsable(field);
  if (isSecret(field)) throw new ActionError("private");
  if (!isSuitable) throw new ActionError("unsuitable", hint);
  if (field.readOnly || field.ariaReadOnly === "true") throw new ActionError("disabled", "A click on it may open a picker.");
}
