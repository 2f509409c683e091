import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Datatype } from '../../../core/datatype.js';
import { isDatatype } from '../../../core/datatype.js';
import { quote } from '../../../core/errors.js';
import type { DraftBackend, DraftModel } from '../draft.js';
import { Field, readPbtxt } from './pbtxt.js';

// One model of a Triton repository, in the terms of the gateway's config.

/** These change how soon an answer comes, and never what it is. */
const TUNING = new Set(
  `optimization model_warmup preferred_batch_size preserve_ordering priority_levels default_priority_level
  priority_queue_policy timeout_action default_timeout_microseconds allow_timeout_override gpus profile rate_limiter
  host_policy metric_tags model_metrics max_inflight_requests is_non_linear_format_io`.split(/\s+/),
);

export interface TritonTensor {
  readonly field: Field;
  readonly name: string;
  readonly datatype: Datatype;
  readonly shape: readonly number[];
  readonly reshape: readonly number[] | undefined;
  readonly optional: true | undefined;
  readonly labelFile: string | undefined;
}

export interface TritonStep {
  readonly field: Field;
  readonly model: string;
  readonly version: string | undefined;
  /** From the model's name for a tensor to the ensemble's. */
  readonly inputs: readonly (readonly [Field, Field])[];
  readonly outputs: readonly (readonly [Field, Field])[];
}

export interface TritonModel {
  readonly name: string;
  /** Highest first. An ensemble's have no graph. */
  readonly versions: readonly { readonly version: string; readonly graph: string }[];
  readonly inputs: readonly TritonTensor[];
  readonly outputs: readonly TritonTensor[];
  readonly hasRows: boolean;
  readonly steps: readonly TritonStep[] | undefined;
  readonly backendKeys: DraftBackend['settings'];
  readonly modelKeys: NonNullable<DraftModel['settings']>;
  readonly warnings: readonly string[];
}

export function versionsIn(folder: string): string[] {
  const isVersion = (name: string) => /^(0|[1-9]\d*)$/.test(name) && statSync(join(folder, name)).isDirectory();
  return readdirSync(folder)
    .filter(isVersion)
    .sort((a, b) => Number(b) - Number(a));
}

/** It throws for whatever would make the model answer otherwise than on Triton. */
export function readTritonModel(folder: string): TritonModel {
  const name = basename(folder);
  const file = join(folder, 'config.pbtxt');
  const config = existsSync(file) ? readPbtxt(file) : new Field('the config', folder, []);
  const warnings: string[] = [];
  const named = config.one('name');
  if (named && named.text !== name) throw named.error(`the name has to be that of its folder, ${quote(name)}`);
  const runtimes = [...config.all('platform'), ...config.all('backend')];
  const foreign = runtimes.find(({ text }) => !['onnxruntime', 'onnxruntime_onnx', 'ensemble', ''].includes(text));
  if (foreign)
    throw foreign.error(
      `the ${foreign.name} ${quote(foreign.text)} cannot be honoured; only ONNX models and ensembles can`,
    );
  const isEnsemble = runtimes.some(({ text }) => text === 'ensemble');

  const maxRows = config.one('max_batch_size')?.integer ?? 0;
  const tensors = (kind: string) => config.all(kind).map((field) => tensorOf(field, maxRows > 0, folder));
  const [inputs, outputs] = [tensors('input'), tensors('output')];
  refuseIfTrue(config.one('model_transaction_policy')?.one('decoupled'));
  const model = {
    name,
    inputs,
    outputs,
    hasRows: maxRows > 0,
    steps: isEnsemble ? config.required('ensemble_scheduling').all('step').map(stepOf) : undefined,
    versions: versionsOf(folder, config, isEnsemble),
    backendKeys: isEnsemble ? {} : backendKeysOf(config, warnings),
    modelKeys: {
      ...(!isEnsemble && batchingOf(config, maxRows)),
      cache: config.one('response_cache')?.one('enable')?.isTrue || undefined,
    },
  };
  const unread = config.unread();
  const grave = unread.filter((field) => !TUNING.has(field.name));
  if (grave.length > 0)
    throw new Error(grave.map((field) => field.remark(`${field.name} cannot be honoured`)).join('\n'));
  warnings.push(
    ...new Set(unread.map((field) => field.remark(`${field.name} is not honoured, which changes no answer`))),
  );
  return { ...model, warnings };
}

