/* kvsim's simulator: replays requests on replicas of an LLM server, under one policy.
 *
 *     KvsimConfig config = kvsim_default_config();
 *     config.engine.kv_blocks = 2587;
 *     config.step.fixed_s = 0.02;
 *     KvsimResult *result = kvsim_run(&config, &source, NULL, &error);
 *     ...
 *     kvsim_result_free(result);
 *
 * The library opens no files, never prints or exits, and keeps no global state, so runs may go on
 * in several threads at once. The same input and seed give the same result. Structs gain fields in
 * later releases: start from kvsim_default_config(), and use designated initializers elsewhere. */
#ifndef KVSIM_H
#define KVSIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kvsim_deployment.h"
#include "kvsim_fleet.h"
#include "kvsim_step.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KVSIM_VERSION "0.2.0"

/* ---- Limits and errors ---- */

#define KVSIM_MAX_TOKENS 100000000                     /* of a prompt, and of an output */
#define KVSIM_MAX_BLOCKS INT64_C(1000000000000)        /* of a pool or a tier */
#define KVSIM_MAX_TIME_NS INT64_C(3200000000000000000) /* about 100 years */
#define KVSIM_MAX_BLOCK_SIZE 65536
#define KVSIM_MAX_REPLICAS 65536
#define KVSIM_MAX_TIERS 4

typedef enum {
    KVSIM_OK,
    KVSIM_BAD_INPUT,
    KVSIM_NO_MEMORY,
    KVSIM_IO_ERROR
} KvsimStatus;

typedef struct {
    KvsimStatus status;
    char message[1024];
} KvsimError;

/* ---- Requests ---- */

/* A stretch of tokens, from the end of the segment before it up to `end_token`. Two requests share
 * tokens as far as their lists agree from the start, so ids need not be chained. Segments with the
 * same id and different ends share the shorter one, and nothing after it. Segments may run on
 * into the output. Tokens that none covers are private. */
typedef struct {
    uint64_t id;
    int32_t end_token;
} KvsimSegment;

/* What a real server measured. The simulator only passes it on. Negative means unknown. */
typedef struct {
    int64_t queue_delay_ns, ttft_ns, latency_ns;
    int32_t cached_tokens;
} KvsimObserved;

typedef struct {
    int64_t id; /* the trace's row */
    int64_t arrival_ns;
    int32_t prompt_tokens, output_tokens;
    int32_t max_tokens; /* the client's cap; 0 is none */
    int32_t priority;   /* lower runs first */
    int32_t replica;    /* recorded routing; negative is unknown */
    int32_t segment_count;
    const KvsimSegment *segments;
    uint64_t session; /* a conversation; 0 is none */
    uint64_t adapter; /* a LoRA adapter; 0 is the base model */
    /* A follower arrives `think_ns` after the request just before it in the stream ends, however
     * that ends. Its own `arrival_ns` is ignored. */
    bool follows;
    int64_t think_ns;
    bool warmup; /* replayed, but left out of the result */
    bool has_observed;
    KvsimObserved observed;
} KvsimRequest;

typedef enum {
    KVSIM_NEXT_REQUEST,
    KVSIM_NEXT_END,
    KVSIM_NEXT_ERROR
} KvsimNext;

/* A stream of requests in order of arrival, followers aside. `segments` need only last until the
 * next call. */
typedef struct {
    void *context;
    KvsimNext (*next)(void *context, KvsimRequest *request, KvsimError *error);
    /* Starts again. Only a policy that sees the future needs it; may be NULL. */
    bool (*rewind)(void *context, KvsimError *error);
} KvsimSource;

/* ---- Configuration ---- */

