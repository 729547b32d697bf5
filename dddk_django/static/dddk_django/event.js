// The effect of `@tool(event=...)`.
export default function dispatchToolEvent(app, { name, detail }) {
  app.element.dispatchEvent(new CustomEvent(name, { detail, bubbles: true }));
}
