/** Renders the config's JSON Schema as the tables of docs/configuration.md. */
export function configReference(schema) {
  const { server, backends, models, mounts, auth, log, tracing } = schema.properties;
  const kinds = branchesOf(backends.additionalProperties);
  const typesOf = ({ properties: { type } }) => (type.enum ?? [type.const]).map((name) => `\`${name}\``).join(', ');
  const sizeOf = ({ properties }) => (properties.url ? Object.keys(properties).length : Infinity);
  const remote = kinds.toSorted((a, b) => sizeOf(a) - sizeOf(b))[0];
  const others = kinds.filter((kind) => kind !== remote);
  const local = kinds.filter(({ properties }) => !properties.url);
  const ownKeys = (kind) => rowsOf(kind).filter(([key]) => !rowsOf(remote).some(([common]) => common === key));
  const owners = new Map();
  for (const kind of others) {
    for (const row of ownKeys(kind).map((cells) => JSON.stringify(cells)))
      owners.set(row, [...(owners.get(row) ?? []), typesOf(kind)]);
  }
  const backendRows = [
    [
      'type',
      kinds.map(typesOf).join(', '),
      'required',
      `The protocol. The keys down to \`healthInterval\` are for all but ${local.map(typesOf).join(', ')}.`,
    ],
    ...rowsOf(remote).slice(1),
    ...Array.from(owners, ([row, types]) =>
      JSON.parse(row).map((cell, at) => (at === 3 ? `For ${types.join(', ')}. ${cell}` : cell)),
    ),
  ];
  return [
    section('server', server, rowsOf(server)),
    section('backends.NAME', backends, backendRows),
    section('models.NAME', models, rowsOf(models.additionalProperties)),
    section('mounts[]', mounts, rowsOf(mounts.items)),
    section('auth', auth, rowsOf(auth)),
    section('log', log, rowsOf(log)),
    section('tracing', tracing, rowsOf(tracing)),
  ].join('\n');
}

function section(title, { description }, rows) {
  const lines = rows.map(([key, ...cells]) => `| \`${key}\` | ${cells.join(' | ')} |`);
  const intro = description ? `${description}\n\n` : '';
  return `## \`${title}\`\n\n${intro}| Key | Type | Default | Meaning |\n|---|---|---|---|\n${lines.join('\n')}\n`;
}

function branchesOf(schema) {
  return (schema.anyOf ?? schema.oneOf)?.flatMap(branchesOf) ?? [schema];
}

function rowsOf({ properties, required = [] }, prefix = '') {
  return Object.entries(properties).flatMap(([key, schema]) => {
    const fallback = required.includes(key) ? 'required' : defaultOf(schema);
    const nested = branchesOf(schema).flatMap((branch) => {
      if (branch.properties) return rowsOf(branch, `${prefix}${key}.`);
      if (branch.additionalProperties?.properties) return rowsOf(branch.additionalProperties, `${prefix}${key}.NAME.`);
      return branch.items?.properties ? rowsOf(branch.items, `${prefix}${key}[].`) : [];
    });
    return [[prefix + key, typeOf(schema), fallback, schema.description ?? ''], ...nested];
  });
}

function defaultOf({ default: value }) {
  if (value === undefined || JSON.stringify(value).replace(/[[\]{}]/g, '') === '') return '';
  return `\`${Array.isArray(value) ? `[${value.join(', ')}]` : value}\``;
}

const NAMES = {
  string: 'text',
  integer: 'integer',
  number: 'number',
  boolean: 'boolean',
  array: 'list',
  object: 'map',
};

function typeOf(schema) {
  const names = branchesOf(schema).flatMap(({ type, pattern = '', enum: values, const: value }) => {
    if (values ?? value) return (values ?? [value]).map((each) => `\`${each}\``);
    if (Array.isArray(type)) return type.map((each) => NAMES[each]);
    return pattern.includes('ms|') ? 'duration' : pattern.includes('MiB') ? 'size' : (NAMES[type] ?? 'any JSON');
  });
  // Names may be written as bare numbers, and sizes as a count of bytes.
  const redundant = (name) => name === 'integer' && (names.includes('text') || names.includes('size'));
  return [...new Set(names)].filter((name) => !redundant(name)).join(', ');
}
