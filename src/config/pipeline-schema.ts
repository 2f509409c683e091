import { z } from 'zod';
import { name } from '../core/units.js';

/** What stands for the caller's request in a reference. */
export const INPUT = 'input';
/** A step's name also goes into `Server-Timing`. */
export const STEP_NAME = /^[A-Za-z_][\w-]*$/;
export const REFERENCE = /^([^.]+)\.(.+)$/s;

const FORM = 'expected input.NAME or STEP.OUTPUT';
const reference = z.string(FORM).regex(REFERENCE, FORM);
const source = z.union([reference, z.array(reference).min(1)], { error: `${FORM}, or a list of those` });

const comparison = z
  .strictObject({
    value: reference.describe('A tensor with one value per row.'),
    below: z.number().optional().describe('Chooses the rows with less than this.'),
    atLeast: z.number().optional().describe('Chooses the rows with this or more.'),
    equals: z.union([z.string(), z.number(), z.boolean()]).optional().describe('Chooses the rows with just this.'),
  })
  .refine(({ below, atLeast, equals }) => (below ?? atLeast ?? equals) !== undefined, 'add below, atLeast or equals');

const step = z.strictObject({
  model: name.describe('The model that it calls.'),
  version: name.optional().describe("That model's version, if not the usual one."),
  inputs: z
    .record(z.string(), source)
    .optional()
    .describe("The source of each of that model's inputs. By default, the pipeline's input of the same name."),
  when: z
    .union([reference, comparison], { error: `${FORM}, or a value with below, atLeast or equals` })
    .optional()
    .describe('The rows that it gets: those where a BOOL tensor is true, or where a comparison holds.'),
});

export const pipelineSchema = z.strictObject({
  steps: z.record(z.string(), step).describe('By a name of your choice. Each starts when its inputs exist.'),
  outputs: z
    .record(z.string(), source)
    .describe('The source of each: `input.NAME`, `STEP.OUTPUT`, or a list, of which a row gets the first that has it.'),
});

export type PipelineSettings = z.output<typeof pipelineSchema>;
export type Comparison = Omit<z.output<typeof comparison>, 'value'>;
