import assert from 'node:assert/strict';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PEERS_DIR, runPython } from '../test/interop/peers/environment.js';
import type { Peer } from '../test/interop/peers/process.js';
import { startInfinity, startOllama, textModels } from '../test/interop/peers/text.js';
import type { Comparison, Row, Run } from './harness/comparison.js';
import { loop } from './harness/loop.js';
import { type Contender, interleave, round, type Series } from './harness/rounds.js';
import { startGateway } from './harness/servers.js';
import { atLeast, atMost, ratios, spread } from './harness/spread.js';
import { JSON_HEADERS, post } from './harness/traffic.js';

const WORDS = `the of and to in is was for on with as by at from that it an are which this be has had not were or have
  city river market school winter garden engine letter window people history morning question language mountain village
  small early public modern local quiet strong open common simple built found moved opened called played wrote carried
  harbourside rewiring unhurriedly cartographers`.split(/\s+/);

/** Seeded texts, with each length from `least` to `most` words as likely. */
function textsOf(count: number, least: number, most: number): string[] {
  let state = 1;
  const below = (limit: number): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const text = () =>
    Array.from({ length: least + below(most - least + 1) }, () => WORDS[below(WORDS.length)]).join(' ');
  return Array.from({ length: count }, text);
}

const MIXED = textsOf(512, 4, 200);
const SHORT = textsOf(512, 4, 12);
const PASSAGES = textsOf(512, 20, 80);

interface Load {
  readonly name: string;
  readonly clients: number;
  readonly texts: number;
  call(base: string, turn: number): Promise<void>;
}

const some = (pool: readonly string[], turn: number, count: number): string[] =>
  Array.from({ length: count }, (_, at) => pool[(turn * count + at) % pool.length]!);

async function ask(url: string, body: object) {
  return JSON.parse((await post(url, Buffer.from(JSON.stringify(body)), JSON_HEADERS)).toString());
}

function embedding(name: string, clients: number, pool: readonly string[], texts: number): Load {
  return {
    name,
    clients,
    texts,
    async call(base, turn) {
      const input = some(pool, turn, texts);
      const { data } = await ask(`${base}/embeddings`, { model: 'minilm', input, encoding_format: 'base64' });
      assert.equal(data.length, texts);
      const bytes = Buffer.from(data.at(-1).embedding, 'base64');
      assert.ok(
        Math.abs(Math.hypot(...new Float32Array(Uint8Array.from(bytes).buffer)) - 1) < 1e-3 && bytes.length === 4 * 384,
      );
    },
  };
}

const OTHER_LOADS: readonly Load[] = [
  embedding('Queries of 4 to 12 words, 32 callers', 32, SHORT, 1),
  embedding('Lists of 256 texts, 1 caller', 1, MIXED, 256),
  {
    name: 'Reranking 50 documents, 2 callers',
    clients: 2,
    texts: 50,
    async call(base, turn) {
      const body = { model: 'reranker', query: SHORT[turn % SHORT.length], documents: some(PASSAGES, turn, 50) };
      assert.equal((await ask(`${base}/rerank`, body)).results.length, 50);
    },
  },
];

async function compare(
  run: Run,
  load: Load,
  sides: readonly [string, Peer, string][],
  seconds: number,
): Promise<Series[]> {
  const contenders = sides.map(
    ([name, peer, prefix]): Contender => ({
      name,
      servers: [peer],
      load: (length) => loop(load.clients, length, (turn) => load.call(peer.url + prefix, turn)),
    }),
  );
  for (const contender of contenders) await round(contender, 2);
  const all = await interleave(run, contenders, { seconds, warmUp: false });
  return all.map((series) => ({ ...series, perSecond: series.perSecond.map((rate) => rate * load.texts) }));
}

async function bareRuntime(run: Run, folder: string): Promise<number[]> {
  const dir = await mkdtemp(join(tmpdir(), 'texts-'));
  const rates: number[] = [];
  try {
    await writeFile(join(dir, 'texts.json'), JSON.stringify(MIXED));
    while (rates.length < run.rounds) {
      rates.push(
        Number(
          await runPython('infinity', join(PEERS_DIR, 'python/bare_encoder.py'), [folder, join(dir, 'texts.json')]),
        ),
      );
    }
    return rates;
  } finally {
    await rm(dir, { recursive: true });
  }
}

export const text: Comparison = async (run) => {
  const { dir } = await textModels();
  const folder = (name: string) => ({ type: 'onnx', path: join(dir, name) }) as const;
  const models = { minilm: { batching: true }, reranker: { backend: 'reranker', batching: true } };
  const gateway = await run.own(startGateway(folder('minilm'), models, { backends: { reranker: folder('reranker') } }));
  const [infinity, ollama] = [await run.own(startInfinity()), await run.own(startOllama())];
  const sides: [string, Peer, string][] = [
    ['The gateway', gateway, '/v1'],
    [`Infinity ${infinity.version}`, infinity, ''],
    [`Ollama ${ollama.version}, with the same weights as 16-bit floats`, ollama, '/v1'],
  ];

  const mixed = await compare(run, embedding('', 32, MIXED, 1), sides, 5);
  const [ours, theirs] = mixed as [Series, Series];
  const bare = await bareRuntime(run, join(dir, 'minilm'));
  const rows: Row[] = [
    ...mixed.map(({ name, perSecond, p99Ms }) => ({
      what: name,
      measured: `${spread(perSecond, 'texts/s')}; p99 ${spread(p99Ms, 'ms')}`,
    })),
    { what: 'Bare ONNX Runtime, fed sorted calls', measured: spread(bare, 'texts/s') },
    atLeast('Texts per second, over Infinity', ratios(ours.perSecond, theirs.perSecond), 2.5, 'x'),
    atMost('p99, over Infinity', ratios(ours.p99Ms, theirs.p99Ms), 1, 'x'),
    atLeast('Texts per second, over the bare runtime', ratios(ours.perSecond, bare), 0.85, 'x'),
  ];
  for (const load of OTHER_LOADS) {
    const [own, other] = (await compare(run, load, sides.slice(0, 2), 3)) as [Series, Series];
    rows.push(atLeast(`${load.name}, over Infinity`, ratios(own.perSecond, other.perSecond), 1, 'x'));
  }
  return rows;
};