/* One replica. Names and meanings are vLLM's. */
typedef struct {
    int64_t kv_blocks; /* usable: without vLLM's null block */
    int32_t block_size;
    int32_t max_num_seqs;
    int32_t max_num_batched_tokens;
    int32_t max_model_len;                /* 0 is no limit */
    int32_t long_prefill_token_threshold; /* 0 is off */
    bool enable_prefix_caching;
    bool enable_chunked_prefill;
    bool async_scheduling; /* has no effect with speculation or `prefill_first` */
    bool scheduler_reserve_full_isl;
    bool reuse_empty_blocks_first;
    bool priority_scheduling; /* makes "priority" the default order and victim */
    bool prefill_first;       /* vLLM V0: a step is all prefill or all decode */
    bool swap_on_preemption;  /* to the first tier, while it has room */
    double watermark;         /* share of the pool that an admission must leave free */
    int32_t state_blocks;     /* a hybrid model's fixed state, per running request */
    int64_t block_bytes;      /* over all of the replica's GPUs; tiers need it */

    int32_t max_loras; /* adapters in one batch; 0 is no limit and no loading */
    int64_t lora_load_ns;

    int32_t num_speculative_tokens; /* drafts per step; 0 is off */
    int32_t lookahead_tokens;       /* slots that a running request holds beyond its tokens */
    double acceptance_rate;         /* of a draft, given that those before it were accepted */
    int64_t draft_token_ns;         /* added to a step for each draft position */
} KvsimEngine;

typedef enum {
    KVSIM_WRITE_THROUGH,   /* every block, once computed */
    KVSIM_WRITE_SELECTIVE, /* a block, once it has been hit */
    KVSIM_WRITE_BACK,      /* a block, when the level above evicts it */
    KVSIM_WRITE_NONE       /* swap space only */
} KvsimWritePolicy;

/* KV storage below the GPU. One operation moves one block. */
typedef struct {
    int64_t capacity_bytes; /* raw: it holds capacity / replication */
    bool fleet_wide;        /* one pool and one link for all replicas */
    int64_t latency_ns;     /* median */
    int64_t latency_p99_ns; /* a lognormal tail, where it is above the median */
    double bandwidth_bytes_per_s;
    double iops; /* 0 is no limit */
    KvsimWritePolicy write_policy;
    int32_t replication;  /* copies written; 0 counts as 1 */
    const char *eviction; /* as a policy name; NULL is the run's policy */
    /* At `fail_ns` it loses what it holds, unless replicated, and then has only a share of its
     * bandwidth and IOPS for `rebuild_ns`. A `rebuild_ns` of 0 is no failure. */
    int64_t fail_ns, rebuild_ns;
    double rebuild_bandwidth_share;
} KvsimTier;

/* Limits on each request, for goodput. 0 is no limit. */
typedef struct {
    int64_t queue_delay_ns, ttft_ns, tpot_ns, latency_ns;
} KvsimSlo;

struct KvsimPlugin;       /* policy.h */
struct KvsimRouterPlugin; /* router.h */

typedef struct KvsimConfig {
    const char *policy; /* NAME or NAME:key=value:... */
    const struct KvsimPlugin *const *plugins;
    int32_t plugin_count;
    KvsimEngine engine;
    KvsimStepModel step;
    KvsimFleet fleet;
    KvsimTier tiers[KVSIM_MAX_TIERS]; /* top down */
    int32_t tier_count;
    KvsimSlo slo;
    uint64_t seed;
    bool plain_walk;       /* turns the fast paths off; the result is the same */
    bool check_invariants; /* audits every replica after every event; slow */

    KvsimScheduler scheduler;
    bool vllm_0_19; /* that version's rules for hybrids, pipelines and KV copies */
    KvsimSglang sglang;
    KvsimCapacityPolicy trtllm_capacity_policy;

    const KvsimKvGroup *kv_groups; /* in the model's order; none is one of full attention */
    int32_t kv_group_count;
    KvsimStateCache mamba_cache_mode;

    /* Each replica is this many ranks, and `engine` describes one. Routers, outcomes, samples and
     * results have a place for each rank, numbered replica x size + rank. 0 counts as 1. */
    int32_t data_parallel_size;
    bool data_parallel_lockstep;    /* a replica's ranks take every step together */
    int32_t pipeline_parallel_size; /* `step` is a batch's time through all stages */

    /* Disaggregates: this configuration is then the decoders', and `prefill` the prefillers'. Of
     * its `fleet`, the replicas, router, autoscaler and events count. Its policy, plugins, SLO and
     * seed are this one's. Prefillers are numbered after the first decoders. */
    const struct KvsimConfig *prefill;
    KvsimKvTransfer kv_transfer;
    KvsimLocalPrefill local_prefill;

    const KvsimStepOperators *step_operators; /* refines `step`; may be NULL */
    /* A request's time outside the engine before its first token: HTTP, tokenization and the way
     * back. It counts in the client's TTFT, and delays nothing in the replay. */
    double front_end_s, front_end_token_s; /* for each request, and for each prompt token */
    int64_t slo_client_ttft_ns;            /* as the limits in `slo` */

    const struct KvsimRouterPlugin *const *router_plugins;
    int32_t router_plugin_count;
    /* That may replay replicas which cannot affect each other; 0 counts as 1. The source and the
     * observer are called from the caller's thread only, and the result is the same. */
    int32_t threads;

    /* For a closed loop whose chains of followers start one by one: measures only while all of them
     * run. What arrives before the last one starts is warm-up, and nothing arrives once one ends.
     */
    bool steady_state;
    /* Ranks in lockstep under vLLM prefill only in one step of this many; 0 counts as 1. */
    int32_t prefill_schedule_interval;
} KvsimConfig;

