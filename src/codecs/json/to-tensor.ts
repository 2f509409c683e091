export { decodeBase64, isB64 } from './base64.js';
export { inferTensor, pivotRecords } from './infer.js';
export { jsonRows, parseRows } from './json-rows.js';
export { readTensor } from './read-tensor.js';
export { storeToken } from './store-token.js';
