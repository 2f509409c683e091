import { LRUCache } from 'lru-cache';

/** The values most recently used, for where nearly every key is the one before. Keeping the order of use is dear. */
export class Recent<Value extends object> {
  readonly #all: LRUCache<string, Value>;
  #key: string | undefined;
  #value: Value | undefined;

  constructor(max: number) {
    this.#all = new LRUCache({ max });
  }

  get(key: string): Value | undefined {
    if (key !== this.#key) [this.#key, this.#value] = [key, this.#all.get(key)];
    return this.#value;
  }

  /** Undefined removes the key. */
  set<Given extends Value | undefined>(key: string, value: Given): Given {
    this.#all.set(key, value);
    [this.#key, this.#value] = [key, value];
    return value;
  }

  clear(): void {
    this.#all.clear();
    this.#value = undefined;
  }
}
