import { connect } from 'node:http2';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { writeNpy } from '../../src/codecs/arrays/npy.js';

// Small requests that cost a gateway much, for its own tests and benchmarks.

export const MiB = 2 ** 20;

/** A Seldon body of about a hundred bytes that stands for this many bytes of floats. */
export const tftensorOf = (bytes) =>
  JSON.stringify({
    data: { tftensor: { dtype: 'DT_FLOAT', tensorShape: { dim: [{ size: 1 }, { size: bytes / 4 }] }, floatVal: [1] } },
  });

export function npzOf(bytes, datatype = 'BOOL') {
  const npy = writeNpy({ name: 'x', datatype, shape: [1, bytes], data: new Uint8Array(bytes) });
  return Buffer.from(zipSync({ 'x.npy': npy }, { level: 6 }));
}

/** A V2 request of one value, padded with spaces to this size and then compressed. */
export function gzipOf(bytes) {
  const body = Buffer.alloc(bytes, ' ');
  body.write('{"inputs":[{"name":"x","datatype":"FP32","shape":[1,1],"data":[1]}]}');
  return gzipSync(body);
}

export function grpcFrame(message, { compressed = false, length = message.length } = {}) {
  const prefix = Buffer.of(Number(compressed), 0, 0, 0, 0);
  prefix.writeUInt32BE(length, 1);
  return Buffer.concat([prefix, message]);
}

/** gRPC calls on a bare HTTP/2 connection, for messages that no client would send. */
export function bareGrpc(port) {
  const session = connect(`http://127.0.0.1:${port}`, { maxSessionMemory: 4096 }).on('error', () => {});
  return {
    close: () => session.destroy(),
    /** `status` resolves to the call's code and message, or to -1 where it has none. */
    call(bytes, { path = '/inference.GRPCInferenceService/ModelInfer', headers = {}, end = true, read = true } = {}) {
      const stream = session.request({
        ':method': 'POST',
        ':path': path,
        'content-type': 'application/grpc',
        ...headers,
      });
      const status = new Promise((resolve) => {
        const note = (received) =>
          received['grpc-status'] &&
          resolve({ code: Number(received['grpc-status']), details: decodeURI(received['grpc-message']) });
        stream
          .on('response', note)
          .on('trailers', note)
          .on('close', () => resolve({ code: -1 }))
          .on('error', () => {});
      });
      if (read) stream.resume();
      stream[end ? 'end' : 'write'](bytes);
      return { stream, status };
    },
  };
}
