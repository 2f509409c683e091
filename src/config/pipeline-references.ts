import { quote } from '../core/errors.js';
import { cycles, type Link } from './cycles.js';
import type { Path } from './paths.js';
import { entriesAt, valueAt } from './paths.js';
import { INPUT, REFERENCE, STEP_NAME } from './pipeline-schema.js';
import type { Problem } from './problems.js';
import { suggest } from './problems.js';

/** Checks how the steps of the pipeline at `at` refer to each other. */
export function checkPipeline(config: unknown, at: Path): Problem[] {
  const steps = entriesAt(config, [...at, 'steps']).map(([name]) => String(name));
  const linkAt = (path: Path): Link[] => {
    const value = valueAt(config, path);
    if (Array.isArray(value)) return value.flatMap((_, index) => linkAt([...path, index]));
    const step = typeof value === 'string' ? REFERENCE.exec(value)?.[1] : undefined;
    return step === undefined || step === INPUT ? [] : [[path, step]];
  };
  const linksIn = (...path: Path) => entriesAt(config, path).flatMap(([key]) => linkAt([...path, key]));
  const linksOf = (step: string): Link[] => {
    const when = [...at, 'steps', step, 'when'];
    return [...linksIn(...at, 'steps', step, 'inputs'), ...linkAt(when), ...linkAt([...when, 'value'])];
  };
  const links = [...steps.flatMap(linksOf), ...linksIn(...at, 'outputs')];

  const problems: Problem[] = links
    .filter(([, step]) => !steps.includes(step))
    .map(([path, step]) => ({ path, message: `no step ${quote(step)}${suggest(step, [INPUT, ...steps])}` }));
  const isWired = problems.length === 0 && entriesAt(config, [...at, 'outputs']).length > 0;
  for (const step of steps) {
    const refuse = (message: string) => problems.push({ path: [...at, 'steps', step], atKey: true, message });
    if (step === INPUT) refuse(`${quote(INPUT)} stands for the request; give the step another name`);
    else if (!STEP_NAME.test(step)) refuse("a step's name has letters, digits, _ and -, and starts with a letter or _");
    else if (isWired && !links.some(([, target]) => target === step))
      refuse('nothing reads this step; use one of its outputs, or remove it');
  }
  for (const key of ['steps', 'outputs']) {
    if (valueAt(config, [...at, key]) !== undefined && entriesAt(config, [...at, key]).length === 0)
      problems.push({ path: [...at, key], message: 'there has to be at least one' });
  }
  return [...problems, ...cycles(steps, linksOf)];
}
