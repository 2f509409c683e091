import { startMlflow, startMlflow1 } from '../peers/index.js';
import { type Call, get, post, ROWS, type Session } from './calls.js';

const invoke = (body: unknown, contentType?: string): Call => post('/invocations', body, contentType);

const PERSON = { age: 31, income: 52.5, city: 'Oslo' };
const RECORDS = [PERSON, { age: 45, income: 20, city: 'São Paulo' }];
const SPLIT = { columns: Object.keys(PERSON), data: RECORDS.map(Object.values) };
const SPLIT_1X = 'application/json; format=pandas-split';
const RECORDS_1X = 'application/json; format=pandas-records';

/** Both generations get the same calls, apart from how `records` wraps its JSON text. */
function sessions(start: typeof startMlflow, records: (json: string) => Call): Session[] {
  const person = (changes: object) => records(JSON.stringify([{ ...PERSON, ...changes }]));
  return [
    {
      setup: 'forest',
      start: () => start('forest'),
      calls: {
        ping: get('/ping'),
        health: get('/health'),
        version: get('/version'),
        inputs: invoke({ inputs: ROWS }),
        instances: invoke({ instances: ROWS }),
        'split, tensor signature': invoke({ dataframe_split: { data: ROWS } }),
        'bare array': invoke(ROWS),
        'wrong width': invoke({ inputs: [[1, 2, 3]] }),
        ragged: invoke({ inputs: [[1, 2, 3, 4], [1]] }),
        'malformed JSON': invoke('{"inputs":['),
        'unsupported media type': invoke('hi', 'text/plain'),
        'no content type': { ...invoke({ inputs: ROWS }), contentType: undefined },
        'unknown path': get('/missing'),
      },
    },
    {
      setup: 'table',
      start: () => start('table'),
      calls: {
        dataframe_split: invoke({ dataframe_split: SPLIT }),
        dataframe_records: invoke({ dataframe_records: RECORDS }),
        'pandas-split': invoke(SPLIT, SPLIT_1X),
        'pandas-records': invoke(RECORDS, RECORDS_1X),
        'json-numpy-split': invoke({ ...SPLIT, index: [0, 1] }, 'application/json-numpy-split'),
        csv: invoke('age,income,city\n31,52.5,Oslo\n45,20,"São Paulo"\n', 'text/csv'),
        'named inputs': invoke({ inputs: { age: [31], income: [52.5], city: ['Oslo'] } }),
        'named instances': invoke({ instances: RECORDS }),
        params: invoke({ dataframe_split: SPLIT, params: { scale: 2 } }),
        'params, wrong type': invoke({ dataframe_split: SPLIT, params: { scale: 'big' } }),
        'null in a double': person({ income: null }),
        'null in a long': person({ age: null }),
        'fraction in a long': person({ age: 1.7 }),
        'missing column': person({ city: undefined }),
        'model throws': person({ age: -1 }),
      },
    },
    {
      setup: 'dtypes',
      start: () => start('dtypes'),
      calls: {
        'dtypes of records': records('[{"int":1,"float":1.0,"text":"a","flag":true,"created_at":"2024-02-29"}]'),
        'dtypes of integer inputs': invoke('{"inputs":[[1,2]]}'),
        'dtypes of float inputs': invoke('{"inputs":[[1.0,2]]}'),
        'dtypes of mixed inputs': invoke('{"inputs":[[1,"a"]]}'),
        'dtypes of named inputs': invoke('{"inputs":{"a":[1],"b":[1.0]}}'),
        'dtypes of named instances': invoke('{"instances":[{"a":1,"b":1.0}]}'),
        'dtypes of CSV': invoke('a,b\n1,1.0\n', 'text/csv'),
      },
    },
  ];
}

export const mlflow = sessions(startMlflow, (json) => invoke(`{"dataframe_records":${json}}`));
export const mlflow1 = sessions(startMlflow1, (json) => invoke(json, RECORDS_1X));
