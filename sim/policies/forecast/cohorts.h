/* The cohort pre-allocator: what is set aside for a request before it starts.
 *
 *     small    its prompt's blocks on arrival, given back if they are not used soon
 *     medium   nothing: it takes blocks chunk by chunk once it runs
 *     large    whatever comes free, while it is near the head of the queue
 *     urgent   room that requests of lower priority must leave
 *
 * Reservations are made only from blocks that neither the batch nor anyone ahead is expected to
 * need, and are dropped as soon as that proves wrong. */
#ifndef SIM_POLICIES_FORECAST_COHORTS_H
#define SIM_POLICIES_FORECAST_COHORTS_H

#include "sim/policies/forecast/urgency.h"

typedef struct Cohorts Cohorts;

extern const KvsimPart common_cohorts;

bool cohorts_is_small(const Cohorts *cohorts, const KvsimJob *job);

/* The blocks that it must leave for more urgent requests. */
int64_t cohorts_set_aside_blocks(const Cohorts *cohorts, const Urgency *urgency,
                                 const KvsimJob *job);

/* The blocks that it holds or reserves from its start; 0 is only those of its first chunk. */
int64_t cohorts_starting_blocks(const Cohorts *cohorts, const KvsimJob *job);

/* Drops others' reservations for a head of the queue that cannot start. False if there were none.
 */
bool cohorts_yield_to(Cohorts *cohorts, const KvsimJob *head);

#endif
