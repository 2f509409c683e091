import { Agent, request } from 'undici';

/** Calls one base URL. A string or Buffer body goes as it is, and anything else as JSON. */
export function client(url, agentOptions = {}) {
  const dispatcher = new Agent(agentOptions);

  async function send(method, path, body = undefined, headers = {}) {
    const isRaw = body === undefined || typeof body === 'string' || body instanceof Uint8Array;
    const response = await request(url + path, {
      method,
      dispatcher,
      body: isRaw ? body : JSON.stringify(body),
      headers: isRaw ? headers : { 'content-type': 'application/json', ...headers },
    });
    const bytes = Buffer.from(await response.body.arrayBuffer());
    return {
      status: response.statusCode,
      headers: response.headers,
      bytes,
      text: bytes.toString(),
      get json() {
        return JSON.parse(bytes.toString());
      },
    };
  }

  return {
    send,
    get: (path, headers = {}) => send('GET', path, undefined, headers),
    post: (path, body, headers = {}) => send('POST', path, body, headers),
    /** The sum of a metric's series that have these labels. */
    metric: async (name, labels = {}) => sumOf((await send('GET', '/metrics')).text, name, labels),
    close: () => dispatcher.destroy(),
  };
}

export function sumOf(exposition, name, labels = {}) {
  const wanted = Object.entries(labels).map(([label, value]) => new RegExp(`[{,]${label}="${value}"`));
  return exposition
    .split('\n')
    .filter((line) => line.split(/[{ ]/)[0] === name && wanted.every((label) => label.test(line)))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}
