/* Dynamo's KV router: the replica where the blocks to prefill, less those it has cached, plus the
 * blocks of the prompts that it is serving, are fewest. */
#include <math.h>

#include "sim/fleet/routing.h"

enum {
    PREFILL_LOAD_SCALE,
    HOST_CREDIT,
    DISK_CREDIT,
    TEMPERATURE
};

static const KvsimParameter parameters[] = {
    [PREFILL_LOAD_SCALE] = {.name = "prefill_load_scale",
                            .fallback = 1,
                            .most = 1e6,
                            .help = "the weight of a block to prefill, against one to decode"},
    [HOST_CREDIT] = {.name = "host_credit",
                     .fallback = 0.75,
                     .most = 1,
                     .help = "the worth of a block in the first tier, against one on the GPU"},
    [DISK_CREDIT] = {.name = "disk_credit",
                     .fallback = 0.25,
                     .most = 1,
                     .help = "the worth of a block in a lower tier"},
    [TEMPERATURE] = {.name = "temperature",
                     .most = 1e6,
                     .help = "above 0, draws a replica, favouring the cheaper"},
    {0},
};

static double credit_blocks(Routing *routing, const Member *member, const Request *request)
{
    int32_t found = routing_gpu_blocks(routing, member, request);
    double credit = found;
    for (int32_t level = 0; level < routing->world->level_count; level++) {
        const int32_t blocks = routing_tier_blocks(routing, member, level, request);
        if (blocks > found) {
            credit +=
                (blocks - found) * routing_value(routing, level == 0 ? HOST_CREDIT : DISK_CREDIT);
            found = blocks;
        }
    }
    return credit;
}

static double cost_on(const Routing *routing, const Member *member, const Request *request,
                      double credit)
{
    const Load load = routing_load(routing, member);
    const double block_size = routing_block_size(routing);
    const int32_t prompt_tokens = request->job.view.prompt_tokens;
    const double prefill_blocks = (double)(load.prefill_tokens + prompt_tokens) / block_size;
    const double decode_blocks = (double)(load.prompt_tokens + prompt_tokens) / block_size;
    return routing_value(routing, PREFILL_LOAD_SCALE) * (prefill_blocks - credit) + decode_blocks;
}

/* Gumbel noise on each score makes the highest a draw with weights exp(score / scale). */
static void add_noise(Routing *routing, double *scores, double scale)
{
    for (size_t i = 0; i < routing->serving->count; i++) {
        scores[i] -= scale * log(-log(gsl_rng_uniform_pos(routing->random)));
    }
}

static void score_all(Routing *routing, const Request *request, double *scores)
{
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (size_t i = 0; i < routing->serving->count; i++) {
        const Member *member = routing->serving->items[i];
        scores[i] = -cost_on(routing, member, request, credit_blocks(routing, member, request));
        lowest = MIN(lowest, scores[i]);
        highest = MAX(highest, scores[i]);
    }
    add_noise(routing, scores, (highest - lowest) * routing_value(routing, TEMPERATURE));
}

/* With no noise, only the best score matters. A replica that would lose to another
 * even if it had the whole prompt keeps that hopeful score, and its caches are not searched. */
static void score_contenders(Routing *routing, const Request *request, double *scores)
{
    const MemberList *serving = routing->serving;
    const double most_credit = routing_shareable_blocks(routing, request);
    double to_beat = -INFINITY;
    for (size_t i = 0; i < serving->count; i++) {
        scores[i] = -cost_on(routing, serving->items[i], request, most_credit);
        to_beat = fmax(to_beat, -cost_on(routing, serving->items[i], request, 0));
    }
    for (size_t i = 0; i < serving->count; i++) {
        const Member *member = serving->items[i];
        if (scores[i] >= to_beat) {
            scores[i] = -cost_on(routing, member, request, credit_blocks(routing, member, request));
            to_beat = MAX(to_beat, scores[i]);
        }
    }
}

static Member *choose(Routing *routing, const Request *request)
{
    if (routing_value(routing, TEMPERATURE) > 0) {
        score_all(routing, request, routing_scores(routing));
    } else {
        score_contenders(routing, request, routing_scores(routing));
    }
    return routing_best(routing);
}

const Router router_kv_cost = {
    .name = "kv-cost",
    .summary = "Dynamo's: the fewest blocks to prefill and decode, given what each has cached",
    .parameters = parameters,
    .reads_replicas = true,
    .tracks_prefill = true,
    .follows_identity = true,
    .choose = choose,
};
