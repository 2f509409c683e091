/** A model on a Hugging Face hub, as `hf:OWNER/NAME` or `hf:OWNER/NAME@REVISION`. */
export interface HubModel {
  readonly name: string;
  readonly revision: string;
}

const PART = String.raw`\w[\w.-]*`;
const REFERENCE = new RegExp(`^hf:(${PART}(?:/${PART})?)(?:@(${PART}(?:/${PART})*))?$`);

export function isOnHub(location: string): boolean {
  return location.startsWith('hf:');
}

export function hubModelOf(location: string): HubModel | undefined {
  const [, name, revision = 'main'] = REFERENCE.exec(location) ?? [];
  return name === undefined ? undefined : { name, revision };
}

export const HUB_FORM = 'expected hf:OWNER/NAME, or hf:OWNER/NAME@REVISION';
