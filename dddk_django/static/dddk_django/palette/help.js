// Requests the help pages that match the palette's query.
const DEBOUNCE_MS = 200;
const MIN_QUERY_LENGTH = 2;
const MAX_QUERY_LENGTH = 200;

// Return a function to call with each query. `onResults` gets the HTML for the latest one.
export function createHelpSearch(app, onResults) {
  let timer, latestQuery;
  app.on("frame", (frame) => "help" in frame && frame.query === latestQuery && onResults(frame.help));
  return (text) => {
    clearTimeout(timer);
    const query = (latestQuery = text.slice(0, MAX_QUERY_LENGTH).toWellFormed());
    if (query.length < MIN_QUERY_LENGTH) return;
    timer = setTimeout(() => app.socket.isReady && app.send({ type: "help_search", query }), DEBOUNCE_MS);
  };
}
