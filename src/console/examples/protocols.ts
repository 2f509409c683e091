import type { Operation } from '../../core/inference.js';

/** The ways in which a JSON body can hold a model's inputs. */
export type LayoutName = 'item' | 'v2' | 'instances' | 'inputs' | 'split' | 'bare-split' | 'ndarray' | 'jsonData';

/** How a caller reaches one model in one protocol. */
export interface Protocol {
  /** Its frontend's name. */
  readonly name: string;
  readonly title: string;
  /** The path below its mount; `model` is percent-encoded. */
  path(model: string): string;
  /** Set where that path also answers at the root: the other protocols that may claim it there. */
  readonly rivals?: readonly string[];
  /** Most usual first. */
  readonly layouts: readonly LayoutName[];
  /** It takes a file as the whole body. */
  readonly uploads?: boolean;
  /** Where it has operations besides predicting, the same for them. */
  readonly otherPaths?: Readonly<Partial<Record<Operation, Protocol['path']>>>;
}

const v1Path = (model: string): string => `/v1/models/${model}:predict`;
const invocations = (): string => '/invocations';

export const PROTOCOLS: readonly Protocol[] = [
  { name: 'json', title: 'Plain JSON', path: () => '', layouts: ['item'] },
  { name: 'v2', title: 'V2 (Open Inference)', path: (m) => `/v2/models/${m}/infer`, rivals: [], layouts: ['v2'] },
  { name: 'tfserving', title: 'TF Serving', path: v1Path, rivals: ['kserve-v1'], layouts: ['instances', 'inputs'] },
  {
    name: 'kserve-v1',
    title: 'KServe V1',
    path: v1Path,
    layouts: ['instances'],
    otherPaths: { explain: (model) => `/v1/models/${model}:explain` },
  },
  { name: 'seldon', title: 'Seldon', path: () => '/api/v1.0/predictions', layouts: ['ndarray', 'jsonData'] },
  { name: 'mlflow', title: 'MLflow', path: invocations, layouts: ['split', 'inputs', 'instances'] },
  { name: 'mlflow1', title: 'MLflow 1', path: invocations, layouts: ['bare-split', 'inputs', 'instances'] },
  {
    name: 'torchserve',
    title: 'TorchServe',
    path: (model) => `/predictions/${model}`,
    rivals: ['djl'],
    layouts: ['item', 'instances'],
    uploads: true,
    otherPaths: { explain: (model) => `/explanations/${model}`, workflow: (model) => `/wfpredict/${model}` },
  },
  { name: 'djl', title: 'DJL', path: invocations, layouts: ['inputs', 'instances'], uploads: true },
  { name: 'sagemaker', title: 'SageMaker', path: invocations, layouts: ['instances', 'inputs'], uploads: true },
  { name: 'alibi-detect', title: 'Alibi Detect', path: () => '/', layouts: ['instances', 'v2'] },
];

/** The protocol's own path where that is sure to mean this protocol, else the same under the model's mount. */
export function pathOf(protocol: Protocol, model: { name: string; preferred: readonly string[] }): string {
  const segment = encodeURIComponent(model.name);
  const isOwn = protocol.rivals?.every((rival) => !model.preferred.includes(rival));
  return (isOwn ? '' : `/${protocol.name}/${segment}`) + protocol.path(segment);
}
