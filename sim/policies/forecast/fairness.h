/* Bounds how long working-set admission may hold a request.
 *
 * A request is overdue once it has waited as long as it would have if the cache were thrashing. A
 * deadline alone brings the thrashing back, since each forced start causes more misses, which fall
 * due in turn. So overdue requests start in order of arrival, at the pace at which their prefills
 * take a fixed share of the GPU's time. */
#ifndef SIM_POLICIES_FORECAST_FAIRNESS_H
#define SIM_POLICIES_FORECAST_FAIRNESS_H

#include "sim/policy.h"

typedef struct Fairness Fairness;

extern const KvsimPart common_fairness;

void fairness_note_arrival(Fairness *fairness, const KvsimJob *job, bool any_held);

/* When a request that is held from now will be overdue. KVSIM_NEVER if fairness is off. */
int64_t fairness_deadline_ns(const Fairness *fairness);

/* When the oldest held request, which has this deadline, must be let go. */
int64_t fairness_due_ns(const Fairness *fairness, int64_t deadline_ns);

/* A request that was held has started. */
void fairness_note_start(Fairness *fairness, const KvsimJob *job, int64_t deadline_ns);

/* For every request that starts. The more held requests are late, the more eviction is told to keep
 * the prefixes that are slow to compute. Misses are then more and shorter, and each waits less. */
void fairness_set_retention(const Fairness *fairness, const KvsimJob *job);

#endif
