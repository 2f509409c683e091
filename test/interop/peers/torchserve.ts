import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { environment } from './environment.js';
import { buildModels, readExpected } from './models.js';
import { freePorts, HOST, type Peer, startPeer } from './process.js';

const HANDLERS = ['torchserve_double.py', 'torchserve_describe.py', 'torchserve_mirror.py', 'torchserve_workflow.py'];

export interface TorchserveOptions {
  /** Also serves `resnet`, whose weights are downloaded from Hugging Face on first use. */
  resnet?: boolean;
  /** Also registers the workflow `quadruple`, which takes three more workers. Not with an envelope. */
  workflow?: boolean;
  /** The server-wide request envelope. */
  envelope?: 'json' | 'kserve';
  tokenAuth?: boolean;
  /** Serves `mirror` in place of the usual models. */
  mirror?: boolean;
}

export interface TorchservePeer extends Peer {
  managementUrl: string;
  /** The bearer tokens, with `tokenAuth`. */
  keys?: { inference: string; management: string };
}

export interface Resnet {
  /** `image` FP32 [N,3,224,224] to `logits` FP32 [N,1000]. */
  onnxPath: string;
  /** One label per line, in class order. */
  labelsPath: string;
  /** A JPEG from matplotlib's sample data. */
  photoPath: string;
  marPath: string;
  /** The five likeliest labels for the photo and their probabilities, best first, from torch itself. */
  expected: Record<string, number>;
}

/** `timm/resnet18.a1_in1k`, as a TorchServe archive and as ONNX. */
export async function resnet(): Promise<Resnet> {
  const dir = await buildModels('torchserve', 'build_resnet.py');
  return {
    onnxPath: join(dir, 'resnet.onnx'),
    labelsPath: join(dir, 'labels.txt'),
    photoPath: join(dir, 'photo.jpg'),
    marPath: join(dir, 'resnet.mar'),
    expected: await readExpected(dir),
  };
}

export async function startTorchserve(options: TorchserveOptions = {}): Promise<TorchservePeer> {
  const env = await environment('torchserve');
  const built = await buildModels('torchserve', 'build_torchserve.py', HANDLERS);
  const names = options.mirror ? ['mirror'] : ['double', 'describe'];
  const archives = Object.fromEntries(names.map((name) => [name, join(built, `${name}.mar`)]));
  if (options.resnet) archives.resnet = (await resnet()).marPath;
  const ports = await freePorts('inference', 'management', 'metrics', 'grpc', 'grpcManagement');
  const managementUrl = `http://${HOST}:${ports.management}`;
  let keys: TorchservePeer['keys'];

  const manage = (path: string, method = 'GET') =>
    fetch(managementUrl + path, { method, headers: keys && { authorization: `Bearer ${keys.management}` } });

  async function isLoaded(model: string): Promise<boolean> {
    const [description] = (await (await manage(`/models/${model}`)).json()) as { workers: { status: string }[] }[];
    return description?.workers[0]?.status === 'READY';
  }

  const peer = await startPeer({
    name: 'torchserve',
    version: env.version('torchserve'),
    port: ports.inference,
    async prepare(dir) {
      const properties = {
        inference_address: `http://${HOST}:${ports.inference}`,
        management_address: managementUrl,
        metrics_address: `http://${HOST}:${ports.metrics}`,
        grpc_inference_address: HOST,
        grpc_inference_port: ports.grpc,
        grpc_management_address: HOST,
        grpc_management_port: ports.grpcManagement,
        model_store: join(dir, 'store'),
        workflow_store: built,
        default_workers_per_model: 1,
        disable_system_metrics: true,
        disable_token_authorization: !options.tokenAuth,
        enable_model_api: true,
        load_models: 'all',
        ...(options.envelope && { service_envelope: options.envelope }),
      };
      await mkdir(properties.model_store);
      for (const [name, path] of Object.entries(archives)) await copyFile(path, join(dir, `store/${name}.mar`));
      const lines = Object.entries(properties).map(([key, value]) => `${key}=${value}\n`);
      await writeFile(join(dir, 'config.properties'), lines.join(''));
      const flags = ['--start', '--foreground', '--no-config-snapshots', '--ts-config=config.properties'];
      return { command: [env.bin('torchserve'), ...flags], env: { ...env.variables, TEMP: dir } };
    },
    async ready(dir) {
      if (options.tokenAuth) {
        const file = JSON.parse(await readFile(join(dir, 'key_file.json'), 'utf8'));
        keys = { inference: file.inference.key, management: file.management.key };
      }
      return (await Promise.all(Object.keys(archives).map(isLoaded))).every(Boolean);
    },
  });

  if (options.workflow) {
    const reply = await manage('/workflows?url=quadruple.war', 'POST');
    if (!reply.ok) {
      const cause = await reply.text();
      await peer.stop();
      throw new Error(`TorchServe refused the workflow: ${cause}`);
    }
  }
  return { ...peer, managementUrl, keys };
}
