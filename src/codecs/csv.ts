export { readCsv } from './csv/read.js';
export { writeCsv } from './csv/write.js';
