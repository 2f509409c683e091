import type { Peer } from '../../test/interop/peers/index.js';

export interface Row {
  readonly what: string;
  readonly measured: string;
  /** A row without a target only gives context. */
  readonly target?: string;
  readonly met?: boolean;
}

export interface Run {
  /** Short rounds and sweeps: enough to see that everything works, too little to publish. */
  readonly quick: boolean;
  readonly rounds: number;
  /** The length of a round that takes `full` seconds in a full run. */
  seconds(full: number): number;
  /** Stops the server when the comparison ends. */
  own<Server extends Peer>(starting: Promise<Server>): Promise<Server>;
  /** Offers the page's chart, as SVG. */
  chart(svg: string): void;
}

export type Comparison = (run: Run) => Promise<Row[]>;
