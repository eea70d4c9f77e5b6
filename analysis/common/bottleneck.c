#include "analysis/common/bottleneck.h"

#include "analysis/common/active_time.h"
#include "sim/base/numbers.h"
#include "sim/timing/step_model.h"

/* A queue that is held up for this share of the time reaches the p95. */
static const double NOTABLE_WAIT_SHARE = 0.05;
/* Preempting or turning away this share of the requests reaches the p99. */
static const double NOTABLE_REQUEST_SHARE = 0.01;
/* Past this share of arithmetic in a full step, a larger step would gain little. */
static const double BUSY_STEP_SHARE = 0.75;

/* The slowest requests waited long if they queued for this time, however seldom others did. */
static const double LONG_WAIT_S = 1;
/* The cache thrashes if this share of all the tokens computed had been computed before. */
static const double THRASHING_SHARE = 0.5;

static KvsimWait longest_wait(const KvsimResult *result)
{
    KvsimWait longest = KVSIM_WAIT_KV_BLOCKS;
    for (KvsimWait wait = longest; wait < KVSIM_WAIT_COUNT; wait++) {
        longest = result->wait_share[wait] > result->wait_share[longest] ? wait : longest;
    }
    return longest;
}

/* A spent budget holds the queue either way. It is the limit only if a larger one would help. */
static bool full_steps_keep_the_gpu_busy(const KvsimConfig *config)
{
    return full_step_compute_share(config) >= BUSY_STEP_SHARE;
}

static bool is_notable(double requests, const KvsimResult *result)
{
    return share_of(requests, (double)result->requests.offered) >= NOTABLE_REQUEST_SHARE;
}

static Limit limit_of(const KvsimConfig *config, const KvsimResult *result,
                      const Bottleneck *evidence)
{
    static const Limit limits[KVSIM_WAIT_COUNT] = {[KVSIM_WAIT_KV_BLOCKS] = LIMIT_KV_BLOCKS,
                                                   [KVSIM_WAIT_MAX_NUM_SEQS] = LIMIT_MAX_NUM_SEQS,
                                                   [KVSIM_WAIT_TOKEN_BUDGET] = LIMIT_TOKEN_BUDGET,
                                                   [KVSIM_WAIT_POLICY] = LIMIT_POLICY,
                                                   [KVSIM_WAIT_ADAPTER] = LIMIT_ADAPTERS,
                                                   [KVSIM_WAIT_TRANSFER] = LIMIT_TRANSFERS};
    double held_share = 0;
    for (KvsimWait wait = KVSIM_WAIT_KV_BLOCKS; wait < KVSIM_WAIT_COUNT; wait++) {
        held_share += evidence->wait_share[wait];
    }
    /* A refusal counts even if a retry got in, since the client waited outside. */
    if (held_share < NOTABLE_WAIT_SHARE && is_notable(evidence->refusals, result)) {
        return LIMIT_ADMISSION_CONTROL;
    }
    const bool tail_waited = MAX(result->queue_delay_s.p95, result->tail_queue_s) >= LONG_WAIT_S;
    if (held_share < NOTABLE_WAIT_SHARE && !result->overloaded && !tail_waited) {
        return is_notable(evidence->preemptions + evidence->unfit_requests, result)
                   ? LIMIT_KV_BLOCKS
                   : LIMIT_NOTHING;
    }
    const KvsimWait wait = longest_wait(result);
    if (evidence->reprefilled_share >= THRASHING_SHARE && wait != KVSIM_WAIT_ADAPTER &&
        wait != KVSIM_WAIT_TRANSFER) {
        return LIMIT_CACHE_THRASHING;
    }
    const bool out_of_time =
        wait == KVSIM_WAIT_TOKEN_BUDGET && full_steps_keep_the_gpu_busy(config);
    return out_of_time || held_share == 0 ? LIMIT_GPU_TIME : limits[wait];
}

const char *bottleneck_tail(const KvsimResult *result)
{
    if (result->requests.completed == 0) {
        return NULL;
    }
    if (result->tail_queue_s > MAX(result->tail_prefill_s, result->tail_decode_s)) {
        return "queueing";
    }
    return result->tail_prefill_s > result->tail_decode_s ? "prefill" : "decode";
}

/* The most GPU time that larger batches could free: what is idle, and each step's fixed costs. */
static double gpu_slack(const KvsimConfig *config, const KvsimResult *result, double paid_share)
{
    const double spread_s = (double)result->steps * step_fixed_cost_s(config);
    const double idle_share = 1 - MIN(1, result->gpu_busy / paid_share);
    return MIN(1, idle_share + share_of(spread_s, result->replica_seconds * paid_share));
}

static double reprefilled_share(const KvsimResult *result)
{
    const int64_t computed_tokens = result->prompt_tokens - result->cached_tokens +
                                    result->recomputed_tokens + result->output_tokens;
    return share_of((double)result->reprefilled_tokens, (double)computed_tokens);
}

Bottleneck bottleneck_of(const KvsimConfig *config, const KvsimResult *result)
{
    Bottleneck bottleneck = {
        .gpu_slack = gpu_slack(config, result, active_paid_share(config, result)),
        .reprefilled_share = reprefilled_share(result),
        .preemptions = (double)result->preemptions,
        .unfit_requests =
            (double)(result->ends[KVSIM_EXCEEDS_POOL] + result->ends[KVSIM_OUTGREW_POOL]),
        .refusals = (double)result->ends[KVSIM_NO_REPLICA]};
    for (size_t wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        bottleneck.wait_share[wait] = active_share_of(config, result, result->wait_share[wait]);
    }
    for (size_t cause = 0; cause < KVSIM_REFUSAL_COUNT; cause++) {
        bottleneck.refusals += (double)result->fleet.refusals[cause];
    }
    bottleneck.limit = limit_of(config, result, &bottleneck);
    return bottleneck;
}

void bottleneck_evidence_to_json(Arena *arena, const KvsimConfig *config, const KvsimResult *result,
                                 double paid_share, cJSON *object)
{
    json_add_number(arena, object, "gpu_slack", gpu_slack(config, result, paid_share));
    cJSON *waits = json_add_object(arena, object, "wait_share");
    for (KvsimWait wait = KVSIM_WAIT_KV_BLOCKS; wait < KVSIM_WAIT_COUNT; wait++) {
        json_add_number(arena, waits, kvsim_wait_name(wait),
                        MIN(1, result->wait_share[wait] / paid_share));
    }
}

void bottleneck_to_json(Arena *arena, const KvsimConfig *config, const KvsimResult *result,
                        cJSON *run)
{
    const Bottleneck bottleneck = bottleneck_of(config, result);
    json_add_string(arena, run, "limited_by", limit_key(bottleneck.limit));
    json_add_number(arena, run, "reprefilled_share", bottleneck.reprefilled_share);
    bottleneck_evidence_to_json(arena, config, result, 1, run);
    cJSON *tail = json_add_object(arena, run, "tail");
    json_add_string(arena, tail, "source", bottleneck_tail(result));
    json_add_number(arena, tail, "queue_s", result->tail_queue_s);
    json_add_number(arena, tail, "prefill_s", result->tail_prefill_s);
    json_add_number(arena, tail, "decode_s", result->tail_decode_s);
    json_add_bool(arena, run, "overloaded", result->overloaded);
    json_add_number(arena, run, "queue_growth", result->queue_growth);
    json_add_integer(arena, run, "final_backlog", result->final_backlog);
}
