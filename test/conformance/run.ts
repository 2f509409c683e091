import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { openGateway } from '../support/gateway.js';
import { grpcClient } from '../support/grpc.js';
import { BACKENDS } from './backends.js';
import { CLIENTS } from './clients.js';
import { fromLists } from './columns.js';
import { stringify } from './json.js';
import { CHANGES, limitOn, REFUSALS, UNSHARED } from './limits.js';
import { echoModel, inOrder, mapCells, typed } from './model.js';

/** Whether callers meet in the queue is a matter of timing, so ever more of them are sent until they do. */
export const CROWDS = [1, 2, 2, 3, 4, 8, 16];

export const BATCHING = { maxInFlight: 1, maxWait: '1ms' };

/** A gateway, with a client of its gRPC port under `grpc`. */
export async function openBothPorts(config) {
  const gateway = await openGateway({ ...config, server: { grpcPort: 0 }, log: { access: false } });
  const grpc = grpcClient(gateway.grpcPort);
  async function close() {
    grpc.close();
    await gateway.close();
  }
  return { ...gateway, grpc, close };
}

/** Starts a server for each setup, and a gateway that has a model alone and a batched one on each. */
export async function openBackend(backend, setups) {
  const { signature, open } = BACKENDS[backend];
  const folder = mkdtempSync(join(tmpdir(), 'conformance-'));
  const config = { backends: {}, models: {} };
  const servers = new Map();
  for (const { name, kase, signed } of setups) {
    const model = echoModel(kase);
    const { settings, close } = await open(model, signed, folder);
    // Of the other sources, only an MLmodel file can say that strings are base64.
    const declares = signed && (!signature || (kase.id === 'bytes' && signature !== 'file'));
    const declared = declares ? { inputs: kase.inputs, outputs: kase.outputs } : {};
    config.backends[name] = { ...settings, healthInterval: '1h' };
    config.models[name] = { backend: name, ...declared };
    config.models[`${name}-batched`] = { backend: name, ...declared, batching: BATCHING };
    servers.set(name, { model, close });
  }
  const gateway = await openBothPorts(config);
  return {
    /** A setup's run from each frontend. */
    runsOf: (setup) =>
      Object.keys(CLIENTS).map((frontend) => {
        const { model } = servers.get(setup.name);
        return { ...setup, frontend, backend, gateway, model };
      }),
    async close() {
      await gateway.close();
      await Promise.all([...servers.values()].map(({ close }) => close()));
      rmSync(folder, { recursive: true });
    },
  };
}

/** Runs them all at once, and lists what went wrong. */
async function problemsOf(runs, check) {
  const noted = (run) =>
    check(run).then(
      () => [],
      ({ message }) => [`from ${run.frontend}: ${message}`],
    );
  return (await Promise.all(runs.map(noted))).flat();
}

export function runAlone(runs) {
  return problemsOf(runs, (run) => (run.kase.spoil ? sendSpoiled(run, run.name) : sendRows(run, run.name)));
}

/** All frontends call at once, so callers of different protocols meet. Each has to have been in a shared call. */
export function runBatched(runs) {
  return problemsOf(runs, async (run) => {
    const name = `${run.name}-batched`;
    const anyShared = async (callers) => {
      const sent = Array.from({ length: callers }, () => sendRows(run, name));
      if (run.kase.spoil) sent.push(sendSpoiled(run, name));
      return (await Promise.all(sent)).some(Boolean);
    };
    if (limitOn(REFUSALS, run)) return anyShared(1);
    if (limitOn(UNSHARED, run)) return assert.ok(!(await anyShared(3)), 'a call was shared, against a stated limit');
    for (const crowd of CROWDS) if (await anyShared(crowd)) return;
    assert.fail('no call was shared');
  });
}

let rowsMade = 0;

/** Rows that no other caller has. */
export function freshRows(frontend, kase) {
  return Array.from({ length: CLIENTS[frontend].oneRow?.(kase) ? 1 : 2 }, (_, at) => kase.row(++rowsMade, at));
}

export function call({ gateway, frontend }, modelName, kase, rows) {
  const names = kase.inputs.map(({ name }) => name);
  return CLIENTS[frontend].call(gateway, modelName, kase, fromLists(rows, names));
}

/** The typed values in a reply, a list per output. */
export function answerOf({ frontend, kase }, lists) {
  return typed(kase.outputs, mapCells(kase.outputs, lists, CLIENTS[frontend].cell ?? ((_, cell) => cell)));
}

/** Checks what the model saw and what the caller got, and tells whether the caller shared a call. */
async function sendRows(run, modelName) {
  const { kase, model, frontend, backend } = run;
  const rows = freshRows(frontend, kase);
  const reply = await call(run, modelName, kase, rows);
  const refusal = limitOn(REFUSALS, run);
  if (refusal) return assertError(reply, refusal.status);
  assert.ok(reply.outputs, `${reply.status}: ${reply.message}`);

  const sent = typed(kase.inputs, Object.values(fromLists(rows)));
  const sizes = rows.map((_, row) => model.largestCallWith.get(stringify(sent.map((list) => list[row]))));
  if (sizes.includes(undefined)) assert.fail(`the model never saw ${inspect(sent)}`);

  const { dropsNames, addsColumnAxis } = BACKENDS[backend];
  const { expected = (cell) => cell, read = (outputs) => outputs } = limitOn(CHANGES, run) ?? {};
  const lists = inOrder(kase.outputs, read(reply.outputs), dropsNames && !run.signed).map((list, at) =>
    addsColumnAxis && kase.outputs[at].shape.length === 1 ? list.flat() : list,
  );
  assert.deepEqual(
    answerOf(run, lists),
    mapCells(kase.outputs, sent, (_, cell) => expected(cell)),
  );
  return sizes[0] > rows.length;
}

async function sendSpoiled(run, modelName) {
  const { kase, frontend } = run;
  const { type, throws } = BACKENDS[run.backend];
  const inputs = kase.inputs.map((input) => ({ ...input, datatype: kase.spoiledType ?? input.datatype }));
  const reply = await call(run, modelName, { ...kase, inputs }, [kase.spoil()]);
  // A body that was relayed or carried gets the backend's own error, whatever its shape.
  if (frontend === type && kase.fails === 502 && reply.status === throws) return;
  // MLflow puts a model's exception down to the input.
  assertError(reply, throws === 400 ? 400 : kase.fails);
  assert.doesNotMatch(reply.message, /424242/, "the error quotes another caller's row");
}

export function assertError({ status = 200, message }, expected) {
  assert.equal(status, expected, `${status} in place of ${expected}: ${message}`);
  assert.ok(message && typeof message === 'string', "the error is not in the protocol's shape");
}
