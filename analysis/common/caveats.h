/* What a reader should know about a replay, and its headline figures would hide. */
#ifndef ANALYSIS_COMMON_CAVEATS_H
#define ANALYSIS_COMMON_CAVEATS_H

#include "scenarios/plan.h"
#include "sim/cache/lru_curve.h"

/* The policy reads the future, or the percentiles are not exact. */
void caveats_of_method(Notes *notes, const char *policy, const KvsimResult *result);
/* Requests did not complete, and so are in no percentile. */
void caveats_of_losses(Notes *notes, const char *policy, const KvsimResult *result);
/* One replica had all the trouble, or a fleet option did nothing. */
void caveats_of_fleet(Notes *notes, const char *policy, const KvsimResult *result);
/* The replay went where the real scheduler is known to differ. */
void caveats_of_scheduler(Notes *notes, const KvsimConfig *config, const KvsimResult *result);
/* Time with nothing in flight was left out of the rates. */
void caveats_of_idle_time(Notes *notes, const KvsimResult *result);
/* The currency, and the prices that the costs assume. */
void caveats_of_cost(Notes *notes, const Plan *plan);
/* The run was too short to complete the long conversations of --sessions. */
void caveats_of_sessions(Notes *notes, const Plan *plan, const KvsimResult *result);

/* Whether reuse is still building up, so that more of the same traffic would hit more. */
bool traffic_starts_cold(const LruCurve *lru);
void caveats_of_cold_start(Notes *notes, const LruCurve *lru);

#define TOO_SHORT_SENTENCE                                                                         \
    "This run is too short to settle, so a longer one may give another answer."
/* Whether its start and its end weigh so much that a longer run would give other figures. */
bool replay_is_too_short(const Plan *plan, const KvsimResult *result);
/* For the replay that a study's answer rests on: it is too short, which TTFT the SLO judged, and
 * what the cost assumes. */
void caveats_of_answer(Notes *notes, const Plan *plan, const KvsimResult *result);

#endif
