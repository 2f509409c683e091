import { profileOf } from '../../console/examples/profile.js';
import { exampleRequests } from '../../console/examples/requests.js';
import { curlLine, KEY_VARIABLE } from '../../console/examples/snippets.js';
import { messageOf } from '../../core/errors.js';
import { VERSION } from '../../core/version.js';
import type { Deployment } from '../../runtime/deployment.js';
import type { Addresses, GatewayServer } from '../gateway.js';

/** A longer body buries the rest of the banner. */
const MAX_BODY_LENGTH = 600;

/** Says where the gateway is, and how to call one of its models in each protocol. It never rejects. */
export async function printBanner({ runtime }: GatewayServer, { url, grpcPort }: Addresses): Promise<void> {
  const lines = [
    `tensorgate ${VERSION} is serving at ${url}`,
    `  console  ${url}/ui`,
    `  OpenAPI  ${url}/openapi.json`,
    ...(grpcPort === undefined ? [] : [`  gRPC     ${new URL(url).hostname}:${grpcPort}`]),
  ];
  try {
    lines.push(...(await invitation(runtime.deployment, url)));
  } catch (error) {
    runtime.env.log.warn({ reason: messageOf(error) }, 'could not make example requests');
  }
  // Unlike a bare write, this survives a stdout that has been closed.
  console.log(`${lines.join('\n')}\n`);
}

async function invitation(deployment: Deployment, base: string): Promise<string[]> {
  const keyed = deployment.settings.auth !== undefined;
  const profiles = await Promise.all([...deployment.models.values()].map((model) => profileOf(model, deployment)));
  for (const profile of profiles) {
    const requests = await exampleRequests(profile);
    // Input names come from the backend, and a control character in one would act on the terminal.
    const fits = requests.every(({ body }) => body.length <= MAX_BODY_LENGTH && !/\p{Cc}/u.test(body));
    if (requests.length === 0 || !fits) continue;
    return [
      '',
      `Call ${profile.name} in any protocol${keyed ? `, with your API key in $${KEY_VARIABLE}` : ''}:`,
      ...requests.map(({ path, contentType, body }) => curlLine({ url: base + path, contentType, body, keyed })),
    ];
  }
  return [];
}
