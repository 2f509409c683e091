import { generateKeyPairSync, randomBytes, sign } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

// Just enough DER to issue certificates, so that the tests need no openssl and the repository holds no key.

function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...parts) => der(0x30, ...parts);
const oid = (hex) => der(0x06, Buffer.from(hex, 'hex'));
const nameOf = (commonName) => sequence(der(0x31, sequence(oid('550403'), der(0x0c, commonName))));
const timeIn = (days) => der(0x17, new Date(Date.now() + days * 864e5).toISOString().replace(/^20|[-:T]|\.\d+/g, ''));

const ECDSA_SHA256 = sequence(oid('2a8648ce3d040302'));
const IS_AUTHORITY = sequence(oid('551d13'), der(0x04, sequence(der(0x01, [0xff]))));
const FOR_LOOPBACK = sequence(oid('551d11'), der(0x04, sequence(der(0x82, 'localhost'), der(0x87, [127, 0, 0, 1]))));

function issue(name, authority = undefined) {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const issuer = authority ?? { name, privateKey };
  const signed = sequence(
    der(0xa0, der(0x02, [2])),
    der(0x02, [1], randomBytes(8)),
    ECDSA_SHA256,
    nameOf(issuer.name),
    sequence(timeIn(-1), timeIn(1)),
    nameOf(name),
    publicKey.export({ type: 'spki', format: 'der' }),
    der(0xa3, sequence(authority ? FOR_LOOPBACK : IS_AUTHORITY)),
  );
  const certificate = sequence(signed, ECDSA_SHA256, der(0x03, [0], sign('sha256', signed, issuer.privateKey)));
  const lines = certificate.toString('base64').replace(/.{1,64}/g, '$&\n');
  return { name, privateKey, pem: `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n` };
}

/**
 * A fresh authority, with a server and a client certificate for localhost and 127.0.0.1. `ca`, `server` and
 * `client` hold file paths, as a config takes them; `pem` holds their contents. The files go when the test ends.
 */
export function makeCertificates() {
  const directory = mkdtempSync(join(tmpdir(), 'tensorgate-tls-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const save = (name, text) => {
    writeFileSync(join(directory, name), text);
    return join(directory, name);
  };
  const authority = issue('test authority');
  const [server, client] = ['server', 'client'].map((name) => {
    const { pem, privateKey } = issue(name, authority);
    return {
      cert: save(`${name}.crt`, pem),
      key: save(`${name}.key`, privateKey.export({ type: 'pkcs8', format: 'pem' })),
    };
  });
  const contents = ({ cert, key }) => ({ cert: readFileSync(cert), key: readFileSync(key) });
  return {
    ca: save('ca.crt', authority.pem),
    server,
    client,
    pem: { ca: Buffer.from(authority.pem), server: contents(server), client: contents(client) },
  };
}
