import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openServer } from '../support/server.js';
import { GRPC_BACKENDS } from './grpc.js';
import { djl, sagemaker, torchserve, torchserveEnvelope } from './servers/handlers.js';
import { kserve, mlflow, mlflow1, mlmodel, seldon } from './servers/python.js';
import { tfserving } from './servers/tfserving.js';
import { mlserver, triton } from './servers/v2.js';

/** Serves one model. A server refuses a request by throwing its reply. */
export function serve(handle, model, signed) {
  return openServer((request) => {
    try {
      return handle(request, model, signed);
    } catch (reply) {
      if (reply instanceof Error) throw reply;
      return reply;
    }
  });
}

const http = (type, handle, settings = {}) => ({
  type,
  async open(model, signed) {
    const { url, close } = await serve(handle, model, signed);
    return { settings: { type, url, ...settings }, close };
  },
});

const withMlmodel = (backend) => ({
  ...backend,
  signature: 'file',
  async open(model, signed, folder) {
    const server = await backend.open(model, signed);
    if (!signed) return server;
    const path = join(folder, model.id);
    writeFileSync(path, mlmodel(model));
    return { ...server, settings: { ...server.settings, mlmodel: path } };
  },
});

/**
 * `signature` says where one comes from: the server `always` has one, or may give it as `metadata` or in a `file`;
 * otherwise it is in the gateway's config. `throws` is the status of the server's own answer when its model throws.
 */
export const BACKENDS = {
  'v2 (Triton)': { ...http('v2', triton), signature: 'always', throws: 500 },
  'v2 (MLServer)': { ...http('v2', mlserver), signature: 'metadata', throws: 500, addsColumnAxis: true },
  tfserving: { ...http('tfserving', tfserving), signature: 'always', throws: 500 },
  'kserve-v1': { ...http('kserve-v1', kserve), throws: 500 },
  seldon: { ...http('seldon', seldon), signature: 'metadata', throws: 500, dropsNames: true },
  mlflow: { ...withMlmodel(http('mlflow', mlflow)), throws: 400 },
  mlflow1: { ...withMlmodel(http('mlflow1', mlflow1)), throws: 400 },
  torchserve: { ...http('torchserve', torchserve), throws: 503 },
  'torchserve (envelope)': { ...http('torchserve', torchserveEnvelope, { envelope: 'json' }), throws: 503 },
  djl: { ...http('djl', djl), throws: 424, dropsNames: true },
  sagemaker: { ...http('sagemaker', sagemaker), throws: 500 },
  ...GRPC_BACKENDS,
};
