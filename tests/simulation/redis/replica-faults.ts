/** The faults that concern the replicas of this Redis, by name. */
export const replicaFaultsFor = (_redis) => ({});
