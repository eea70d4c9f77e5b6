/* A bottleneck in words. Declared in bottleneck.h. */
#include <math.h>
#include <string.h>

#include "analysis/common/bottleneck.h"
#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "sim/base/text.h"

static const double LITTLE_GPU_SLACK = 0.25;
static const double NOTABLE_REPREFILLED_SHARE = 0.2;

static const struct {
    const char *key, *name;
    KvsimWait wait;
    const char *waited_for; /* NULL if the limit is no wait in a queue */
} limits[LIMIT_COUNT] = {
    [LIMIT_NOTHING] = {"nothing", "nothing", KVSIM_WAIT_NONE, NULL},
    [LIMIT_KV_BLOCKS] = {"kv_blocks", "KV blocks", KVSIM_WAIT_KV_BLOCKS, "for free blocks"},
    [LIMIT_MAX_NUM_SEQS] = {"max_num_seqs", "max_num_seqs", KVSIM_WAIT_MAX_NUM_SEQS,
                            "for a place in the batch"},
    [LIMIT_TOKEN_BUDGET] = {"token_budget", "the token budget", KVSIM_WAIT_TOKEN_BUDGET,
                            "for max_num_batched_tokens"},
    [LIMIT_GPU_TIME] = {"gpu_time", "GPU time", KVSIM_WAIT_TOKEN_BUDGET, "behind full steps"},
    [LIMIT_POLICY] = {"policy", "KV blocks, as the policy rations them", KVSIM_WAIT_POLICY,
                      "on the policy"},
    [LIMIT_ADAPTERS] = {"adapters", "max_loras", KVSIM_WAIT_ADAPTER, "for an adapter"},
    [LIMIT_TRANSFERS] = {"transfers", "transfers from a lower tier", KVSIM_WAIT_TRANSFER,
                         "for blocks to load"},
    [LIMIT_ADMISSION_CONTROL] = {"front_door", "admission control", KVSIM_WAIT_NONE, NULL},
    [LIMIT_CACHE_THRASHING] = {"cache_thrashing", "the prefix cache, which thrashes",
                               KVSIM_WAIT_NONE, NULL},
};

const char *limit_key(Limit limit)
{
    return limits[limit].key;
}

Bottleneck bottleneck_read(const cJSON *run)
{
    const cJSON *active = run_while_active(run);
    Bottleneck bottleneck = {.gpu_slack = json_number_at(active, "gpu_slack", 1),
                             .reprefilled_share = json_number_at(run, "reprefilled_share", 0),
                             .preemptions = json_number_at(run, "preemptions", 0),
                             .unfit_requests = json_number_at(run, "statuses.exceeds_pool", 0) +
                                               json_number_at(run, "statuses.outgrew_pool", 0),
                             .refusals = json_number_at(run, "statuses.no_replica", 0)};
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (strcmp(limits[limit].key, json_string_at(run, "limited_by", "")) == 0) {
            bottleneck.limit = limit;
        }
    }
    for (KvsimWait wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        bottleneck.wait_share[wait] =
            json_number_at(json_at(active, "wait_share"), kvsim_wait_name(wait), NAN);
    }
    const cJSON *causes = json_at(run, "front_door.refusals");
    const cJSON *cause = NULL;
    cJSON_ArrayForEach (cause, causes) {
        bottleneck.refusals += cause->valuedouble;
    }
    return bottleneck;
}

static bool gpu_is_short_too(const Bottleneck *bottleneck)
{
    return limits[bottleneck->limit].waited_for != NULL && bottleneck->limit != LIMIT_GPU_TIME &&
           bottleneck->gpu_slack < LITTLE_GPU_SLACK;
}

const char *bottleneck_name(Arena *arena, const Bottleneck *bottleneck)
{
    return text_format(arena, "%s%s", limits[bottleneck->limit].name,
                       gpu_is_short_too(bottleneck) ? ", and GPU time" : "");
}

const char *bottleneck_evidence(Arena *arena, const Bottleneck *bottleneck)
{
    const Limit limit = bottleneck->limit;
    if (limit == LIMIT_ADMISSION_CONTROL) {
        return text_format(arena, "it turned away %s",
                           show_counted(arena, bottleneck->refusals, "attempt"));
    }
    const char *reprefilled =
        text_format(arena, "%s of the tokens computed were evicted prompts, computed again",
                    show_share(arena, bottleneck->reprefilled_share));
    if (limit == LIMIT_CACHE_THRASHING) {
        return reprefilled;
    }
    Text text = {.arena = arena};
    if (limit == LIMIT_NOTHING) {
        text_add(&text, "requests seldom had to wait");
    } else {
        text_add(&text, "requests waited %s %s of the time", limits[limit].waited_for,
                 show_share(arena, bottleneck->wait_share[limits[limit].wait]));
    }
    if (limit == LIMIT_KV_BLOCKS && bottleneck->preemptions > 0) {
        text_add(&text, "; %s", show_counted(arena, bottleneck->preemptions, "preemption"));
    }
    if (limit == LIMIT_KV_BLOCKS && bottleneck->unfit_requests > 0) {
        text_add(&text, "; %s could never fit",
                 show_counted(arena, bottleneck->unfit_requests, "request"));
    }
    if (gpu_is_short_too(bottleneck)) {
        text_add(&text, "; larger batches could free at most %s of the GPU's time",
                 show_share(arena, bottleneck->gpu_slack));
    }
    if (bottleneck->reprefilled_share >= NOTABLE_REPREFILLED_SHARE) {
        text_add(&text, "; %s", reprefilled);
    }
    return text_string(&text);
}

const char *bottleneck_sentence(Arena *arena, const Bottleneck *bottleneck)
{
    return text_format(arena, "%s: %s", bottleneck_name(arena, bottleneck),
                       bottleneck_evidence(arena, bottleneck));
}
