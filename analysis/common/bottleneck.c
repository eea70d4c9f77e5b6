#include "analysis/common/bottleneck.h"

#include "sim/base/numbers.h"

/* A queue that is held up for this share of the time reaches the p95. */
static const double TELLING_WAIT_SHARE = 0.05;
/* Preempting or turning away this share of the requests reaches the p99. */
static const double TELLING_REQUEST_SHARE = 0.01;
/* Past this share of arithmetic in a full step, a larger step would gain little. */
static const double BUSY_STEP_SHARE = 0.75;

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
    const double compute_s = config->engine.max_num_batched_tokens * config->step.token_s;
    const double step_s = config->step.fixed_s + MAX(config->step.weight_read_s, compute_s);
    return share_of(compute_s, step_s) >= BUSY_STEP_SHARE;
}

static bool pool_cost_requests(const KvsimResult *result)
{
    const int64_t hurt =
        result->preemptions + result->ends[KVSIM_EXCEEDS_POOL] + result->ends[KVSIM_OUTGREW_POOL];
    return share_of((double)hurt, (double)result->requests.offered) >= TELLING_REQUEST_SHARE;
}

/* A refusal counts even if a retry got in, since the client waited outside. */
static bool door_cost_requests(const KvsimResult *result)
{
    int64_t refusals = result->ends[KVSIM_NO_REPLICA];
    for (size_t cause = 0; cause < KVSIM_REFUSAL_COUNT; cause++) {
        refusals += result->fleet.refusals[cause];
    }
    return share_of((double)refusals, (double)result->requests.offered) >= TELLING_REQUEST_SHARE;
}

const char *bottleneck_limit(const KvsimConfig *config, const KvsimResult *result)
{
    static const char *const names[KVSIM_WAIT_COUNT] = {
        [KVSIM_WAIT_KV_BLOCKS] = "kv_blocks",       [KVSIM_WAIT_MAX_NUM_SEQS] = "max_num_seqs",
        [KVSIM_WAIT_TOKEN_BUDGET] = "token_budget", [KVSIM_WAIT_POLICY] = "policy",
        [KVSIM_WAIT_ADAPTER] = "adapters",          [KVSIM_WAIT_TRANSFER] = "transfers"};
    double held_share = 0;
    for (KvsimWait wait = KVSIM_WAIT_KV_BLOCKS; wait < KVSIM_WAIT_COUNT; wait++) {
        held_share += result->wait_share[wait];
    }
    if (held_share < TELLING_WAIT_SHARE && door_cost_requests(result)) {
        return "front_door";
    }
    if (held_share < TELLING_WAIT_SHARE && !result->overloaded) {
        return pool_cost_requests(result) ? "kv_blocks" : "nothing";
    }
    const KvsimWait wait = longest_wait(result);
    const bool out_of_time =
        wait == KVSIM_WAIT_TOKEN_BUDGET && full_steps_keep_the_gpu_busy(config);
    return out_of_time || held_share == 0 ? "gpu_time" : names[wait];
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
static double gpu_slack(const KvsimConfig *config, const KvsimResult *result)
{
    const double spread_s =
        (double)result->steps * (config->step.fixed_s + config->step.weight_read_s);
    const double idle_share = 1 - result->gpu_busy;
    return MIN(1, idle_share + share_of(spread_s, result->replica_seconds));
}

void bottleneck_to_json(Arena *arena, const KvsimConfig *config, const KvsimResult *result,
                        cJSON *run)
{
    json_add_string(arena, run, "limited_by", bottleneck_limit(config, result));
    json_add_number(arena, run, "gpu_slack", gpu_slack(config, result));
    cJSON *waits = json_add_object(arena, run, "wait_share");
    for (KvsimWait wait = KVSIM_WAIT_KV_BLOCKS; wait < KVSIM_WAIT_COUNT; wait++) {
        json_add_number(arena, waits, kvsim_wait_name(wait), result->wait_share[wait]);
    }
    cJSON *tail = json_add_object(arena, run, "tail");
    json_add_string(arena, tail, "source", bottleneck_tail(result));
    json_add_number(arena, tail, "queue_s", result->tail_queue_s);
    json_add_number(arena, tail, "prefill_s", result->tail_prefill_s);
    json_add_number(arena, tail, "decode_s", result->tail_decode_s);
    json_add_bool(arena, run, "overloaded", result->overloaded);
    json_add_number(arena, run, "queue_growth", result->queue_growth);
    json_add_integer(arena, run, "final_backlog", result->final_backlog);
}
