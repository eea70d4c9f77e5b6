/* What a run records about its requests, in memory that does not grow past a million of them. */
#ifndef SIM_METRICS_RECORDER_H
#define SIM_METRICS_RECORDER_H

#include "sim/base/quantiles.h"
#include "sim/metrics/handoff_times.h"
#include "sim/metrics/idle.h"
#include "sim/metrics/overload.h"
#include "sim/metrics/sessions.h"

/* Past this many priorities, a new one is counted with the nearest. */
enum {
    MAX_PRIORITY_CLASSES = 16
};

typedef struct {
    int32_t priority;
    KvsimCounts counts;
    Sample *ttft_ns, *latency_ns;
} PriorityClass;

typedef struct {
    int64_t requests, completed, prompt_tokens, cached_tokens;
} ReplicaRequests;

/* The time that completed requests of about one latency spent in each stage. */
typedef struct {
    double queue_ns, prefill_ns, decode_ns;
} StageTimes;

typedef struct {
    Arena *arena;
    KvsimSlo slo;
    int64_t slo_client_ttft_ns;
    int64_t start_ns, end_ns; /* the first arrival after the warm-up, and the last end */
    int64_t ends[KVSIM_END_COUNT];
    int64_t prompt_tokens, cached_tokens, output_tokens, completed_prompt_tokens;
    int64_t rejected_with_warmup;
    Sample *queue_delay_ns, *ttft_ns, *tpot_ps, *prefill_ns, *decode_ns, *latency_ns;
    Sample *client_ttft_ns; /* NULL where the front end takes no time */
    Histogram *itl_ps;
    StageTimes *stages; /* by bucket of `latency_ns` */
    LoadPhases load_phases;
    TimeRanges busy_periods;
    PriorityClass classes[MAX_PRIORITY_CLASSES]; /* a lone class shares the run's samples */
    int32_t class_count;
    VECTOR(ReplicaRequests) replicas;
    int64_t unusable_tokens;
    HandoffTimes *handoffs; /* NULL unless the fleet is disaggregated */
    SessionLog sessions;
} Recorder;

void recorder_init(Recorder *recorder, Arena *arena, const KvsimConfig *config);
void recorder_add(Recorder *recorder, const KvsimOutcome *outcome);

/* Fills the parts of the result that are about requests. `result->replicas` and `result->classes`
 * have room, and `final_backlog` and `peak_waiting` are set. */
void recorder_summarize(Recorder *recorder, KvsimResult *result);

#endif
