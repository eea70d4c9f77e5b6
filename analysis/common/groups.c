#include "analysis/common/groups.h"

#include <math.h>

#include "analysis/common/cost.h"
#include "analysis/common/fleet.h"
#include "analysis/common/study.h"

/* A mean wait of this share of the work before a first token puts several times that in the p95. */
static const double TELLING_WAIT_SHARE = 0.25;
/* Preempting this share of the requests reaches the p99. */
static const double TELLING_REQUEST_SHARE = 0.01;
/* A decoder notices a copy, schedules the request and runs it within this many steps. */
static const double FIRST_TOKEN_STEPS = 3;

enum {
    DECODERS,
    PREFILLERS
};

/* Of the mean copy, on an idle link. */
static double copy_alone_s(const KvsimKvTransfer *link, const KvsimDisaggregationResult *figures)
{
    const double bytes = share_of((double)figures->copied_bytes, (double)figures->copies);
    return ns_to_s(link->time_ns) +
           MAX(share_of(bytes, link->send_bytes_per_s), share_of(bytes, link->receive_bytes_per_s));
}

/* The share of a side's waiting that was for free blocks. */
static double memory_share(const KvsimGroupResult *group)
{
    double held = 0;
    for (KvsimWait wait = KVSIM_WAIT_KV_BLOCKS; wait < KVSIM_WAIT_COUNT; wait++) {
        held += wait != KVSIM_WAIT_TRANSFER ? group->wait_share[wait] : 0;
    }
    return share_of(group->wait_share[KVSIM_WAIT_KV_BLOCKS], held);
}

/* The mean request's waits, by the stage that causes them. */
typedef struct {
    double prefill_s, link_s, decode_s;
} Waits;

/* A decoder holds a request while it is copied, and under SGLang while it waits for a prefiller. So
 * its queue is shared out by the times for which each stage makes it hold one. */
static void share_out_decode_queue(Waits *waits, double decoding_s, bool allocates_first)
{
    const double before_s = allocates_first ? waits->prefill_s : 0;
    const double queued_per_held = share_of(waits->decode_s, before_s + waits->link_s + decoding_s);
    waits->prefill_s += before_s * queued_per_held;
    waits->link_s += waits->link_s * queued_per_held;
    waits->decode_s = decoding_s * queued_per_held;
}

/* The same for a prefiller, whose blocks stay pinned until they have been copied. */
static void share_out_wait_for_blocks(Waits *waits, double blocks_wait_s, double prefilling_s)
{
    const double later_s = waits->link_s + waits->decode_s;
    const double queued_per_held = share_of(blocks_wait_s, prefilling_s + later_s);
    waits->prefill_s -= later_s * queued_per_held;
    waits->link_s += waits->link_s * queued_per_held;
    waits->decode_s += waits->decode_s * queued_per_held;
}

/* The stage that causes the most waiting. It goes by the requests' own times, so idle time changes
 * nothing. Decoders can also limit with no queue, by preempting or by missing a TPOT objective. */
static const char *limiting_side(const KvsimConfig *config, const KvsimResult *result)
{
    const KvsimDisaggregationResult *figures = &result->disaggregation;
    const bool allocates_first = config->scheduler == KVSIM_SCHEDULER_SGLANG;
    const double copy_s = copy_alone_s(&config->kv_transfer, figures);
    const double step_s = result->itl_s.mean > 0 ? result->itl_s.mean : figures->prefill_s.mean;
    Waits waits = {figures->prefill_queue_s.mean, fmax(figures->copy_s.mean - copy_s, 0),
                   fmax(figures->decode_queue_s.mean - FIRST_TOKEN_STEPS * step_s, 0)};
    share_out_decode_queue(&waits, result->decode_s.mean + step_s, allocates_first);
    if (!allocates_first) {
        share_out_wait_for_blocks(&waits,
                                  waits.prefill_s * memory_share(&result->groups[PREFILLERS]),
                                  figures->prefill_s.mean);
    }
    const double longest_s = fmax(waits.prefill_s, fmax(waits.link_s, waits.decode_s));
    if (longest_s >= TELLING_WAIT_SHARE * (figures->prefill_s.mean + copy_s + step_s)) {
        return longest_s == waits.prefill_s  ? "prefill"
               : longest_s == waits.decode_s ? "decode"
                                             : "transfer";
    }
    const bool preempts = share_of((double)result->groups[DECODERS].preemptions,
                                   (double)result->requests.offered) >= TELLING_REQUEST_SHARE;
    const bool is_slow =
        config->slo.tpot_ns > 0 && result->tpot_s.p95 > ns_to_s(config->slo.tpot_ns);
    return preempts || is_slow ? "decode" : "none";
}

