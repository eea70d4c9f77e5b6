/* Bounds how long working-set admission may hold a request.
 *
 * A request is overdue once it has waited about as long as it would have in a thrashing cache. A
 * deadline alone brings the thrashing back, since each forced start causes more misses, which fall
 * due in turn. So overdue requests start in order of arrival, at the pace at which their prefills
 * take some share of the GPU's time.
 *
 * That share is small while it only has to cut the odd long wait short. If held requests stay late,
 * pressure builds: the share grows, and eviction gives up the prompts that are quick to compute, so
 * that each miss keeps the next one waiting for less. */
#ifndef SIM_POLICIES_FORECAST_FAIRNESS_H
#define SIM_POLICIES_FORECAST_FAIRNESS_H

#include "sim/policy.h"

typedef struct Fairness Fairness;

extern const KvsimPart common_fairness;

void fairness_note_arrival(Fairness *fairness, const KvsimJob *job, bool any_held);

/* When a request that is held from now, behind `held` others, will be overdue. KVSIM_NEVER if
 * fairness is off. */
int64_t fairness_deadline_ns(Fairness *fairness, int64_t held);

/* Whether a held request with this deadline is so near it that no other held one may pass it. */
bool fairness_keeps_place(const Fairness *fairness, const KvsimJob *job, int64_t deadline_ns);

/* When the oldest held request, which has this deadline, must be let go. */
int64_t fairness_due_ns(const Fairness *fairness, int64_t deadline_ns);

/* A request that was held has started. */
void fairness_note_start(Fairness *fairness, const KvsimJob *job, int64_t deadline_ns);

/* Tells eviction what a starting request's blocks are worth. While requests are being held, that
 * grows with the time that they take to compute. */
void fairness_set_retention(const Fairness *fairness, const KvsimJob *job);

#endif
