/* The blocks that the running batch will take, and give back, if nobody else starts.
 *
 *     blocks |      peak
 *            |    __--_            Each request grows by a token a step until it ends, and then
 *        now |_--'     `-_         frees its blocks. `caution` is how many standard deviations
 *            |            `--__    fewer ends than expected are counted on.
 *            +----------------- decode steps, in stages
 *
 * The batch is walked only when memory is short, and then once in a number of events that grows
 * with its size, so the cost for each request is bounded. */
#ifndef SIM_POLICIES_FORECAST_PROJECTION_H
#define SIM_POLICIES_FORECAST_PROJECTION_H

#include "sim/policies/forecast/lengths.h"

typedef struct Projection Projection;

extern const KvsimPart common_projection;

/* Must hear of each request that starts, and of each that is preempted or ends. */
void projection_started(Projection *projection, const KvsimJob *job);
void projection_stopped(Projection *projection, const KvsimJob *job);

/* A bound on what the batch and one more request can grow by, in O(1). */
int64_t projection_most_growth_blocks(Projection *projection);

/* How far above its present blocks the batch will peak, with a waiting request and the blocks that
 * it needs added to it. `job` may be NULL. */
int64_t projection_growth_blocks(Projection *projection, const KvsimJob *job, int64_t needed_blocks,
                                 double caution);

/* The chance that a waiting request, started now, is still running when the batch is expected to
 * have given back this many blocks. */
double projection_chance_to_outlast(Projection *projection, const KvsimJob *job, int64_t blocks);

/* The fewest blocks that the next request to end can give back. */
int64_t projection_least_release_blocks(Projection *projection);

#endif
