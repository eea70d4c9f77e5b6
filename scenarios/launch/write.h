/* The commands that start a plan's replicas: the reverse of launch.h. */
#ifndef SCENARIOS_LAUNCH_WRITE_H
#define SCENARIOS_LAUNCH_WRITE_H

#include "scenarios/plan.h"

/* A command for each role, the prefillers' first, quoted for a POSIX shell. It has all that the
 * engine's flags can say, and so not the GPU, the count of replicas, the router or the policy.
 * Beside those, --vllm-args or --sglang-args reads it back to the same result. */
NEVER_NULL const char *launch_lines(Arena *arena, const Plan *plan);

#endif
