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

/* Learns from an offer which of a request's blocks it would share with running ones. */
void projection_note_offer(Projection *projection, const KvsimJob *job, const KvsimOffer *offer);

/* Has the batch walked again, for when it has aged with no request starting or ending. */
void projection_expire(Projection *projection);

/* A bound on what the batch and one more request can grow by, in O(1). */
int64_t projection_max_growth_blocks(Projection *projection);

/* How far above its present blocks the batch will peak, with a waiting request and the blocks that
 * it needs added to it. `job` may be NULL. A caution below 0 takes that share off the result. */
int64_t projection_growth_blocks(Projection *projection, const KvsimJob *job, int64_t needed_blocks,
                                 double caution);

/* The chance that a waiting request, started now, is still running when the batch is expected to
 * have given back this many blocks. */
double projection_chance_to_outlast(Projection *projection, const KvsimJob *job, int64_t blocks);

/* The fewest blocks that the next request to end can give back. */
int64_t projection_min_release_blocks(Projection *projection);

#endif
