// The InlineAgent's entry point. The editor loads when text is first selected in a [data-dddk-edit] field.
import "./widget/private-fields.js"; // It must observe a password field before its type changes to text.

let editorModule;
let [isPointerDown, isAfterTab] = [false, false];

function checkSelection() {
  const field = document.activeElement;
  // Tab selects the whole value of an input, which must not open the editor.
  if (isPointerDown || (isAfterTab && !editorModule)) return;
  const hasSelection = field?.selectionStart !== field?.selectionEnd || (field?.isContentEditable && !getSelection().isCollapsed);
  if (hasSelection && field.closest("[data-dddk-edit]")) editorModule ??= import("./inline_agent/editor.js");
  editorModule?.then(({ handleSelectionChange }) => handleSelectionChange(isPointerDown || isAfterTab));
}

const listeners = {
  pointerdown: () => ([isPointerDown, isAfterTab] = [true, false]),
  pointerup: () => ((isPointerDown = false), checkSelection()),
  pointercancel: () => ((isPointerDown = false), checkSelection()),
  contextmenu: () => (isPointerDown = false),
  keydown: ({ key }) => ([isPointerDown, isAfterTab] = [false, key === "Tab"]),
  keyup: checkSelection,
  selectionchange: checkSelection,
  focusin: checkSelection,
};
for (const [type, listener] of Object.entries(listeners)) document.addEventListener(type, listener, true);
