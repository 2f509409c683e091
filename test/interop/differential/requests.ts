import { CELLS, column } from './cells.js';

// Each function here draws a style of request, and gives a maker of requests in that style. Those of one style are
// sent together, so that they meet in the batcher.

const json = (body, type = 'application/json') => ({ headers: { 'content-type': type }, body });
const object = (pairs) => `{${pairs.map(([key, value]) => `"${key}":${value}`)}}`;

/** What the columns of MLflow's typed mirror are most often sent. */
const TYPED = {
  a: ['integer', 'integer', 'integer', 'long', 'numeral'],
  b: ['number', 'float', 'integer', 'numeral'],
  c: ['word', 'numeral', 'localDate', 'one', 'integer'],
  d: ['isoDate', 'localDate', 'localDate', 'long'],
  e: ['words', 'one'],
  f: ['boolean'],
};

/** Rows in every spelling that a table has. */
function table(dice, typed) {
  const some = typed
    ? ['a', 'b', 'c', ...['d', 'e', 'f', 'extra'].filter(() => dice.chance(0.3))]
    : ['x', 'y', 'date'].slice(0, dice.pick([1, 1, 2, 2, 3]));
  const names = dice.chance(0.15) ? some.toReversed() : some;
  const makers = names.map((name) => column(dice, TYPED[name]));
  const rows = () => dice.times(dice.pick([1, 1, 1, 1, 1, 2, 2, 3, dice.below(2)]), () => makers.map((make) => make()));
  const lists = (all) => `[${all.map((row) => `[${dice.chance(0.01) ? row.slice(1) : row}]`)}]`;
  const pairsOf = (row) => names.map((name, at) => [name, row[at]]).filter(() => !dice.chance(0.02));
  const [isIndexed, lineBreak] = [dice.chance(0.25), dice.pick(['\n', '\n', '\r\n'])];
  const oddity = dice.chance(0.3) ? dice.pick([',', ' ', '\ufeff', '"', '\n', `${names[0]},`]) : '';
  const cellOf = (token) => {
    const cell = token === 'null' ? '' : token.startsWith('"') ? JSON.parse(token) : token;
    return /[",\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
  };
  return {
    names,
    lists: () => lists(rows()),
    scalars: () => `[${rows().map(([cell]) => cell)}]`,
    records: () => `[${rows().map((row) => object(pairsOf(row)))}]`,
    frames: () => `[${rows().map((row) => object(pairsOf(row.map((cell) => `[${cell}]`))))}]`,
    item: () => object(pairsOf(makers.map((make) => make()))),
    columns() {
      const all = rows();
      return object(names.map((name, at) => [name, `[${all.map((row) => row[at])}]`]));
    },
    split(alwaysIndexed = false) {
      const all = rows();
      const index = isIndexed || alwaysIndexed ? [['index', `[${all.map(() => 10 + dice.below(90))}]`]] : [];
      return object([['columns', JSON.stringify(names)], ...index, ['data', lists(all)]]);
    },
    csv(header) {
      const lead = oddity.endsWith(',') ? '0,' : '';
      const lines = [...(header ? [oddity + names] : []), ...rows().map((row) => lead + row.map(cellOf))];
      return json(lines.join(lineBreak) + dice.pick([lineBreak, lineBreak, lineBreak, '']), 'text/csv');
    },
  };
}

function tensorInputs(dice, t) {
  const [key, value] = [
    dice.pick(['inputs', 'instances']),
    dice.pick([t.lists, t.scalars, t.records, t.columns, t.columns, t.item]),
  ];
  return () => json(object([[key, value()]]));
}

export function mlflow(dice, typed) {
  const t = table(dice, typed);
  const params = dice.chance(0.1) ? [['params', '{}']] : [];
  const split = () => json(object([['dataframe_split', t.split()], ...params]));
  const records = () => json(object([['dataframe_records', t.records()], ...params]));
  return dice.pick([split, split, records, records, () => t.csv(true), tensorInputs(dice, t)]);
}

export function mlflow1(dice, typed) {
  const t = table(dice, typed);
  return dice.pick([
    () => json(t.split()),
    () => json(t.split(), 'application/json; format=pandas-split'),
    () => json(t.records(), 'application/json; format=pandas-records'),
    () => json(t.split(true), 'application/json-numpy-split'),
    () => t.csv(true),
    tensorInputs(dice, t),
  ]);
}

export function kserve(dice) {
  const t = table(dice, false);
  const [key, rows] = [
    dice.pick(['instances', 'instances', 'inputs']),
    dice.pick([t.lists, t.lists, t.scalars, t.frames, t.records, t.item]),
  ];
  const rest = dice.pick([[], [], [['parameters', '{"k":1}']], [['note', '"n"']]]);
  return () => json(object([[key, rows()], ...rest]));
}

export function seldon(dice) {
  const t = table(dice, false);
  const names = dice.chance(0.5) ? [['names', JSON.stringify(t.names)]] : [];
  const number = column(dice, ['integer', 'float', 'number']);
  const flat = (rows = 1 + dice.below(2)) =>
    object([
      ['shape', `[${rows},${t.names.length}]`],
      ['values', `[${dice.times(rows * t.names.length, number)}]`],
    ]);
  const data = (form, make) => () => ['data', object([...names, [form, make()]])];
  const payload = dice.pick([
    data('ndarray', t.lists),
    data('ndarray', t.lists),
    data('ndarray', t.scalars),
    data('tensor', flat),
    () => ['jsonData', t.item()],
    () => ['strData', CELLS.word(dice)],
  ]);
  const hasId = dice.chance(0.3);
  return () => json(object([payload(), ...(hasId ? [['meta', `{"puid":"p${dice.below(1e6)}"}`]] : [])]));
}

export function torchserve(dice) {
  const t = table(dice, false);
  const rows = dice.pick([t.lists, t.scalars, t.records, t.frames]);
  return () => json(object([['instances', rows()]]));
}

export function sagemaker(dice) {
  const t = table(dice, false);
  const accept = dice.pick([{}, {}, { accept: 'application/json' }, { accept: 'text/csv' }]);
  const make = dice.pick([
    () => json(t.lists()),
    () => json(t.lists()),
    () => json(t.scalars()),
    () => json(t.records()),
    () => json(t.item()),
    () => t.csv(false),
    () => t.csv(false),
  ]);
  return () => {
    const { headers, body } = make();
    return { headers: { ...headers, ...accept }, body };
  };
}

const KINDS = {
  BOOL: ['boolean'],
  BYTES: ['word', 'numeral', 'isoDate'],
  FP: ['float', 'number'],
  INT: ['integer'],
  UINT: ['integer'],
  INT64: ['integer', 'long'],
};

function v2Tensor(dice, name, datatype, parameters = []) {
  const cell = column(dice, KINDS[datatype] ?? KINDS[datatype.replace(/\d+/, '')]);
  const [width, isNested] = [dice.pick([1, 1, 2, 3]), dice.chance(0.3)];
  return (rows) => {
    const lists = dice.times(rows, () => dice.times(width, cell));
    const shape = dice.chance(0.03) ? dice.pick([[rows * width], [rows + 1, width], [-1, width]]) : [rows, width];
    const data = `[${isNested ? lists.map((row) => `[${row}]`) : lists.flat()}]`;
    return object([
      ['name', `"${name}"`],
      ['datatype', `"${datatype}"`],
      ['shape', `[${shape}]`],
      ...parameters,
      ['data', data],
    ]);
  };
}

const v2Request = (dice, tensors) => () => {
  const rows = dice.pick([1, 1, 1, 2, 3]);
  return json(
    object([
      ['id', `"r${dice.below(1e6)}"`],
      ['inputs', `[${tensors.map((make) => make(rows))}]`],
    ]),
  );
};

export function mlserver(dice) {
  const tensors = ['x', 'y'].slice(0, dice.pick([1, 1, 2])).map((name) => {
    const datatype = dice.pick(['FP32', 'FP32', 'FP64', 'INT32', 'INT64', 'UINT8', 'BOOL', 'BYTES', 'BYTES']);
    const codec =
      datatype === 'BYTES' ? dice.pick(['str', 'str', 'datetime', undefined]) : dice.pick(['np', undefined]);
    return v2Tensor(dice, name, datatype, codec ? [['parameters', `{"content_type":"${codec}"}`]] : []);
  });
  return v2Request(dice, tensors);
}

export function triton(dice) {
  const inputs = { x: 'FP32', n: 'INT64', s: 'BYTES' };
  const tensors = Object.entries(inputs).map(([name, datatype]) =>
    v2Tensor(dice, name, dice.chance(0.03) ? 'FP64' : datatype),
  );
  return v2Request(dice, dice.chance(0.05) ? tensors.slice(1) : tensors);
}