static void add_group(Arena *arena, const ReplicaGroup *group, const KvsimGroupResult *figures,
                      cJSON *object)
{
    json_add_string(arena, object, "role", kvsim_role_name(group->role));
    json_add_integer(arena, object, "replicas", group->config->fleet.replicas);
    json_add_integer(arena, object, "peak_replicas", figures->peak_replicas / group_ranks(group));
    json_add_integer(arena, object, "gpus", group_gpus(group));
    json_add_number(arena, object, "gpu_hours", cost_gpu_hours(group, figures));
    json_add_integer(arena, object, "kv_blocks", figures->kv_blocks);
    cJSON *blocks = json_add_object(arena, object, "block_utilization");
    json_add_number(arena, blocks, "mean", figures->block_utilization_mean);
    json_add_number(arena, blocks, "peak", figures->block_utilization_peak);
    json_add_integer(arena, object, "preemptions", figures->preemptions);
    json_add_integer(arena, object, "evictions", figures->evictions);
    json_add_integer(arena, object, "recomputed_tokens", figures->recomputed_tokens);
    json_add_integer(arena, object, "steps", figures->steps);
    json_add_integer(arena, object, "peak_waiting", figures->peak_waiting);
    json_add_integer(arena, object, "peak_running", figures->peak_running);
    json_add_number(arena, object, "gpu_busy", figures->gpu_busy);
    json_add_number(arena, object, "link_busy", figures->link_busy);
    cJSON *waits = json_add_object(arena, object, "wait_share");
    for (KvsimWait wait = KVSIM_WAIT_KV_BLOCKS; wait < KVSIM_WAIT_COUNT; wait++) {
        json_add_number(arena, waits, kvsim_wait_name(wait), figures->wait_share[wait]);
    }
}

static void add_disaggregation(Arena *arena, const KvsimConfig *config, const KvsimResult *result,
                               cJSON *object)
{
    const KvsimDisaggregationResult *figures = &result->disaggregation;
    json_add_string(arena, object, "limiting_side", limiting_side(config, result));
    result_add_distribution(arena, object, "prefill_queue_s", &figures->prefill_queue_s);
    result_add_distribution(arena, object, "prefill_s", &figures->prefill_s);
    result_add_distribution(arena, object, "copy_s", &figures->copy_s);
    result_add_distribution(arena, object, "decode_queue_s", &figures->decode_queue_s);
    json_add_integer(arena, object, "local_prefills", figures->local_prefills);
    json_add_integer(arena, object, "copies", figures->copies);
    json_add_integer(arena, object, "copied_blocks", figures->copied_blocks);
    json_add_integer(arena, object, "copied_bytes", figures->copied_bytes);
}

void groups_to_json(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run)
{
    json_add_integer(arena, run, "unusable_tokens", result->unusable_tokens);
    json_add_integer(arena, run, "dummy_steps", result->dummy_steps);
    cJSON *groups = json_add_array(arena, run, "groups");
    for (size_t i = 0; i < plan_group_count(plan); i++) {
        const ReplicaGroup group = plan_group(plan, i);
        cJSON *object = json_add_object(arena, groups, NULL);
        add_group(arena, &group, &result->groups[i], object);
        if (plan->prefillers != NULL) {
            tiers_to_json(arena, &group, &result->groups[i], result, object);
        }
    }
    if (plan->prefillers != NULL) {
        add_disaggregation(arena, &plan->config, result,
                           json_add_object(arena, run, "disaggregation"));
    }
}
