import { expandVariables } from '../../config/variables.js';
import { headerName, headerValue } from '../../core/units.js';

/** A header that goes to every server named, and into the config without its secret. */
export interface Credential {
  readonly name: string;
  readonly value: string;
  /** As the config has it. */
  readonly written: string;
  /** Set where the gateway has made it up, and the user has yet to set it. */
  readonly variable?: string;
}

/** Each flag is `NAME: VALUE`. A value such as `Bearer ${TOKEN}` is written as it is, and any other becomes one. */
export function credentialsOf(flags: readonly string[] = []): Credential[] {
  return flags.map((flag) => {
    const [, given = '', text = ''] = /^([^:]*):\s*(.*?)\s*$/s.exec(flag) ?? [];
    const name = headerName.safeParse(given.trim()).data;
    const value = expandVariables(text, process.env, (variable) => {
      throw new Error(`--header names the variable ${variable}, which is not set`);
    });
    if (name === undefined || value === '' || !headerValue.safeParse(value).success)
      throw new Error("--header takes a name and a value of printable ASCII, as in 'Authorization: Bearer TOKEN'");
    const isOnlyVariables = /^(\w+ )?(\$\{\w+\})+$/.test(text);
    if (isOnlyVariables) return { name, value, written: text };
    const variable = `BACKEND_${name.toUpperCase().replace(/\W/g, '_')}`;
    return { name, value, variable, written: `\${${variable}}` };
  });
}

export function headersOf(
  credentials: readonly Credential[],
  form: 'value' | 'written' = 'value',
): Record<string, string> {
  return Object.fromEntries(credentials.map((credential) => [credential.name, credential[form]]));
}
