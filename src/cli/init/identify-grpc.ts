import { Metadata } from '@grpc/grpc-js';
import { LOOKUP_TIMEOUT_MS } from '../../backends/calls.js';
import { endpointsOf } from '../../backends/endpoint.js';
import { GrpcClient } from '../../backends/grpc/client.js';
import type { Rpc } from '../../codecs/protobuf/codec.js';
import { backendSchema, type RemoteSettings } from '../../config/backend-schema.js';
import { GatewayError } from '../../core/errors.js';
import { GET_STATUS } from '../../protocols/tfserving/grpc-messages.js';
import { rpc } from '../../protocols/v2/grpc-messages.js';
import type { Server } from './server.js';

interface Index {
  readonly models: readonly { readonly name: string; readonly state: string }[];
}

export async function identifyGrpc(url: string): Promise<Server> {
  const settings = backendSchema.parse({ type: 'v2-grpc', url }) as RemoteSettings;
  const endpoint = endpointsOf(settings)[0]!;
  const client = new GrpcClient(endpoint, endpoint.url.host, settings.maxReplySize);

  /** The reply, or the server's refusal. */
  async function ask<Reply>({ path, request, response }: Rpc, question: object): Promise<Reply | GatewayError> {
    const call = { path, message: request.encode(question), metadata: new Metadata(), timeoutMs: LOOKUP_TIMEOUT_MS };
    try {
      return response.decode<Reply>((await client.send(call)).message);
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
      if (error.status === 401 || error.status === 403) {
        throw new Error(`${url} wants credentials; write its backend by hand, with them under \`headers\``);
      }
      if (error.retryable || error.code === 'deadline') throw new Error(`${url}: ${error.message}`);
      return error;
    }
  }

  try {
    const about = await ask<{ name: string; version: string }>(rpc('ServerMetadata'), {});
    if (!(about instanceof GatewayError)) {
      const index = await ask<Index>(rpc('RepositoryIndex'), { ready: true });
      // MLServer spells it `State.READY` here.
      const isReady = ({ state }: { state: string }) => /^(State\.)?READY$/.test(state);
      const ready = index instanceof GatewayError ? undefined : index.models.filter(isReady);
      const product = `${about.name} ${about.version}`.trim();
      return { type: 'v2-grpc', product, models: ready?.map(({ name }) => name) ?? 'unlisted' };
    }
    // TF Serving refuses this question for naming no model, where any other server does not know it.
    const status = await ask(GET_STATUS, {});
    if (status instanceof GatewayError && status.code === 'not_implemented') {
      throw new Error(`${url} speaks gRPC, but neither V2 nor TF Serving; give the server's HTTP URL`);
    }
    return { type: 'tfserving-grpc', product: 'TF Serving', models: 'unlisted' };
  } finally {
    await client.close();
  }
}
