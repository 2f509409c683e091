import { alibiDetectFrontend } from './alibi-detect/frontend.js';
import { djlFrontend } from './djl/frontend.js';
import type { Frontend } from './http.js';
import { jsonFrontend } from './json/frontend.js';
import { kserveFrontend } from './kserve-v1/frontend.js';
import { mlflow1Frontend, mlflowFrontend } from './mlflow/frontend.js';
import { sagemakerFrontend } from './sagemaker/frontend.js';
import { seldonFrontend } from './seldon/frontend.js';
import { tfservingFrontend } from './tfserving/frontend.js';
import { torchserveFrontend } from './torchserve/frontend.js';
import { v2Frontend } from './v2/frontend.js';

/** Where protocols share a path and nothing else tells them apart, the first in this list takes it. */
export const FRONTENDS: readonly Frontend[] = [
  v2Frontend,
  tfservingFrontend,
  kserveFrontend,
  seldonFrontend,
  mlflowFrontend,
  mlflow1Frontend,
  torchserveFrontend,
  djlFrontend,
  sagemakerFrontend,
  alibiDetectFrontend,
  jsonFrontend,
];
