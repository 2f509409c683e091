import { readFileSync } from 'node:fs';
import type { RemoteSettings } from '../config/backend-schema.js';
import { djlBackend } from './djl/backend.js';
import type { Backend } from './http.js';
import { kserveBackend } from './kserve-v1/backend.js';
import { mlflow1Backend, mlflowBackend } from './mlflow/backend.js';
import { readMlmodel } from './mlflow/mlmodel.js';
import { sagemakerBackend } from './sagemaker/backend.js';
import { seldonBackend } from './seldon/backend.js';
import { tfservingBackend } from './tfserving/backend.js';
import { torchserveBackend } from './torchserve/backend.js';
import { v2Backend } from './v2/backend.js';

/** The protocol of a backend that is reached over HTTP; undefined for the gRPC types. */
export function httpBackend(settings: RemoteSettings): Backend | undefined {
  switch (settings.type) {
    case 'v2':
      return v2Backend;
    case 'tfserving':
      return tfservingBackend;
    case 'kserve-v1':
      return kserveBackend;
    case 'seldon':
      return seldonBackend;
    case 'mlflow':
    case 'mlflow1': {
      const signature =
        settings.mlmodel === undefined ? undefined : readMlmodel(readFileSync(settings.mlmodel, 'utf8'));
      return (settings.type === 'mlflow' ? mlflowBackend : mlflow1Backend)(signature);
    }
    case 'torchserve':
      return torchserveBackend(settings);
    case 'djl':
      return djlBackend;
    case 'sagemaker':
      return sagemakerBackend(settings);
    default:
      return undefined;
  }
}
