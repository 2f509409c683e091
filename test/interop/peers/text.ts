import { cp, readFile, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { cached, environment, installFromCondaForge, run } from './environment.js';
import { buildModels, readExpected } from './models.js';
import type { Peer } from './process.js';
import { freePorts, HOST, startPeer } from './process.js';

const OLLAMA_VERSION = '0.24.0';
const OLLAMA = [`ollama=${OLLAMA_VERSION}=cpu*`];

/** What sentence-transformers and transformers answer for `texts`, by the name of each folder. */
export interface TextExpected {
  query: string;
  texts: string[];
  tokens: number[];
  minilm: number[][];
  multilingual: number[][];
  /** Logits, for `query` and each text. */
  reranker: number[];
  sst2: number[][];
  sst2Logits: number[][];
  /** Logits, by the name of an image beside the folders. */
  resnet: Record<string, number[]>;
}

/** Real model folders from the hub, each with an ONNX graph. */
export async function textModels(): Promise<{ dir: string; expected: TextExpected }> {
  const dir = await buildModels('infinity', 'build_text.py');
  return { dir, expected: await readExpected(dir) };
}

/** Infinity on the ONNX files of `minilm` and `reranker`. Its routes have no `/v1`. */
export async function startInfinity(): Promise<Peer> {
  const [env, { dir: models }, { http }] = [await environment('infinity'), await textModels(), await freePorts('http')];
  const served = ['minilm', 'reranker'].flatMap((name) => [
    '--model-id',
    join(models, name),
    '--served-model-name',
    name,
  ]);
  return startPeer({
    name: 'infinity',
    version: env.version('infinity-emb'),
    port: http,
    ready: ['/health'],
    prepare: (dir) => ({
      command: [
        env.bin('infinity_emb'),
        'v2',
        ...served,
        ...['--host', HOST, '--port', String(http), '--log-level', 'warning', '--engine', 'optimum'],
        ...[
          '--no-bettertransformer',
          '--no-model-warmup',
          '--pooling-method',
          'mean',
          '--onnx-do-not-prefer-quantized',
        ],
      ],
      env: { ...env.variables, DO_NOT_TRACK: '1', HF_HUB_OFFLINE: '1', HF_HOME: dir, INFINITY_HOME: dir },
    }),
  });
}

/** Ollama with `minilm`, whose weights it converts to 16-bit floats. */
export async function startOllama(): Promise<Peer> {
  const home = await cached('tools/ollama', OLLAMA, (dir) => installFromCondaForge(dir, OLLAMA));
  const [{ dir: models }, { http }] = [await textModels(), await freePorts('http')];
  const program = join(home, 'bin/ollama');
  let scratch = '';
  const variables = () => ({ HOME: scratch, OLLAMA_HOST: `${HOST}:${http}`, OLLAMA_NO_CLOUD: '1' });
  const peer = await startPeer({
    name: 'ollama',
    version: OLLAMA_VERSION,
    port: http,
    ready: ['/api/version'],
    prepare(dir) {
      scratch = dir;
      return { command: [program, 'serve'], env: variables() };
    },
  });
  // Ollama imports no inner folder, so the pooling is described at the top.
  const flat = join(scratch, 'minilm');
  await cp(join(models, 'minilm'), flat, {
    recursive: true,
    filter: (path) => !/(onnx|\.cache|1_Pooling)$/.test(relative(models, path)),
  });
  await edit(join(flat, 'modules.json'), '"1_Pooling"', '"."');
  await edit(join(flat, 'config.json'), '{', '{"pooling_mode_mean_tokens": true,');
  await writeFile(join(scratch, 'Modelfile'), `FROM ${flat}\n`);
  await run(program, ['create', 'minilm'], { cwd: scratch, env: variables() }).catch(async (error: unknown) => {
    await peer.stop();
    throw error;
  });
  return peer;
}

async function edit(path: string, from: string, to: string): Promise<void> {
  await writeFile(path, (await readFile(path, 'utf8')).replace(from, to));
}
