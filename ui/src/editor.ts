import type { Composed, Entry, ModelDetail } from '../wire.js';
import { compose } from './api.js';
import { choices, fill, h } from './dom.js';
import { type FileDrop, fileDrop } from './drop.js';
import { type RowForm, rowForm } from './fields.js';
import { prettyText } from './json.js';

type Mode = 'Form' | 'File' | 'Raw JSON';

export interface Prepared extends Composed {
  readonly protocol: string;
  readonly content: string | File;
}

/** The three ways to enter a request, and the choice of protocol. */
export class Editor {
  readonly modes: HTMLElement;
  readonly pane = h('div');
  readonly protocol = h('select', { ariaLabel: 'Protocol' });
  #mode: Mode;
  readonly #form: RowForm;
  readonly #drop: FileDrop;
  readonly #raw = h('textarea', { rows: 9, spellcheck: false, ariaLabel: 'Request body' });
  #rawType = 'application/json';
  /** Until it is edited, the raw body follows the form and the protocol. */
  #rawEdited = false;
  #rawFilled: Promise<void> = Promise.resolve();

  constructor(
    private readonly model: ModelDetail,
    private readonly onChange: () => void,
  ) {
    this.#mode = model.prefersFile ? 'File' : 'Form';
    this.#form = rowForm(model.fields);
    this.#drop = fileDrop(model.uploads, onChange);
    const modes: Mode[] = model.uploads.length > 0 ? ['Form', 'File', 'Raw JSON'] : ['Form', 'Raw JSON'];
    this.modes = choices('Input', modes, this.#mode, (mode) => {
      this.#mode = mode;
      this.#layOut(this.protocol.value);
      this.#changed();
    });
    this.protocol.onchange = () => this.#changed();
    this.#form.element.oninput = () => {
      this.#rawEdited = false;
      onChange();
    };
    this.#raw.oninput = () => {
      this.#rawEdited = true;
      onChange();
    };
    this.#layOut(model.preferredProtocol);
  }

  /** The request as it stands. It rejects with what the user has yet to mend. */
  async prepare(): Promise<Prepared> {
    await this.#rawFilled;
    const protocol = this.protocol.value;
    const file = this.#mode === 'File' ? this.#drop.read() : undefined;
    const composed = await compose(this.model.name, { protocol, entry: this.#entry(file) });
    return { ...composed, protocol, content: file ?? composed.body ?? '' };
  }

  #entry(file: File | undefined): Entry {
    if (file) return { file: file.name, contentType: file.type || 'application/octet-stream' };
    return this.#mode === 'Form' ? { row: this.#form.read() } : { body: this.#raw.value, contentType: this.#rawType };
  }

  #layOut(wanted: string): void {
    const usable = this.model.protocols.filter(({ uploads }) => uploads || this.#mode !== 'File');
    fill(
      this.protocol,
      ...usable.map(({ name, title }) => h('option', { value: name, selected: name === wanted }, title)),
    );
    fill(this.pane, { Form: this.#form.element, File: this.#drop.element, 'Raw JSON': this.#raw }[this.#mode]);
  }

  #changed(): void {
    if (this.#mode === 'Raw JSON') this.#rawFilled = this.#rawFilled.then(() => this.#fillRaw());
    this.onChange();
  }

  async #fillRaw(): Promise<void> {
    const fromForm = async () =>
      compose(this.model.name, { protocol: this.protocol.value, entry: { row: this.#form.read() } });
    // A form that is not filled in leaves the body to be written from nothing.
    const { body = '', contentType = 'application/json' } = (await fromForm().catch(() => undefined)) ?? {};
    if (this.#rawEdited) return;
    this.#rawType = contentType;
    this.#raw.value = contentType.includes('json') ? prettyText(body) : body;
  }
}
