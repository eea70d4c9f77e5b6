/* Whether a run gave good service: it met every SLO, served its requests, and kept up. The studies
 * that recommend a size all judge a replay here. */
#ifndef ANALYSIS_COMMON_VERDICT_H
#define ANALYSIS_COMMON_VERDICT_H

#include "scenarios/fleet/slo.h"

enum {
    MISSED_TIME = 1,
    MISSED_PREEMPTIONS = 2,
    MISSED_HIT_RATE = 4,
    MISSED_THROUGHPUT = 8,
    MISSED_BY_REJECTING = 16,
    MISSED_BY_FALLING_BEHIND = 32,
    MISSED_BY_NOT_STARTING = 64
};

typedef struct {
    unsigned misses;    /* 0 is good service */
    const char *reason; /* a clause for each miss; NULL if there is none */
    /* The worst ratio of a figure to its limit. Under 1, the rest is the margin. */
    double excess;
} Verdict;

/* `max_rejected` is a share of the requests offered. */
Verdict verdict_of(Arena *arena, const Slos *slos, const KvsimResult *result, double max_rejected);
void verdict_add_miss(Arena *arena, Verdict *verdict, unsigned miss, const char *clause);
void verdict_add_rejections(Arena *arena, Verdict *verdict, int64_t rejected, int64_t offered,
                            double max_rejected);

/* Adds "objectives". */
void slos_to_json(Arena *arena, const Slos *slos, cJSON *result);
/* For a study that has nothing to look for without an SLO. */
bool slos_check_given(const Slos *slos, KvsimError *error);

/* Of the requests offered, those that were rejected or timed out. */
double rejected_share(const KvsimResult *result);

/* The kind of miss that an objective can have. */
unsigned slo_miss_kind(const Slo *slo);
/* Above 1 if the figure misses. */
double slo_excess(const Slo *slo, double value);
/* The figure that an objective bounds; NaN if no request gives one. */
double slo_figure(const Slo *slo, const KvsimResult *result);
/* A figure in the objective's unit: "2.31 s". */
NEVER_NULL const char *slo_show(Arena *arena, const Slo *slo, double value);
/* "p95 TTFT at most 2 s". */
NEVER_NULL const char *slo_target_phrase(Arena *arena, const Slo *slo);
/* "p95 TTFT is 2.31 s, above the 2 s target". */
NEVER_NULL const char *slo_miss_clause(Arena *arena, const Slo *slo, double value);

#endif
