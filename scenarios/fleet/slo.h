/* Service objectives as users write them: ttft_s.p95<=2, tpot_s.p99<=50ms, prefix_hit_rate>=30%.
 * Each bounds one figure of a run's JSON. */
#ifndef SCENARIOS_FLEET_SLO_H
#define SCENARIOS_FLEET_SLO_H

#include "scenarios/parse/scenario.h"

typedef struct {
    const char *text;      /* as written */
    const char *path;      /* into a run: "ttft_s.p95" */
    const char *metric;    /* "ttft_s" */
    const char *statistic; /* "p95"; NULL unless the metric is a distribution of times */
    bool at_least;         /* >=, for a figure of which more is better; otherwise <= */
    double limit;
} Slo;

typedef VECTOR(Slo) Slos;

bool slo_parse(Arena *arena, const char *text, Slo *slo, KvsimError *error);
/* Those of --slo. */
bool slos_read(Arena *arena, const Scenario *scenario, Slos *slos, KvsimError *error);

/* NaN, a figure that a run could not measure, meets no objective. */
bool slo_is_met(const Slo *slo, double value);

/* The limits on each request, for goodput. Of several on one metric, the loosest counts: a p50
 * limit expects half of the requests to miss it. */
KvsimSlo slos_per_request(const Slos *slos);
int64_t slos_client_ttft_ns(const Slos *slos);

#endif
