import type { InputSpec, Signature } from '../../core/signature.js';
import { isColumn } from '../../core/table.js';
import {
  ANYTHING,
  anyOf,
  byName,
  element,
  listOf,
  objectOf,
  perItem,
  row,
  type Schema,
  v2Tensor,
  whole,
} from '../../protocols/shared/examples/schemas.js';
import type { Profile } from '../examples/profile.js';
import type { LayoutName } from '../examples/protocols.js';
import { fieldsOf } from '../examples/row.js';

/** The schema of each layout of a request; undefined where the layout cannot hold the model's inputs. */
export const REQUEST_SCHEMAS: Readonly<Record<LayoutName, (signature: Signature) => Schema | undefined>> = {
  item,
  jsonData: (signature) => objectOf({ jsonData: item(signature) }),
  instances: (signature) => objectOf({ instances: listOf(tensors(signature, row)) }),
  inputs: (signature) => objectOf({ inputs: tensors(signature, whole) }),
  'bare-split': (signature) => frame(signature, 'columns', 'data'),
  split: (signature) => under('dataframe_split', frame(signature, 'columns', 'data')),
  ndarray(signature) {
    const { inputs } = signature;
    const matrix = inputs.length > 1 ? undefined : objectOf({ ndarray: inputs[0] ? whole(inputs[0]) : ANYTHING });
    const forms = [frame(signature, 'names', 'ndarray'), matrix].filter((form) => form !== undefined);
    return forms.length > 0 ? objectOf({ data: anyOf(forms) }) : undefined;
  },
  v2: ({ inputs, outputs }) => ({
    type: 'object',
    required: ['inputs'],
    properties: {
      id: { type: 'string' },
      parameters: { type: 'object' },
      inputs: v2Tensors(inputs),
      outputs: listOf(objectOf({ name: outputs.length > 0 ? { enum: outputs.map(nameOf) } : { type: 'string' } })),
    },
  }),
};

/** The schema of a protocol's JSON answer. Where a backend's own layout may come through, only its frame is given. */
export function replySchema(protocol: string, { signature, settings }: Profile): Schema {
  const all = signature?.outputs ?? [];
  const outputs = all.map((spec) => ({ ...spec, optional: true }));
  const ranks = settings.topK !== undefined;
  switch (protocol) {
    case 'v2':
      return objectOf({ model_name: { type: 'string' }, outputs: v2Tensors(all) });
    case 'json':
      return byName(ranks ? [] : outputs, perItem);
    case 'tfserving':
      return anyOf([
        objectOf({ predictions: listOf(tensors({ inputs: outputs }, row)) }),
        objectOf({ outputs: tensors({ inputs: outputs }, whole) }),
      ]);
    case 'kserve-v1':
    case 'mlflow':
      return { type: 'object', properties: { predictions: ANYTHING } };
    case 'seldon':
    case 'alibi-detect':
      return { type: 'object', properties: { data: { type: 'object' }, meta: { type: 'object' } } };
    default:
      return ANYTHING;
  }
}

/** One row, keyed by column or by input. */
function item({ inputs }: Signature): Schema {
  if (inputs.length === 0 || inputs.some(({ name }) => name === '')) return ANYTHING;
  const hasColumns = inputs.some(({ columns }) => columns !== undefined);
  const forms = [byName(fieldsOf(inputs), perItem), ...(hasColumns ? [byName(inputs, perItem)] : [])];
  return anyOf(inputs[0]!.columns === 'as-sent' ? [forms[0]!, { type: 'object' }] : forms);
}

/** Tensors under their names, or one of them bare where no other is needed. */
function tensors({ inputs }: Pick<Signature, 'inputs'>, schemaOf: (spec: InputSpec) => Schema): Schema {
  if (inputs.length === 0) return ANYTHING;
  const required = inputs.filter(({ optional }) => !optional);
  const bare = required.length === 1 ? required : required.length === 0 ? inputs : [];
  return anyOf([...bare.map(schemaOf), byName(inputs, schemaOf)]);
}

function v2Tensors(specs: readonly InputSpec[]): Schema {
  return listOf(anyOf((specs.length > 0 ? specs : [{ name: '' }]).map(v2Tensor)));
}

/** A table as its column names and its lines. */
function frame({ inputs }: Signature, namesKey: string, linesKey: string): Schema | undefined {
  if (inputs.length === 0 || inputs[0]!.columns === 'as-sent') {
    return objectOf({ [namesKey]: listOf({ type: 'string' }), [linesKey]: listOf(listOf(ANYTHING)) });
  }
  const fields = fieldsOf(inputs);
  if (fields.some(({ shape }) => shape?.length && !isColumn(shape))) return undefined;
  return objectOf({
    [namesKey]: listOf({ enum: fields.map(nameOf) }),
    [linesKey]: listOf(listOf(anyOf([...new Map(fields.map((field) => [field.datatype, element(field)])).values()]))),
  });
}

function under(key: string, schema: Schema | undefined): Schema | undefined {
  return schema && objectOf({ [key]: schema });
}

function nameOf({ name }: InputSpec): string {
  return name;
}
