import { z } from 'zod';
import { count, file, headerName, headerValue, positiveDuration, size } from '../core/units.js';

const url = z.string().refine((text) => {
  const parsed = URL.parse(text);
  return parsed !== null && /^(http|grpc)s?:$/.test(parsed.protocol) && parsed.host !== '' && parsed.username === '';
}, 'expected a URL such as http://127.0.0.1:8000, with any credentials under `headers`');

const remote = {
  url: z
    .union([url.transform((one) => [one]), z.array(url).min(1)])
    .describe('One URL, or a list of replicas. A path is kept as a prefix. `https` or `grpcs` turns on TLS.'),
  dns: z.boolean().default(true).describe("Treat each address of a URL's host name as a replica (a headless service)."),
  headers: z.record(headerName, headerValue).default({}).describe('Sent with every request, such as a secret.'),
  forwardHeaders: z.array(headerName).default([]).describe("The callers' headers that reach this backend."),
  replyHeaders: z.array(headerName).default([]).describe('More of its reply headers to pass on to callers.'),
  tls: z
    .strictObject({
      ca: file.optional().describe("The authority that signed the backend's certificate."),
      cert: file.optional().describe('A client certificate.'),
      key: file.optional().describe("The client certificate's key."),
      serverName: z.string().optional().describe("The name to expect in the backend's certificate."),
    })
    .optional()
    .describe('For an `https` or `grpcs` URL.'),
  maxConnections: count.default(256).describe('Per replica and model.'),
  maxReplySize: size.prefault('256MiB').describe('A larger reply is a 502.'),
  healthInterval: positiveDuration.prefault('5s').describe('How often replicas are checked and names resolved.'),
};

const plain = z.strictObject({
  type: z.enum(['v2', 'v2-grpc', 'tfserving', 'tfserving-grpc', 'kserve-v1', 'seldon', 'djl']),
  ...remote,
});

const mlflow = z.strictObject({
  type: z.enum(['mlflow', 'mlflow1']),
  ...remote,
  mlmodel: file.optional().describe("The model's `MLmodel` file, from which its signature is read."),
});

const torchserve = z.strictObject({
  type: z.literal('torchserve'),
  ...remote,
  token: headerValue.optional().describe("TorchServe's inference key."),
  envelope: z.enum(['json', 'kserve']).optional().describe("The server's `service_envelope`, if it has one."),
});

const sagemaker = z.strictObject({
  type: z.literal('sagemaker'),
  ...remote,
  multiModel: z.boolean().default(false).describe('Call `/models/{name}/invoke` instead of `/invocations`.'),
});

const onnx = z.strictObject({
  type: z.literal('onnx'),
  path: file.describe('The `.onnx` file.'),
  intraOpThreads: count.optional().describe("Threads within one operator. ONNX Runtime's default is one per core."),
  interOpThreads: count.optional().describe('Threads across operators. Setting it runs independent ones in parallel.'),
  executionProviders: z.array(z.string()).min(1).default(['cpu']).describe('In order of preference.'),
});

export const backendSchema = z.discriminatedUnion('type', [plain, mlflow, torchserve, sagemaker, onnx]);

export type BackendSettings = z.output<typeof backendSchema>;
export type OnnxSettings = z.output<typeof onnx>;
export type RemoteSettings = Exclude<BackendSettings, OnnxSettings>;
