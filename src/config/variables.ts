export type Variables = Readonly<Record<string, string | undefined>>;

/** `${NAME}` or `${NAME:-default}`; `$${` is a literal `${`. */
const VARIABLE = /\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/** A variable that is not set, and has no default, is reported and left as it is. */
export function expandVariables(given: string, env: Variables, onUnset: (name: string) => void): string {
  return given.replace(VARIABLE, (text, name?: string, otherwise?: string) => {
    if (name === undefined) return '${';
    const value = otherwise === undefined ? env[name] : env[name] || otherwise;
    if (value === undefined) onUnset(name);
    return value ?? text;
  });
}
