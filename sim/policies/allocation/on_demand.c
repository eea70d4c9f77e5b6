/* vLLM's allocation: the head of the queue starts as soon as it fits, and nothing is set aside.
 * That is the engine's own test, so the table is empty. */
#include "sim/policy.h"

const KvsimPart allocation_on_demand = {
    .name = "on-demand",
    .summary = "start whatever fits now, and take blocks as they are needed",
    .decision = KVSIM_ALLOCATION,
    .allocation = &(const KvsimAllocation){0},
};
