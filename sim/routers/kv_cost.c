/* Dynamo's KV router: the replica where the blocks to prefill, less those it has cached, plus the
 * blocks of the prompts that it is serving, are fewest. In a disaggregated fleet it chooses the
 * prefiller by the first term alone, and the decoder by the second. */
#include <math.h>

#include "sim/base/numbers.h"
#include "sim/router.h"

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

/* What the cost of one request on any member depends on. */
typedef struct {
    const double *prefill_tokens, *decode_tokens;
    double prompt_tokens, block_size, prefill_scale, decode_scale;
    double blocks_per_token; /* 0 unless multiplying by it is the same as dividing */
} CostTerms;

static inline double in_blocks(const CostTerms *terms, double tokens)
{
    return terms->blocks_per_token > 0 ? tokens * terms->blocks_per_token
                                       : tokens / terms->block_size;
}

static inline double score_with(const CostTerms *terms, int32_t member, double credit_blocks)
{
    const double prefill_blocks =
        in_blocks(terms, terms->prefill_tokens[member] + terms->prompt_tokens);
    const double decode_blocks =
        in_blocks(terms, terms->decode_tokens[member] + terms->prompt_tokens);
    return -(terms->prefill_scale * (prefill_blocks - credit_blocks) +
             terms->decode_scale * decode_blocks);
}

static double credit_blocks(KvsimRouterHost *host, const KvsimRouterRequest *request,
                            int32_t member)
{
    int32_t found = host->cached_blocks(host, request, member, KVSIM_LEVEL_GPU);
    double credit = found;
    for (int32_t level = 1; level <= host->tier_count; level++) {
        const int32_t blocks = host->cached_blocks(host, request, member, level);
        if (blocks > found) {
            credit += (blocks - found) * host->parameters[level == 1 ? HOST_CREDIT : DISK_CREDIT];
            found = blocks;
        }
    }
    return credit;
}

/* Gumbel noise on each score makes the highest a draw with weights exp(score / scale). */
static void score_with_noise(KvsimRouterHost *host, const KvsimRouterRequest *request,
                             const CostTerms *terms)
{
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        host->scores[member] = score_with(terms, member, credit_blocks(host, request, member));
        lowest = MIN(lowest, host->scores[member]);
        highest = MAX(highest, host->scores[member]);
    }
    const double scale = (highest - lowest) * host->parameters[TEMPERATURE];
    for (int32_t i = 0; i < host->serving_count; i++) {
        host->scores[host->serving[i]] -= scale * log(-log(host->random(host)));
    }
}

/* With no noise, only the best score matters. A member that would lose to another even with all
 * that it may have cached keeps that hopeful score, and its caches are not searched. */
static void score_contenders(KvsimRouterHost *host, const KvsimRouterRequest *request,
                             const CostTerms *terms)
{
    const int32_t *max_credit = host->max_cached_blocks(host, request);
    const int32_t *min_credit = host->min_cached_blocks(host);
    double *restrict scores = host->scores;
    double to_beat = -INFINITY;
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        const double assured = score_with(terms, member, min_credit[member]);
        scores[member] = score_with(terms, member, max_credit[member]);
        to_beat = MAX(to_beat, assured);
    }
    for (int32_t i = 0; terms->prefill_scale > 0 && i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        if (scores[member] >= to_beat && min_credit[member] < max_credit[member]) {
            scores[member] = score_with(terms, member, credit_blocks(host, request, member));
            to_beat = MAX(to_beat, scores[member]);
        }
    }
}

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    KvsimRouterHost *host = state;
    const bool is_power_of_two = (host->block_size & (host->block_size - 1)) == 0;
    const CostTerms terms = {
        .prefill_tokens = host->gauge(host, KVSIM_GAUGE_PREFILL_TOKENS),
        .decode_tokens = host->gauge(host, KVSIM_GAUGE_PROMPT_TOKENS),
        .prompt_tokens = request->prompt_tokens,
        .block_size = host->block_size,
        .prefill_scale = host->role != KVSIM_ROLE_DECODE ? host->parameters[PREFILL_LOAD_SCALE] : 0,
        .decode_scale = host->role != KVSIM_ROLE_PREFILL,
        .blocks_per_token = is_power_of_two ? 1.0 / host->block_size : 0,
    };
    if (host->parameters[TEMPERATURE] > 0) {
        score_with_noise(host, request, &terms);
    } else {
        score_contenders(host, request, &terms);
    }
    return host->highest_score(host);
}

static int32_t expected_hit_tokens(void *state, const KvsimRouterRequest *request, int32_t member)
{
    KvsimRouterHost *host = state;
    return host->cached_blocks(host, request, member, KVSIM_LEVEL_GPU) * host->block_size;
}

const KvsimRouter router_kv_cost = {
    .name = "kv-cost",
    .summary = "Dynamo's: the fewest blocks to prefill and decode, given what each has cached",
    .parameters = parameters,
    .follows_prefixes = true,
    .choose = choose,
    .expected_hit_tokens = expected_hit_tokens,
};