function refuseIfTrue(field: Field | undefined): void {
  if (field?.isTrue) throw field.error(`${field.name} cannot be honoured`);
}

function tensorOf(field: Field, hasRows: boolean, folder: string): TritonTensor {
  const type = field.required('data_type');
  const datatype = type.text.replace(/^TYPE_/, '').replace('STRING', 'BYTES');
  if (!isDatatype(datatype)) throw type.error(`${quote(type.text)} is no data type`);
  const shapeOf = (sizes: readonly Field[]) => [...(hasRows ? [-1] : []), ...sizes.map(({ integer }) => integer)];
  const reshape = field.one('reshape');
  for (const key of ['allow_ragged_batch', 'is_shape_tensor']) refuseIfTrue(field.one(key));
  // Metadata gives the layout that the shape shows.
  field.one('format');
  return {
    field,
    name: field.required('name').text,
    datatype,
    shape: shapeOf(field.all('dims')),
    reshape: reshape && shapeOf(reshape.all('shape')),
    optional: field.one('optional')?.isTrue || undefined,
    labelFile: labelFileOf(folder, field.one('label_filename')),
  };
}

function stepOf(field: Field): TritonStep {
  const version = field.one('model_version')?.integer ?? -1;
  return {
    field,
    model: field.required('model_name').text,
    version: version < 0 ? undefined : String(version),
    inputs: field.entries('input_map'),
    outputs: field.entries('output_map'),
  };
}

function versionsOf(folder: string, config: Field, isEnsemble: boolean): TritonModel['versions'] {
  // Git keeps no empty folder, and an ensemble's version has nothing in it.
  const present = isEnsemble && versionsIn(folder).length === 0 ? ['1'] : versionsIn(folder);
  const policy = config.one('version_policy');
  const wanted = policy?.one('specific')?.all('versions');
  const absent = wanted?.find(({ text }) => !present.includes(text));
  if (absent) throw absent.error(`there is no folder for version ${absent.text}`);
  const newest = policy?.one('all') ? Infinity : (policy?.one('latest')?.one('num_versions')?.integer ?? 1);
  const versions = wanted
    ? present.filter((each) => wanted.some(({ text }) => text === each))
    : present.slice(0, newest);
  if (versions.length === 0) throw config.error('the model has no version, which is a folder such as 1/');

  const name = config.one('default_model_filename')?.text || 'model.onnx';
  return versions.map((version) => {
    const path = join(folder, version, name);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats && !isEnsemble)
      throw config.error(`there is no ${path}; only ONNX models and ensembles can be honoured`);
    return { version, graph: stats?.isDirectory() ? join(path, 'model.onnx') : path };
  });
}

/** Triton batches an ONNX model that has a batch size, whether or not its config has `dynamic_batching`. */
function batchingOf(config: Field, maxRows: number) {
  const dynamic = config.one('dynamic_batching');
  const delay = dynamic?.one('max_queue_delay_microseconds')?.integer;
  return {
    batching: maxRows > 0 ? { maxRows, maxWait: delay ? `${delay / 1000}ms` : undefined } : undefined,
    maxQueue: dynamic?.one('default_queue_policy')?.one('max_queue_size')?.integer || undefined,
  };
}

function backendKeysOf(config: Field, warnings: string[]): DraftBackend['settings'] {
  let instances = 0;
  for (const group of config.all('instance_group')) {
    const kind = group.one('kind');
    group.one('name');
    instances += group.one('count')?.integer || 1;
    if (kind?.text === 'KIND_GPU')
      warnings.push(kind.remark('it runs on the CPU, unless `executionProviders` says otherwise'));
  }
  const known = new Map<string, number>();
  for (const [key, value] of config.entries('parameters')) {
    const given = value.required('string_value');
    if (/^((intra|inter)_op_thread_count|execution_mode)$/.test(key.text)) known.set(key.text, given.integer);
    else warnings.push(key.remark(`the parameter ${quote(key.text)} is not honoured`));
  }
  return {
    instances: instances > 1 ? instances : undefined,
    intraOpThreads: known.get('intra_op_thread_count') || undefined,
    interOpThreads: (known.get('execution_mode') === 1 && known.get('inter_op_thread_count')) || undefined,
  };
}

function labelFileOf(folder: string, field: Field | undefined): string | undefined {
  if (field && !existsSync(join(folder, field.text)))
    throw field.error(`there is no file ${quote(field.text)} beside the config`);
  return field && join(folder, field.text);
}
