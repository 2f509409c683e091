import { startServer } from './server.js';

export const tensor = (name, datatype, shape, data) => ({ name, datatype, shape, data });

/** A V2 request whose one input, `x`, has these rows. */
export const rowsRequest = (rows, rest = {}) => ({
  inputs: [tensor('x', 'FP32', [rows.length, rows[0].length], rows.flat())],
  ...rest,
});

/** A model that doubles its first input. */
export const doubling = ({ inputs: [x] }) => ({
  outputs: [{ ...x, name: 'y', data: x.data.map((value) => 2 * value) }],
});

export const DOUBLING_METADATA = {
  inputs: [{ name: 'x', datatype: 'FP32', shape: [-1, -1] }],
  outputs: [{ name: 'y', datatype: 'FP32', shape: [-1, -1] }],
};

/**
 * A V2 server that speaks JSON. `model` maps a request to a reply, or to `{ status, body }`; if it throws, the
 * server answers 500 with the error's text.
 */
export function v2Handler(model = doubling, { metadata = {}, config = undefined, server = { name: 'fake' } } = {}) {
  return async (request) => {
    const { method, path } = request;
    if (path === '/v2') return { body: { version: '1', extensions: [], ...server } };
    if (path.endsWith('/config')) return config && { body: config };
    if (path.endsWith('/ready')) return {};
    if (method === 'GET') return { body: { name: 'm', platform: '', inputs: [], outputs: [], ...metadata } };
    try {
      const answer = await model(request.json, request);
      return 'body' in answer ? answer : { body: { model_name: 'm', id: request.json.id, ...answer } };
    } catch (error) {
      return { status: 500, body: { error: error.message } };
    }
  };
}

export async function startV2(model = doubling, options = {}) {
  const server = await startServer(v2Handler(model, options), options);
  return { ...server, backend: { type: 'v2', url: server.url } };
}
