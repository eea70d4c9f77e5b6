/* What a replica's tiers depend on in its pool: how many copies of a block they store, and sizes
 * that are multiples of the pool. */
#ifndef SCENARIOS_FLEET_OFFLOAD_H
#define SCENARIOS_FLEET_OFFLOAD_H

#include "scenarios/hardware/hardware.h"

/* The GPUs' copies of a block that a tier stores as one; 1 unless --tier-copies says so. */
int32_t offload_copies_merged(const Scenario *scenario, const Hardware *hardware);

/* Once the pool is sized: makes the engine's `block_bytes` what a tier stores for a block, and
 * turns a size such as dram:2x into bytes. */
bool offload_configure(Arena *arena, Scenario *scenario, Hardware *hardware, KvsimEngine *engine,
                       Notes *notes, KvsimError *error);

#endif
