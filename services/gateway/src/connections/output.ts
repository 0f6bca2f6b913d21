import type { Parcel } from "@halfsync/broker";
import type { Link } from "./link.ts";
import type { Delivery } from "./receipts.ts";

/** What a connection is to write at the end of this turn, and what it has written that the peer has not taken. */
export class Output {
  /** `link.unsent`, as last counted toward the gateway's total. */
  unsent = 0;
  /** How much of that came from other connections' callbacks, at most. */
  foreign = 0;
  /** `link.progress`, and when it was last seen to change. */
  progress = 0;
  progressAt = 0;
  #parcels: Parcel[] | undefined;
  #deliveries: Delivery[] | undefined;
  #newForeign = 0;

  /** Whether nothing has been added in this turn. */
  get isEmpty(): boolean {
    return this.#parcels === undefined;
  }

  add(parcel: Parcel, isForeign: boolean, delivery?: Delivery): void {
    if (this.#parcels) this.#parcels.push(parcel);
    else this.#parcels = [parcel];
    if (isForeign) this.#newForeign += parcel.bytes.length;
    if (!delivery) return;
    this.#deliveries ??= [];
    this.#deliveries.push(delivery);
  }

  /** Writes what was added; with no link, fails it. */
  flush(connection: { readonly id: string }, link: Link | undefined): void {
    const parcels = this.#parcels;
    const deliveries = this.#deliveries;
    if (!parcels) return;
    this.#parcels = this.#deliveries = undefined;
    this.foreign += this.#newForeign;
    this.#newForeign = 0;
    const settle =
      deliveries &&
      ((isWritten: boolean) => {
        for (const delivery of deliveries) delivery.settle(connection.id, isWritten);
      });
    if (link) link.write(parcels, settle);
    else settle?.(false);
  }
}
