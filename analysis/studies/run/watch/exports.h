/* Closer looks at a run: --timeline, --perfetto and --explain.
 *
 * Each replays every policy once more under an observer of its own. Replays are deterministic, so
 * it sees the run that the result describes, and asking for one changes nothing else. */
#ifndef ANALYSIS_STUDIES_RUN_WATCH_EXPORTS_H
#define ANALYSIS_STUDIES_RUN_WATCH_EXPORTS_H

#include "analysis/common/outputs.h"
#include "analysis/common/replay.h"

typedef struct {
    const Outputs *outputs;
    FILE *timeline, *perfetto; /* NULL unless asked for */
} Exports;

/* Opens the files, so that a bad path is found before the work. */
bool exports_open(Exports *exports, const Scenario *scenario, Outputs *outputs, KvsimError *error);
/* Makes whichever of them the plan's scenario asks for, given the result's "runs". */
bool exports_make(Arena *arena, const Exports *exports, const Plan *plan, cJSON *runs,
                  KvsimError *error);

/* ---- For the files of this folder ---- */

typedef struct {
    Arena *arena;
    const Plan *plan;
    const Outputs *outputs;
    int64_t interval_ns; /* between samples */
} Export;

/* A CSV row of gauges for each policy and interval. */
bool timeline_write(const Export *export, FILE *stream, KvsimError *error);
/* Request lifetimes and gauges, in the Chrome trace format. */
bool perfetto_write(const Export *export, FILE *stream, KvsimError *error);
/* Adds "explanation", the story of one request, to a run. */
bool explain_request(const Export *export, const char *policy, int64_t id, cJSON *run,
                     KvsimError *error);

/* What the numbers of outcomes and moments count. */
static inline const char *export_pool_noun(const Export *export)
{
    const KvsimConfig *config = &export->plan->config;
    return config->data_parallel_size > 1 ||
                   (config->prefill != NULL && config->prefill->data_parallel_size > 1)
               ? "rank"
               : "replica";
}

static inline bool export_replay(const Export *export, const char *policy,
                                 const KvsimObserver *observer, KvsimError *error)
{
    const Replay replay = {.plan = export->plan, .policy = policy, .observer = observer};
    const KvsimResult *result = NULL;
    return replay_run(export->arena, &replay, &result, error);
}

#endif
