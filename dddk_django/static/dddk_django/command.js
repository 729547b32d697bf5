// The effect of a failed palette command: open the panel in the tab that ran it, to show the error.
export default function showCommandError(app, { tab }) {
  if (tab === app.memory.tab && !app.panel.isOpen) app.open();
}
