// The IndexedDB record of the last table, which can be tens of megabytes.
//
// Users' browsers already have data under these names, so they must not change.
const DATABASE_NAME = "readair";
const STORE_NAME = "tables";
const TABLE_KEY = "last";

/** Calls `createRequest` with the object store, and resolves to the request's result once it is committed. */
function runTransaction(createRequest) {
  return new Promise((resolve, reject) => {
    const openRequest = indexedDB.open(DATABASE_NAME);
    openRequest.onupgradeneeded = () => openRequest.result.createObjectStore(STORE_NAME);
    openRequest.onerror = () => reject(openRequest.error);
    openRequest.onsuccess = () => {
      const transaction = openRequest.result.transaction(STORE_NAME, "readwrite");
      const request = createRequest(transaction.objectStore(STORE_NAME));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    };
  });
}

/** Resolves to the stored table, or to undefined. A table without `formatVersion` has format 1. */
export function loadTable() {
  return runTransaction((store) => store.get(TABLE_KEY));
}

/** Replaces the stored table. */
export function saveTable(table) {
  return runTransaction((store) => store.put(table, TABLE_KEY));
}

/** Deletes the stored table. */
export function deleteTable() {
  return runTransaction((store) => store.clear());
}
