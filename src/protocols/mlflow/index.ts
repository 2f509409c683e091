import { readNamedFile } from '../../core/files.js';
import type { Signature } from '../../core/signature.js';
import { NO_SIGNATURE } from '../../core/signature.js';
import { file } from '../../core/units.js';
import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, HttpRecognition, Probe } from '../recognition.js';
import { frame, INPUTS, INSTANCES, under } from '../shared/examples/layouts.js';
import { ANYTHING, framed } from '../shared/examples/schemas.js';
import { INVOCATIONS_ROUTE, refusalAtInvocations } from '../shared/http/probes.js';
import { readMlmodel } from '../shared/mlmodel.js';
import { mlflow1Backend, mlflowBackend } from './backend.js';
import { mlflow1Frontend, mlflowFrontend } from './frontend.js';

const SPLIT = frame('columns', 'data');

const keys = { mlmodel: file.optional().describe("The model's `MLmodel` file, from which its signature is read.") };

function signatureIn(mlmodel: string | undefined): Signature {
  return mlmodel === undefined ? NO_SIGNATURE : readMlmodel(new TextDecoder().decode(readNamedFile(mlmodel)));
}

function recognition(isItsVersion: (major: number) => boolean): HttpRecognition {
  async function recognise(probe: Probe): Promise<Finding | undefined> {
    const refusal = await refusalAtInvocations(probe);
    if (!/predictor only supports the following content types/i.test(refusal?.text ?? '')) return undefined;
    const [, version = '1', major = 1] = /^"?((\d+)\.\d+\.[\w.]+)"?\s*$/.exec((await probe.get('/version')).text) ?? [];
    const notes = ["With `mlmodel: path/to/MLmodel` here, requests are checked against the model's signature."];
    return isItsVersion(Number(major)) ? { product: `MLflow ${version}`, models: 'one', notes } : undefined;
  }
  return { turn: 70, routes: [INVOCATIONS_ROUTE], recognise };
}

/** MLflow 2 and later. */
export const mlflow = {
  name: 'mlflow',
  title: 'MLflow',
  callers: {
    summary: 'JSON, CSV and Parquet; `/ping`, `/health`, `/version`',
    http: mlflowFrontend,
    example: {
      path: () => '/invocations',
      layouts: [under('dataframe_split', SPLIT), INPUTS, INSTANCES],
      reply: framed({ predictions: ANYTHING }),
    },
  },
  backends: [
    overHttp({
      type: 'mlflow',
      keys,
      open: ({ mlmodel }) => mlflowBackend(signatureIn(mlmodel)),
      recognition: recognition((major) => major >= 2),
    }),
  ],
} as const satisfies Protocol;

export const mlflow1 = {
  name: 'mlflow1',
  title: 'MLflow 1',
  callers: {
    summary: 'JSON and CSV; `/ping`, `/health`, `/version`',
    http: mlflow1Frontend,
    example: { path: () => '/invocations', layouts: [SPLIT, INPUTS, INSTANCES], reply: () => ANYTHING },
  },
  backends: [
    overHttp({
      type: 'mlflow1',
      keys,
      open: ({ mlmodel }) => mlflow1Backend(signatureIn(mlmodel)),
      recognition: recognition((major) => major < 2),
    }),
  ],
} as const satisfies Protocol;
