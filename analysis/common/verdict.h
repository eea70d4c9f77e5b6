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
} Verdict;

/* `run` is replay_to_json()'s. `most_rejected` is a share of the requests offered. */
Verdict verdict_of(Arena *arena, const Slos *slos, const cJSON *run, double most_rejected);
void verdict_add_miss(Arena *arena, Verdict *verdict, unsigned miss, const char *clause);

/* A figure in the objective's unit: "2.31 s". */
NEVER_NULL const char *slo_show(Arena *arena, const Slo *slo, double value);
/* "ttft_s.p95 is 2.31 s, over 2.00 s". */
NEVER_NULL const char *slo_miss_clause(Arena *arena, const Slo *slo, double value);

#endif
