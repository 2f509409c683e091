import { BASE } from './api.js';

/** What the user has typed for one model. It lasts as long as the tab, whatever becomes of the page. */
export class Drafts {
  constructor(private readonly model: string) {}

  get(key: string): string | undefined {
    return sessionStorage.getItem(this.#itemOf(key)) ?? undefined;
  }

  set(key: string, value: string | undefined): void {
    sessionStorage.removeItem(this.#itemOf(key));
    try {
      if (value !== undefined) sessionStorage.setItem(this.#itemOf(key), value);
    } catch {
      // It is too long to keep, and still stands in its field.
    }
  }

  #itemOf(key: string): string {
    return JSON.stringify(['tensorgate draft', BASE, this.model, key]);
  }
}
