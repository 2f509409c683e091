import type { Field, ModelDetail, RouteInfo, TensorInfo } from '../../ui/wire.js';
import { jsonText } from '../codecs/json/write.js';
import { isObject } from '../core/json.js';
import type { InputSpec, OutputSpec } from '../core/signature.js';
import { rankingOf } from '../model/binding/settings.js';
import type { Model } from '../model/model.js';
import type { Step } from '../model/pipeline/plan.js';
import { planOf, referencesOf } from '../model/pipeline/plan.js';
import { dialectsFor } from '../protocols/derived.js';
import { fieldsOf } from '../protocols/shared/examples/layouts.js';
import type { Call } from '../runtime/call.js';
import { type Profile, profileOf } from './examples/profile.js';
import { exampleRequests, pathOf } from './examples/requests.js';
import { exampleRow, takesJson, uploadTypes } from './examples/row.js';

/** Everything that the console shows about one model, but its traffic. */
export async function detailOf(model: Model, call: Call): Promise<ModelDetail> {
  const profile = await profileOf(model, call.deployment);
  const { name, settings, signature } = profile;
  const uploads = uploadTypes(profile);
  const knowsInputs = Boolean(signature?.inputs.length);
  return {
    name,
    description: settings.description,
    route: routeOf(model, call),
    signature: signature && { inputs: signature.inputs.map(infoOf), outputs: signature.outputs.map(infoOf) },
    task: signature?.task,
    classes: classesOf(profile),
    withheld: allOutputs(profile)?.filter((output) => !settings.defaultOutputs!.includes(output)) ?? [],
    fields: formFields(profile),
    uploads,
    prefersFile: uploads.length > 0 && settings.example === undefined && (knowsInputs || !takesJson(profile)),
    protocols: dialectsFor(signature).map((protocol) => ({
      name: protocol.name,
      title: protocol.title,
      path: pathOf(protocol, profile),
      uploads: protocol.example.uploads ?? false,
    })),
    preferredProtocol: await preferredProtocol(profile),
  };
}

/** The outputs to ask for by name, where a caller that names none would not see them all. */
export function allOutputs({ settings, signature }: Profile): readonly string[] | undefined {
  const names = signature?.outputs.map(({ name }) => name) ?? [];
  return names.length > (settings.defaultOutputs?.length ?? Infinity) ? names : undefined;
}

/** The class names of each output that has them. The config's go with any output, where the signature names none. */
function classesOf({ name, settings, signature }: Profile): ModelDetail['classes'] {
  const listed = (labels: OutputSpec['labels']) => Array.from(labels ?? [], (label, at) => label ?? `${at}`);
  const own =
    signature?.outputs.flatMap(({ name: output, labels }) => (labels ? [{ output, names: listed(labels) }] : [])) ?? [];
  return own.length > 0 || settings.labels === undefined ? own : [{ names: listed(rankingOf(name, settings).labels) }];
}

async function preferredProtocol(profile: Profile): Promise<string> {
  if (allOutputs(profile) && profile.settings.topK === undefined) return 'v2';
  const working = (await exampleRequests(profile)).map(({ protocol }) => protocol.name);
  const own = profile.signature?.inputs.length ? undefined : profile.traits.protocol;
  return own && (working.length === 0 || working.includes(own)) ? own : (working[0] ?? 'json');
}

function formFields(profile: Profile): Field[] {
  const row = exampleRow(profile);
  const inputs = profile.signature?.inputs ?? [];
  const specs = fieldsOf(inputs).map(infoOf);
  if (row === undefined) return specs.length > 0 ? specs : [{ name: '' }];
  if (!isObject(row)) return [{ name: '', example: jsonText(row) }];
  const known = new Map([...inputs.map(infoOf), ...specs].map((spec) => [spec.name, spec]));
  const given = [...row].map(([name, value]) => ({ name, ...known.get(name), example: jsonText(value) }));
  return [...given, ...specs.filter(({ name, optional }) => optional && !row.has(name))];
}

function infoOf({ name, datatype, shape, optional }: InputSpec): TensorInfo {
  return { name, datatype, shape, optional };
}

function conditionText({ value, below, atLeast, equals }: NonNullable<Step['when']>): string {
  const tests = Object.entries({ '≥': atLeast, '<': below, '=': equals === true ? undefined : equals });
  return [value.text, ...tests.flatMap(([sign, limit]) => (limit === undefined ? [] : `${sign} ${limit}`))].join(' ');
}

function routeOf({ settings }: Model, call: Call): RouteInfo {
  const { backend, split, pipeline, fallback, shadow, monitor, capture, batching, cache } = settings;
  // A key learns nothing of the models that it may not use, not even their names.
  const visible = new Set(call.models().map(({ name }) => name));
  const shown = (name: string): string => (visible.has(name) ? name : 'another model');
  const total = Object.values(split ?? {}).reduce((sum, weight) => sum + weight, 0);
  return {
    backend:
      backend === undefined ? undefined : { name: backend, type: call.deployment.settings.backends[backend]!.type },
    split: split && Object.entries(split).map(([name, weight]) => ({ model: shown(name), share: weight / total })),
    steps:
      pipeline &&
      Array.from(planOf(pipeline, (name) => call.deployment.models.get(name)!).steps.values(), (step) => ({
        name: step.name,
        model: shown(step.model.name),
        after: [...new Set(referencesOf(step).flatMap((reference) => reference.step ?? []))],
        when: step.when && conditionText(step.when),
      })),
    monitor: monitor && shown(monitor.model),
    captured: capture !== undefined,
    fallback: fallback && shown(fallback),
    shadow: shadow && shown(shadow.model),
    batchRows: batching?.maxRows,
    cached: cache !== undefined,
  };
}
