import type { Composed, Entry, ModelDetail } from '../wire.js';
import { compose } from './api.js';
import { choices, fill, h } from './dom.js';
import { Drafts } from './drafts.js';
import { type FileDrop, fileDrop } from './drop.js';
import { type RowForm, rowForm } from './fields.js';
import { flawOf, prettyText } from './json.js';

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
  readonly #flaw = h('p', { className: 'bad', role: 'status' });
  readonly #drafts: Drafts;
  #rawType = 'application/json';
  /** The form and the raw body follow each other, one step at a time. */
  #settled: Promise<void> = Promise.resolve();

  constructor(
    private readonly model: ModelDetail,
    private readonly onChange: () => void,
  ) {
    const drafts = new Drafts(model.name);
    const modes: Mode[] = model.uploads.length > 0 ? ['Form', 'File', 'Raw JSON'] : ['Form', 'Raw JSON'];
    this.#drafts = drafts;
    this.#mode = modes.find((mode) => mode === drafts.get('mode')) ?? (model.prefersFile ? 'File' : 'Form');
    this.#form = rowForm(model.fields, drafts);
    this.#drop = fileDrop(model.name, model.uploads, onChange);
    this.modes = choices('Input', modes, this.#mode, (mode) => {
      if (this.#mode === 'Raw JSON') this.#then(() => this.#fillForm());
      this.#mode = mode;
      drafts.set('mode', mode);
      this.#layOut(this.protocol.value);
      this.#changed();
    });
    this.protocol.onchange = () => {
      drafts.set('protocol', this.protocol.value);
      this.#changed();
    };
    // Until it is edited, the raw body follows the form and the protocol.
    this.#form.element.oninput = () => {
      drafts.set('raw', undefined);
      onChange();
    };
    this.#raw.oninput = () => {
      drafts.set('raw', this.#raw.value);
      this.#judgeRaw();
      onChange();
    };
    this.#raw.value = drafts.get('raw') ?? '';
    this.#layOut(drafts.get('protocol') ?? model.preferredProtocol);
    if (this.#mode === 'Raw JSON') this.#then(() => this.#fillRaw());
  }

  /** The form's row as a V2 request, which can name outputs. */
  async overV2(): Promise<Composed | undefined> {
    return this.#mode === 'Form'
      ? compose(this.model.name, { protocol: 'v2', entry: { row: this.#form.read() } })
      : undefined;
  }

  /** The request as it stands. It rejects with what the user has yet to mend. */
  async prepare(): Promise<Prepared> {
    await this.#settled;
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
    const panes = { Form: [this.#form.element], File: [this.#drop.element], 'Raw JSON': [this.#raw, this.#flaw] };
    fill(this.pane, ...panes[this.#mode]);
  }

  #then(step: () => Promise<void>): void {
    this.#settled = this.#settled.then(step).catch(() => undefined);
  }

  #changed(): void {
    if (this.#mode === 'Raw JSON') this.#then(() => this.#fillRaw());
    this.onChange();
  }

  #judgeRaw(): void {
    const { value } = this.#raw;
    fill(this.#flaw, this.#rawType.includes('json') && value.trim() !== '' && flawOf(value));
  }

  /** A body that the form cannot hold stays as it is, until the form is edited. */
  async #fillForm(): Promise<void> {
    if (this.#drafts.get('raw') === undefined) return;
    const entry = { body: this.#raw.value, contentType: this.#rawType };
    const { values } = await compose(this.model.name, { protocol: this.protocol.value, entry });
    this.#form.show(new Map(values));
  }

  async #fillRaw(): Promise<void> {
    const fromForm = async () =>
      compose(this.model.name, { protocol: this.protocol.value, entry: { row: this.#form.read() } });
    // A form that is not filled in leaves the body to be written from nothing.
    const { body = '', contentType = 'application/json' } = (await fromForm().catch(() => undefined)) ?? {};
    this.#rawType = contentType;
    if (this.#drafts.get('raw') === undefined) this.#raw.value = contentType.includes('json') ? prettyText(body) : body;
    this.#judgeRaw();
  }
}
