// Keeps each file in IndexedDB until it is uploaded, so that the next page can resume the upload.
const MAX_AGE_MS = 3_600_000;
const STORE_NAME = "files";

const awaitRequest = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }));
let database;

// Resolve to undefined if storage is blocked or full. An upload then does not survive its page.
async function queryStore(operation) {
  try {
    database ??= awaitRequest(Object.assign(indexedDB.open("dddk-uploads"), { onupgradeneeded: ({ target }) => target.result.createObjectStore(STORE_NAME) }));
    const store = (await database).transaction(STORE_NAME, "readwrite").objectStore(STORE_NAME);
    // A key starts with its creation time. Old files are those of closed tabs.
    store.delete(IDBKeyRange.upperBound(`~${Date.now() - MAX_AGE_MS}`));
    return await awaitRequest(operation(store));
  } catch {}
}

export const generateKey = () => `~${Date.now()}-${crypto.getRandomValues(new Uint32Array(1))}`;
export const cacheFile = (key, file) => queryStore((store) => store.put(file, key));
export const getCachedFile = (key) => queryStore((store) => store.get(key));
export const deleteCachedFile = (key) => queryStore((store) => store.delete(key));
