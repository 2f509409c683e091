import { backendTypesOver, titlesOver } from '../../protocols/derived.js';
import type { Probe } from '../../protocols/recognition.js';
import { pagedModels } from '../../protocols/shared/http/probes.js';
import type { Server } from './server.js';
import { inTurn } from './server.js';
import type { ServerTarget } from './target.js';

export async function identifyHttp(probe: Probe, target: ServerTarget): Promise<Server[]> {
  const servers: Server[] = [];
  for (const { type, recognition } of inTurn(backendTypesOver('http'))) {
    const finding = await recognition.recognise(probe, target);
    if (finding) servers.push({ type, url: target.url, ...finding });
    if (finding && !finding.isPartial) return servers;
  }
  throw new Error(`${target.url} ${await whyUnknown(probe)}`);
}

async function whyUnknown(probe: Probe): Promise<string> {
  const { status } = await probe.get('/v2');
  if (status === 401 || status === 403) {
    return `wants credentials (status ${status}); give them with --header, or check those given`;
  }
  if (status >= 300 && status < 400) return `answers with a redirect (status ${status}); give the URL that it leads to`;
  if (status >= 502) return `is not ready (status ${status}); try again once it is`;
  const managed = await pagedModels(probe);
  if (managed?.[0]) {
    const names = managed.map(({ modelName }) => modelName).join(', ');
    return `is a management port; give the inference URL (often port 8080), with --model for each of: ${names}`;
  }
  return `answers, but not as any of ${titlesOver('http').join(', ')}; check the port and path`;
}
