// Sends one edit request over a dedicated connection. Closing the connection cancels the model call.
import { CLOSE_FORBIDDEN, CLOSE_SIGNED_OUT, getByteLength, openConnection } from "../widget/utils.js";

// Resolve to the complete reply, or reject with an Error whose message is for the user.
export async function requestEdit(settings, parameters, onText, signal) {
  const frame = JSON.stringify({ type: "edit", url: location.href, ...parameters });
  if (getByteLength(frame) > settings.frameSize) throw new Error(settings.tooLong);
  return streamReply(settings, frame, onText, signal).catch(async (error) => {
    // The session cookie may be missing, and a handshake cannot set it. The close code is not checked,
    // because one that immediately follows the handshake is sometimes lost.
    if (!error.isRetryable) throw error;
    await fetch(settings.open, { method: "POST", body: new URLSearchParams({ ticket: settings.ticket }), signal }).catch(() => {});
    signal.throwIfAborted();
    return streamReply(settings, frame, onText, signal);
  });
}

async function streamReply(settings, frame, onText, signal) {
  const socket = await openConnection(settings, settings.open, settings.ticket).catch(() => Promise.reject(new Error(settings.offline)));
  let [isSent, text, handshakeError] = [false, "", ""];
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
    socket.onmessage = ({ data }) => {
      const { delta, edited, refused } = JSON.parse(data);
      if (edited) resolve(edited);
      else if (delta) onText((text += delta));
      else if (refused && isSent) reject(new Error(refused));
      else if (refused) handshakeError = refused; // The close code determines the message.
      else if (!isSent) (isSent = true), socket.send(frame);
    };
    socket.onclose = ({ code }) => {
      const message = code === CLOSE_SIGNED_OUT || code === CLOSE_FORBIDDEN ? settings.forbidden : handshakeError || settings.offline;
      reject(Object.assign(new Error(message), { isRetryable: !isSent && !handshakeError }));
    };
  }).finally(() => Object.assign(socket, { onmessage: null }).close());
}
