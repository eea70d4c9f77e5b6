#include "analysis/common/groups.h"

#include "analysis/common/cost.h"
#include "analysis/common/fleet.h"
#include "analysis/common/study.h"

/* A queue that is held up for this share of the time reaches the p95. */
static const double TELLING_WAIT_SHARE = 0.05;
/* Preempting this share of the requests reaches the p99. */
static const double TELLING_REQUEST_SHARE = 0.01;
/* At this load, a copy waits for its link about twice as long as it uses it. */
static const double SATURATED_LINK_SHARE = 0.8;

/* Back pressure runs from the decoders to the prefillers. A saturated link keeps blocks pinned on
 * both sides, and full decoders keep them pinned on the prefillers, so a side that waits for
 * memory is blamed only if nothing after it is. */
LimitingSide limiting_side(const KvsimResult *result)
{
    if (result->group_count < 2) {
        return SIDE_NONE;
    }
    const KvsimGroupResult *decoders = &result->groups[0];
    const KvsimGroupResult *prefillers = &result->groups[1];
    if (MAX(decoders->link_busy, prefillers->link_busy) >= SATURATED_LINK_SHARE) {
        return SIDE_TRANSFER;
    }
    double decoders_held = 0;
    double prefillers_held = 0;
    for (KvsimWait wait = KVSIM_WAIT_KV_BLOCKS; wait < KVSIM_WAIT_COUNT; wait++) {
        decoders_held += wait != KVSIM_WAIT_TRANSFER ? decoders->wait_share[wait] : 0;
        prefillers_held += wait != KVSIM_WAIT_TRANSFER ? prefillers->wait_share[wait] : 0;
    }
    const bool decoders_suffer =
        decoders_held >= TELLING_WAIT_SHARE ||
        share_of((double)decoders->preemptions, (double)result->requests.offered) >=
            TELLING_REQUEST_SHARE;
    const double own_share = prefillers_held - prefillers->wait_share[KVSIM_WAIT_KV_BLOCKS];
    if (decoders_suffer && own_share <= MAX(decoders_held, TELLING_WAIT_SHARE)) {
        return SIDE_DECODE;
    }
    return prefillers_held >= TELLING_WAIT_SHARE ? SIDE_PREFILL : SIDE_NONE;
}

const char *limiting_side_name(LimitingSide side)
{
    static const char *const names[] = {"none", "prefill", "transfer", "decode"};
    return names[side];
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

static void add_disaggregation(Arena *arena, const KvsimResult *result, cJSON *object)
{
    const KvsimDisaggregationResult *figures = &result->disaggregation;
    json_add_string(arena, object, "limiting_side", limiting_side_name(limiting_side(result)));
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
        add_disaggregation(arena, result, json_add_object(arena, run, "disaggregation"));
    }
}
