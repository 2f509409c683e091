interface Event {
  readonly time: number;
  readonly order: number;
  readonly run: () => void;
}

const before = (a: Event, b: Event): boolean => a.time < b.time || (a.time === b.time && a.order < b.order);

/** A fake clock that jumps from event to event. A binary heap, since a sweep runs millions of them. */
export class Timeline {
  now = 0;
  private readonly heap: Event[] = [];
  private scheduled = 0;

  at(time: number, run: () => void): void {
    const event = { time, order: this.scheduled++, run };
    let hole = this.heap.length;
    while (hole > 0 && before(event, this.heap[(hole - 1) >> 1]!)) {
      this.heap[hole] = this.heap[(hole - 1) >> 1]!;
      hole = (hole - 1) >> 1;
    }
    this.heap[hole] = event;
  }

  after(delay: number, run: () => void): void {
    this.at(this.now + delay, run);
  }

  runUntil(end: number): void {
    while (this.heap.length > 0 && this.heap[0]!.time <= end) {
      const event = this.pop();
      this.now = event.time;
      event.run();
    }
    this.now = end;
  }

  private pop(): Event {
    const { heap } = this;
    const first = heap[0]!;
    const last = heap.pop()!;
    if (heap.length === 0) return first;
    let hole = 0;
    for (let child = 1; child < heap.length; child = 2 * hole + 1) {
      if (child + 1 < heap.length && before(heap[child + 1]!, heap[child]!)) child++;
      if (!before(heap[child]!, last)) break;
      heap[hole] = heap[child]!;
      hole = child;
    }
    heap[hole] = last;
    return first;
  }
}