/* One replica of current vLLM under "lru". `engine.kv_blocks` and `step` are left to fill. */
KvsimConfig kvsim_default_config(void);

/* ---- Watching a run ---- */

typedef enum {
    KVSIM_COMPLETED,
    KVSIM_EXCEEDS_MODEL_LEN, /* the prompt leaves no room for output, or cannot fit a step */
    KVSIM_EXCEEDS_POOL,      /* the prompt needs more blocks than there are */
    KVSIM_OUTGREW_POOL,      /* the prompt fitted, and the output then did not */
    KVSIM_REFUSED,           /* by admission control or the policy */
    KVSIM_TIMED_OUT,
    KVSIM_NO_REPLICA, /* none was left to serve it */
    KVSIM_END_COUNT
} KvsimEnd;

const char *kvsim_end_name(KvsimEnd end);

/* How a request ended. A time that it never reached is negative. */
typedef struct {
    int64_t id;
    KvsimEnd end;
    int64_t arrival_ns, scheduled_ns, first_token_ns, finish_ns;
    int32_t prompt_tokens;
    int32_t output_tokens; /* those generated */
    int32_t cached_tokens; /* found in any tier when it was first scheduled */
    int32_t preemptions;
    int32_t replica;       /* negative if it reached none */
    int32_t first_replica; /* that scheduled it in any attempt; negative if none did */
    int32_t priority;
    int32_t attempt; /* counted from 0 */
    bool will_retry; /* another outcome with this id follows */
    bool warmup;
    bool has_observed;
    KvsimObserved observed;
    int32_t unusable_tokens; /* cached for full attention, but not for some other KV group */
    /* If a prefiller took it, `scheduled_ns` and the hit are that one's, and `replica` is the
     * decoder. Otherwise these are negative. */
    int32_t prefill_replica;
    int64_t prefilled_ns, copy_start_ns, copy_end_ns;
    int64_t front_end_ns; /* what the client waits for the first token on top of the engine */
    uint64_t session;
    bool session_continues; /* a follower is its next turn */
} KvsimOutcome;

/* Why the head of a queue is not running. */
typedef enum {
    KVSIM_WAIT_NONE,
    KVSIM_WAIT_KV_BLOCKS,
    KVSIM_WAIT_MAX_NUM_SEQS,
    KVSIM_WAIT_TOKEN_BUDGET,
    KVSIM_WAIT_POLICY, /* it fits, but the policy holds it */
    KVSIM_WAIT_ADAPTER,
    KVSIM_WAIT_TRANSFER,
    KVSIM_WAIT_COUNT
} KvsimWait;

const char *kvsim_wait_name(KvsimWait wait);

typedef enum {
    KVSIM_MOMENT_QUEUED,   /* tokens: none; other_id: none; blocks: free */
    KVSIM_MOMENT_BLOCKED,  /* a queue's `wait` changed; id: its head, or -1; blocks: free */
    KVSIM_MOMENT_LOADING,  /* tokens: on their way from a lower tier */
    KVSIM_MOMENT_ADMITTED, /* tokens: found cached; blocks: free afterwards */
    KVSIM_MOMENT_FIRST_TOKEN,
    KVSIM_MOMENT_PREEMPTED,  /* tokens: computed; other_id: who needed `blocks` */
    KVSIM_MOMENT_SWAPPED_OUT /* follows PREEMPTED; tokens: kept on the host */
} KvsimMomentKind;

