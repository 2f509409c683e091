import { fill, h } from './dom.js';

export interface FileDrop {
  readonly element: HTMLElement;
  /** It throws until a file has been chosen. */
  read(): File;
}

/** The file that was chosen for each model. */
const chosenFor = new Map<string, File>();

/** A place to drop a file, which is also an ordinary file input. */
export function fileDrop(model: string, types: readonly string[], onChoose: () => void): FileDrop {
  const specific = types.filter((type) => !/octet-stream|form/.test(type));
  const input = h('input', { type: 'file', className: 'unseen', accept: specific.join(',') });
  const face = h(
    'span',
    'stack',
    h('span', {}, 'Drop a file here, or choose one'),
    h('small', 'muted', specific.join(', ')),
  );
  const element = h('label', 'drop', input, face);
  const preview = h('img', { alt: '' });
  let file: File | undefined;

  function choose(chosen: File | undefined): void {
    if (!chosen) return;
    file = chosen;
    chosenFor.set(model, file);
    const isImage = /^image\/(?!svg)/.test(file.type);
    URL.revokeObjectURL(preview.src);
    if (isImage) preview.src = URL.createObjectURL(file);
    const size = h('small', 'muted', `${file.size.toLocaleString()} bytes`);
    fill(face, isImage && h('span', {}, preview), h('span', {}, file.name), size);
    onChoose();
  }

  choose(chosenFor.get(model));
  input.onchange = () => choose(input.files?.[0]);
  element.ondragleave = () => element.classList.remove('over');
  element.ondragover = (event) => {
    event.preventDefault();
    element.classList.add('over');
  };
  element.ondrop = (event) => {
    event.preventDefault();
    element.classList.remove('over');
    choose(event.dataTransfer?.files[0]);
  };
  return {
    element,
    read() {
      if (!file) throw new Error('Choose a file first.');
      return file;
    },
  };
}
