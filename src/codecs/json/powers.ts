const MAX_POWER = 100;
const SCALE = 1n << 512n;

const nearest = new Float64Array(2 * MAX_POWER + 1);
const rests = new Float64Array(2 * MAX_POWER + 1);
for (let power = -MAX_POWER; power <= MAX_POWER; power++) {
  const scaled = power < 0 ? SCALE / 10n ** BigInt(-power) : SCALE * 10n ** BigInt(power);
  nearest[MAX_POWER + power] = Number(scaled) / Number(SCALE);
  rests[MAX_POWER + power] = Number(scaled - BigInt(Number(scaled))) / Number(SCALE);
}

/**
 * At index `MAX_POWER + n`, `TEN_TO` has the double nearest to `10 ** n`, exact from 0 to 22, and `TEN_TO_REST` has
 * what that lacks. Users destructure this, because V8 folds a module's own constants into hot code but not its imports.
 */
export const POWERS = { MAX_POWER, TEN_TO: nearest, TEN_TO_REST: rests } as const;