/* One moment in a request's life. */
typedef struct {
    KvsimMomentKind kind;
    int64_t time_ns;
    int64_t id, other_id;
    int32_t replica;
    int32_t tokens;
    int64_t blocks;
    int64_t waiting; /* in the replica's queue */
    KvsimWait wait;
} KvsimMoment;

/* One replica at one time. active + reserved + cached + empty is its pool. */
typedef struct {
    bool serving;
    int64_t active_blocks, reserved_blocks, cached_blocks, empty_blocks;
    int64_t running, waiting;
    int64_t peak_active_blocks, peak_waiting; /* since the sample before */
    int64_t forecast_blocks; /* the policy's latest forecast of demand; negative if it makes none */
    int64_t demand_blocks;   /* active blocks, and those that waiting requests' tokens need */
    int64_t preemptions, evictions, output_tokens; /* since the start, warm-up included */
    KvsimRole role;
} KvsimGauges;

/* The whole fleet at one time. Counts are since the start. */
typedef struct {
    int64_t time_ns;
    const KvsimGauges *replicas;
    int32_t replica_count;
    int64_t rejected;
    int64_t tier_used_bytes[KVSIM_MAX_TIERS];
    int64_t tier_read_bytes[KVSIM_MAX_TIERS], tier_written_bytes[KVSIM_MAX_TIERS];
} KvsimSample;

/* Watching changes no result. Every function may be NULL. */
typedef struct {
    void *context;
    /* Called as requests end. Returning false, with the error filled, stops the run. */
    bool (*request_ended)(void *context, const KvsimOutcome *outcome, KvsimError *error);
    void (*moment)(void *context, const KvsimMoment *moment);
    /* Called at the first arrival, at the times that it returns, and when the run ends. While the
     * whole fleet is idle, samples after the first are left out. The run fails if it takes five
     * million samples in which no request ends. */
    int64_t (*sample)(void *context, const KvsimSample *sample);
} KvsimObserver;

/* ---- Results ---- */

/* In seconds. */
typedef struct {
    int64_t count;
    double mean, p50, p90, p95, p99, max;
} KvsimDistribution;

/* offered = completed + rejected + timed_out, each request counted by its last attempt. */
typedef struct {
    int64_t offered, completed, rejected, timed_out;
    int64_t retried;    /* attempts after the first */
    int64_t within_slo; /* completed within every limit of the SLO */
} KvsimCounts;

typedef struct {
    int32_t priority;
    KvsimCounts requests;
    KvsimDistribution ttft_s, latency_s;
} KvsimClassResult;

typedef struct {
    int64_t requests, completed, preemptions, evictions;
    int64_t lowest_free_blocks, peak_waiting, peak_running;
    double prefix_hit_rate, block_utilization, gpu_busy;
    double serving_s; /* how long it was paid for */
    KvsimRole role;
} KvsimReplicaResult;

/* Summed over the replicas' tiers at one level. */
typedef struct {
    int64_t capacity_blocks; /* of one */
    int64_t peak_blocks;     /* of the fullest one */
    int64_t hit_tokens;      /* loaded from here for a request's first scheduling */
    int64_t declined_tokens; /* found here, but quicker to recompute */
    int64_t read_bytes, written_bytes, operations;
    int64_t evictions;
    int64_t dropped_blocks; /* not written, as the link was too far behind */
    double wait_s;          /* from asking for each read to having it */
    double busy;            /* mean share of the time that a link was transferring */
} KvsimTierResult;

/* The replicas of one role, with the meanings that KvsimResult gives. Each rank counts. */
typedef struct {
    KvsimRole role;
    int32_t peak_replicas;
    int64_t kv_blocks; /* of one */
    double replica_seconds;
    double block_utilization_mean, block_utilization_peak, gpu_busy;
    int64_t preemptions, evictions, recomputed_tokens, steps, peak_waiting, peak_running;
    double wait_share[KVSIM_WAIT_COUNT];
    double link_busy; /* mean share of the time that a replica's link was copying KV */
    KvsimTierResult tiers[KVSIM_MAX_TIERS];
} KvsimGroupResult;

