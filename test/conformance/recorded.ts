import { readFileSync } from 'node:fs';
import { parse, stringify } from './json.js';

/** What a real server answered, from test/fixtures/recorded. */
export function recording(server) {
  const file = new URL(`../fixtures/recorded/${server}.json`, import.meta.url);
  const { version, exchanges } = JSON.parse(readFileSync(file, 'utf8'));
  const json = (name) => parse(exchanges[name].reply.body);
  function replay(name, body = exchanges[name].reply.body) {
    const { status, contentType } = exchanges[name].reply;
    return { status, headers: contentType ? { 'content-type': contentType } : {}, body };
  }
  return {
    version,
    exchanges,
    json,
    replay,
    /** The recorded reply with some of its fields replaced. */
    amend: (name, fields, options = {}) => replay(name, stringify({ ...json(name), ...fields }, options)),
  };
}

/** The value of `run`; if that throws, the request ends with the reply that `refusal` makes of the message. */
export function orReply(refusal, run) {
  try {
    return run();
  } catch (error) {
    throw error instanceof Error ? refusal(error.message) : error;
  }
}
