import type { Environment } from '../../backends/environment.js';
import type { ModelSettings } from '../../config/model-schema.js';
import { ConfigError, suggest } from '../../config/problems.js';
import { toGatewayError } from '../../core/errors.js';
import type { Traits } from '../../core/replica.js';
import type { Signature } from '../../core/signature.js';
import { NO_SIGNATURE, sourceOf } from '../../core/signature.js';
import { rankingOf, softmaxWarner } from '../binding/settings.js';
import { mergeSignature, Signatures } from '../binding/signatures.js';
import type { Face } from '../face.js';
import type { Model, ModelCore } from '../model.js';
import { stepObserver, timed } from '../observers.js';
import type { Plan, Step } from './plan.js';
import { planOf } from './plan.js';
import { inStep, PipelineRun } from './run.js';
import { deriveSignature } from './signature.js';
import { wiringProblems } from './wiring.js';

/** A pipeline as something to bind requests to, and whether all its steps are ready. */
export function pipelineOf(
  name: string,
  settings: ModelSettings,
  modelOf: (name: string) => Model,
  env: Environment,
): Face & Pick<ModelCore, 'ready' | 'headers'> {
  const plan = planOf(settings.pipeline!, modelOf);
  const steps = [...plan.steps.values()];
  const observers = new Map(steps.map((step) => [step.name, stepObserver(name, step.name, env)]));
  const describe = async (): Promise<Signature> => {
    const signatures = await Promise.all(
      steps.map((step) =>
        step.model.signature({ version: step.version }).catch((error: unknown) => {
          throw inStep(toGatewayError(error), step);
        }),
      ),
    );
    return deriveSignature(plan, (step) => signatures[steps.indexOf(step)]!);
  };
  const traits: Traits = {
    protocol: 'pipeline',
    operations: ['predict', 'workflow'],
    // Each step's own binding deals with them.
    keepsNull: () => true,
    parameters: steps.some(({ model }) => model.traits.parameters),
    selectsOutputs: true,
  };
  const signatures = new Signatures(settings, describe, env.clock, softmaxWarner(name, settings, env.log));
  return {
    binding: { name, settings, traits, signatures, ranking: rankingOf(name, settings) },
    known: checked(name, settings, plan),
    service: timed(name, env)((request, context) => new PipelineRun(plan, observers, request, context).answer()),
    headers: steps.flatMap(({ model }) => model.headers),
    ready: async () => (await Promise.all(steps.map(({ model, version }) => model.ready({ version })))).every(Boolean),
  };
}

/** What is known of it without asking a server. It throws for what that shows to be wrong. */
function checked(name: string, settings: ModelSettings, plan: Plan): Signature {
  const knownOf = ({ model, version }: Step) =>
    version === undefined || version === model.version ? model.known : NO_SIGNATURE;
  const derived = deriveSignature(plan, knownOf);
  const known = mergeSignature(settings, derived);
  const inputs = known.inputs.map((spec) => ({ ...spec, name: sourceOf(spec), shape: spec.reshape ?? spec.shape }));
  const problems = wiringProblems(plan, knownOf, inputs).map((problem) => ({
    ...problem,
    path: ['pipeline', ...problem.path],
  }));
  for (const list of ['inputs', 'outputs'] as const) {
    const names = derived[list].map((spec) => spec.name);
    // A step on a server may take more than the config shows.
    if (list === 'inputs' && [...plan.steps.values()].some((step) => !step.inputs && knownOf(step).advisory)) continue;
    for (const [at, spec] of (settings[list] ?? []).entries()) {
      if (names.length === 0 || names.includes('') || names.includes(sourceOf(spec))) continue;
      const message = `the pipeline has no such ${list.slice(0, -1)}${suggest(sourceOf(spec), names)}`;
      problems.push({ path: [list, at], message });
    }
  }
  if (problems.length === 0) return known;
  throw new ConfigError(problems.map((problem) => ({ ...problem, path: ['models', name, ...problem.path] })));
}