/* Of the completed requests that a prefiller took. The four stages add up to each one's TTFT. */
typedef struct {
    KvsimDistribution prefill_queue_s, prefill_s, copy_s, decode_queue_s;
    int64_t local_prefills; /* completed requests that a decoder prefilled itself */
    int64_t copies, copied_blocks, copied_bytes;
} KvsimDisaggregationResult;

/* Conversations whose turns all completed after the warm-up, from first arrival to last end. */
typedef struct {
    int64_t completed;
    KvsimDistribution duration_s;
} KvsimSessionResult;

/* Shares are from 0 to 1. Times run from the first arrival after the warm-up to the last end. */
typedef struct {
    bool sees_future;       /* the policy is a bound that no server could run */
    bool exact_percentiles; /* false beyond a million requests, where they are within 0.5% */
    double duration_s;
    KvsimCounts requests;
    int64_t ends[KVSIM_END_COUNT];        /* requests by how their last attempt ended */
    int64_t prompt_tokens, cached_tokens; /* of requests that were scheduled */
    int64_t output_tokens;                /* of completed requests */
    int64_t completed_prompt_tokens;
    double prefix_hit_rate, output_tokens_per_s, goodput_per_s;

    double block_utilization_mean, block_utilization_peak; /* held by running requests */
    double reserved_share, cached_share;                   /* time-weighted, like the mean */
    int64_t preemptions, swaps, evictions;
    int64_t failed_allocations;         /* times that a running request found no block */
    int64_t recomputed_tokens;          /* computed again after a preemption */
    int64_t peak_waiting, peak_running; /* on any one replica */
    int64_t steps;
    double gpu_busy;
    double replica_seconds;
    int64_t adapter_loads, accepted_draft_tokens, rejected_draft_tokens;

    KvsimDistribution queue_delay_s, ttft_s, tpot_s, itl_s, prefill_s, decode_s, latency_s;

    /* Share of the replicas' time in which a queue was held up for each reason. */
    double wait_share[KVSIM_WAIT_COUNT];
    /* Where the slowest 5% of requests spent their time, on average. */
    double tail_queue_s, tail_prefill_s, tail_decode_s;
    double queue_growth;   /* seconds of queue delay gained per second of arrivals */
    int64_t final_backlog; /* requests waiting when the last one arrived */
    bool overloaded;       /* the queue was still growing then */

    /* Mean absolute error of the policy's forecasts of block demand, and of "same as now". */
    int64_t forecasts;
    double forecast_error_blocks, naive_error_blocks;

    KvsimReplicaResult *replicas;
    int32_t replica_count;
    KvsimClassResult *classes; /* by priority, most urgent first */
    int32_t class_count;
    KvsimTierResult tiers[KVSIM_MAX_TIERS];
    KvsimFleetResult fleet;

    int64_t unusable_tokens; /* summed over outcomes, like `cached_tokens` */
    int64_t dummy_steps;     /* that ranks in lockstep took with nothing to run */
    /* The decoders and then the prefillers; or one group that does both. */
    KvsimGroupResult groups[2];
    int32_t group_count;
    KvsimDisaggregationResult disaggregation;
    KvsimDistribution client_ttft_s; /* `ttft_s` and the time in the front end */
    KvsimSessionResult sessions;
    /* Of `duration_s`, the time with nothing in flight, in gaps far longer than the usual ones. */
    double idle_s;
    /* Prompt tokens that missed the cache of a replica that had once held them. The replica
     * remembers a bounded number of prefixes, so in a very long run it is a lower bound. */
    int64_t reprefilled_tokens;
} KvsimResult;

/* Replays the source. Returns NULL and fills the error on failure. `observer` may be NULL. */
KvsimResult *kvsim_run(const KvsimConfig *config, const KvsimSource *source,
                       const KvsimObserver *observer, KvsimError *error);
void kvsim_result_free(KvsimResult *result);

#ifdef __cplusplus
}
#endif

#endif
