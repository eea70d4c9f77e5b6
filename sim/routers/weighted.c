/* llm-d's endpoint picker: a weighted sum of scores, each from 0 to 1. */
#include <math.h>

#include "sim/base/error.h"
#include "sim/base/numbers.h"
#include "sim/router.h"

#define LEVEL_CPU 1
#define ROUNDING_MARGIN 1e-12

enum {
    QUEUE_WEIGHT,
    KV_WEIGHT,
    PREFIX_WEIGHT,
    CPU_PREFIX_WEIGHT,
    LRU_WEIGHT,
    KV_EVENTS,
    PREFIX_TOKENS,
    PREFIX_BLOCKS,
    INDEX_BLOCKS,
    CPU_INDEX_BLOCKS,
    GAUGES
};

static const KvsimParameter parameters[] = {
    [QUEUE_WEIGHT] = {.name = "queue_weight",
                      .fallback = 2,
                      .most = 1e6,
                      .help = "for having the shortest queue"},
    [KV_WEIGHT] = {.name = "kv_weight", .fallback = 2, .most = 1e6, .help = "for free blocks"},
    [PREFIX_WEIGHT] = {.name = "prefix_weight",
                       .fallback = 3,
                       .most = 1e6,
                       .help = "for having the prompt's start on the GPU"},
    [CPU_PREFIX_WEIGHT] = {.name = "cpu_prefix_weight",
                           .most = 1e6,
                           .help = "for having it in the first tier"},
    [LRU_WEIGHT] = {.name = "lru_weight",
                    .most = 1e6,
                    .help = "for having gone longest without a prompt that no replica had"},
    [KV_EVENTS] = {.name = "kv_events",
                   .choices = "off|on",
                   .help = "match by the engines' KV events, not by a record of what was sent"},
    [PREFIX_TOKENS] = {.name = "prefix_tokens",
                       .fallback = 131072,
                       .least = 1,
                       .most = KVSIM_MAX_TOKENS,
                       .whole = true,
                       .help = "of each prompt that the router looks at"},
    [PREFIX_BLOCKS] = {.name = "prefix_blocks",
                       .most = KVSIM_MAX_TOKENS,
                       .whole = true,
                       .help = "above 0, that limit in blocks; llm-d had 256 until June 2026"},
    [INDEX_BLOCKS] = {.name = "index_blocks",
                      .most = 1e12,
                      .whole = true,
                      .help = "that the record keeps for each replica; 0 is its GPU's blocks"},
    [CPU_INDEX_BLOCKS] = {.name = "cpu_index_blocks",
                          .most = 1e12,
                          .whole = true,
                          .help = "likewise for the CPU match; 0 is the first tier's blocks"},
    [GAUGES] = {.name = "gauges",
                .choices = "live|published",
                .help = "published reads queues and blocks as llm-d does: late, from /metrics"},
    {0},
};

/* A member's note. A prompt is cold if no replica has its start. */
typedef struct {
    int32_t age;  /* 1 if it took the latest cold prompt, 2 if one other has since; 0 is never */
    double score; /* for the next one */
} ColdUse;

typedef struct {
    KvsimRouterHost *host;
    KvsimPromptIndex *gpu_index, *cpu_index; /* NULL where unused */
    int32_t max_blocks;
} Weighted;

/* What the score of one request on any member depends on. */
typedef struct {
    KvsimRouterHost *host;
    KvsimRouterRequest hashed;
    const double *waiting, *in_flight, *min_kv_usage;
    const int32_t *max_gpu_blocks, *max_cpu_blocks; /* exact, but for KV events */
    double shortest, spread;                        /* of the queues */
    bool weighs_cpu, is_cold;
} ScoreTerms;

static bool check(const double *values, int32_t max_members, KvsimError *error)
{
    (void)max_members;
    if (values[KV_EVENTS] != 0 && values[INDEX_BLOCKS] + values[CPU_INDEX_BLOCKS] > 0) {
        return FAIL(error, "with kv_events=on there is no record to give a size");
    }
    return values[CPU_INDEX_BLOCKS] == 0 || values[CPU_PREFIX_WEIGHT] > 0 ||
           FAIL(error, "cpu_index_blocks needs a cpu_prefix_weight");
}

static void *create(KvsimRouterHost *host)
{
    const double *values = host->parameters;
    Weighted *router = host->allocate(host, 1, sizeof *router);
    router->host = host;
    host->poll_ns = values[GAUGES] != 0 ? 50 * NS_PER_MS : 0;
    router->max_blocks =
        (int32_t)(values[PREFIX_BLOCKS] > 0 ? values[PREFIX_BLOCKS]
                                            : values[PREFIX_TOKENS] / host->block_size);
    if (values[KV_EVENTS] != 0) {
        return router;
    }
    const int64_t gpu_blocks = (int64_t)values[INDEX_BLOCKS];
    router->gpu_index = host->index_create(host, gpu_blocks > 0 ? gpu_blocks : host->kv_blocks);
    if (values[CPU_PREFIX_WEIGHT] > 0) {
        const int64_t cpu_blocks = (int64_t)values[CPU_INDEX_BLOCKS];
        const int64_t usual = host->tier_count > 0 ? host->tier_blocks[0] : host->kv_blocks;
        router->cpu_index = host->index_create(host, cpu_blocks > 0 ? cpu_blocks : usual);
    }
    return router;
}

static KvsimRouterRequest as_hashed(const Weighted *router, const KvsimRouterRequest *request)
{
    KvsimRouterRequest hashed = *request;
    hashed.prompt.blocks = MIN(hashed.prompt.blocks, router->max_blocks);
    return hashed;
}

static int32_t gpu_match(const Weighted *router, const KvsimRouterRequest *hashed, int32_t member)
{
    KvsimRouterHost *host = router->host;
    return router->gpu_index != NULL ? host->index_match(router->gpu_index, hashed->prompt, member)
                                     : host->cached_blocks(host, hashed, member, KVSIM_LEVEL_GPU);
}

/* ---- Cold prompts ---- */

static bool is_cold(const Weighted *router, const KvsimRouterRequest *hashed,
                    const int32_t *max_match)
{
    const KvsimRouterHost *host = router->host;
    for (int32_t i = 0; i < host->serving_count; i++) {
        if (max_match[host->serving[i]] > 0 && gpu_match(router, hashed, host->serving[i]) > 0) {
            return false;
        }
    }
    return true;
}

/* In even steps from 1 to 0: first those that never had a cold prompt, then the longest ago. */
static void score_cold_uses(const KvsimRouterHost *host)
{
    ColdUse *uses = host->member_notes;
    const int32_t steps = host->serving_count - 1;
    int32_t never_used = 0;
    for (int32_t i = 0; i < host->serving_count; i++) {
        ColdUse *use = &uses[host->serving[i]];
        use->score = share_of(use->age > 0 ? use->age - 1 : steps - never_used++, steps);
    }
}

static void forget_cold_use(const KvsimRouterHost *host, int32_t member)
{
    ColdUse *uses = host->member_notes;
    for (int32_t other = 0; uses[member].age > 0 && other < host->member_count; other++) {
        uses[other].age -= uses[other].age > uses[member].age;
    }
    uses[member].age = 0;
}

static void note_cold_use(const KvsimRouterHost *host, int32_t member)
{
    ColdUse *uses = host->member_notes;
    forget_cold_use(host, member);
    for (int32_t other = 0; other < host->member_count; other++) {
        uses[other].age += uses[other].age > 0;
    }
    uses[member].age = 1;
}

/* ---- Scoring ---- */

static void find_queue_range(const KvsimRouterHost *host, ScoreTerms *terms)
{
    double shortest = INFINITY;
    double longest = 0;
    for (int32_t i = 0; i < host->serving_count; i++) {
        shortest = MIN(shortest, terms->waiting[host->serving[i]]);
        longest = MAX(longest, terms->waiting[host->serving[i]]);
    }
    terms->shortest = shortest;
    terms->spread = longest - shortest;
}

static inline double score_with(const ScoreTerms *terms, int32_t member, double kv_usage,
                                int32_t gpu_blocks, int32_t cpu_blocks)
{
    const double *weights = terms->host->parameters;
    const double blocks = terms->hashed.prompt.blocks;
    const double queue = 1 - share_of(terms->waiting[member] - terms->shortest, terms->spread);
    double score = weights[QUEUE_WEIGHT] * queue + weights[KV_WEIGHT] * (1 - kv_usage) +
                   weights[PREFIX_WEIGHT] * share_of(gpu_blocks, blocks);
    if (cpu_blocks > 0) {
        score += weights[CPU_PREFIX_WEIGHT] * cpu_blocks / blocks;
    }
    if (terms->is_cold) {
        score += weights[LRU_WEIGHT] * ((const ColdUse *)terms->host->member_notes)[member].score;
    }
    return score;
}

static int32_t max_cpu_blocks_of(const ScoreTerms *terms, int32_t member)
{
    return terms->weighs_cpu ? terms->max_cpu_blocks[member] : 0;
}

static double exact_score(const ScoreTerms *terms, int32_t member)
{
    KvsimRouterHost *host = terms->host;
    int32_t gpu_blocks = terms->max_gpu_blocks[member];
    int32_t cpu_blocks = max_cpu_blocks_of(terms, member);
    if (host->parameters[KV_EVENTS] != 0 && gpu_blocks > 0) {
        gpu_blocks = host->cached_blocks(host, &terms->hashed, member, KVSIM_LEVEL_GPU);
        cpu_blocks =
            cpu_blocks > 0 ? host->cached_blocks(host, &terms->hashed, member, LEVEL_CPU) : 0;
    }
    const double kv_usage =
        host->parameters[GAUGES] != 0 ? terms->min_kv_usage[member] : host->kv_usage(host, member);
    return score_with(terms, member, kv_usage, gpu_blocks, cpu_blocks);
}

/* Gives each member a score that it cannot exceed, and returns one with the highest. It is
 * score_with() without the divisions, and with a margin for the different rounding. */
static int32_t score_hopefully(const ScoreTerms *terms)
{
    const KvsimRouterHost *host = terms->host;
    const double *weights = host->parameters;
    const double blocks = terms->hashed.prompt.blocks;
    const double per_waiting = share_of(weights[QUEUE_WEIGHT], terms->spread);
    const double per_usage = weights[KV_WEIGHT];
    const double per_gpu_block = share_of(weights[PREFIX_WEIGHT], blocks);
    const double per_cpu_block = share_of(weights[CPU_PREFIX_WEIGHT], blocks);
    double base = weights[QUEUE_WEIGHT] + weights[KV_WEIGHT];
    base += ROUNDING_MARGIN *
            (base + weights[PREFIX_WEIGHT] + weights[CPU_PREFIX_WEIGHT] + weights[LRU_WEIGHT]);
    const ColdUse *uses = host->member_notes;
    double *restrict scores = host->scores;
    int32_t favourite = host->serving[0];
    double highest = -INFINITY;
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        double score = base - per_waiting * (terms->waiting[member] - terms->shortest) -
                       per_usage * terms->min_kv_usage[member] +
                       per_gpu_block * terms->max_gpu_blocks[member];
        if (terms->weighs_cpu) {
            score += per_cpu_block * terms->max_cpu_blocks[member];
        }
        if (terms->is_cold) {
            score += weights[LRU_WEIGHT] * uses[member].score;
        }
        scores[member] = score;
        if (score > highest) {
            favourite = member;
            highest = score;
        }
    }
    return favourite;
}

/* Only the members that could still win are looked at closely, the most promising first.
 * `min_blocks` is NULL if the matches are exact. */
static void score_contenders(const ScoreTerms *terms, const int32_t *min_blocks)
{
    KvsimRouterHost *host = terms->host;
    double *scores = host->scores;
    const int32_t favourite = score_hopefully(terms);
    double to_beat = scores[favourite] = exact_score(terms, favourite);
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        if (scores[member] >= to_beat && member != favourite) {
            const bool is_exact =
                terms->in_flight[member] == 0 &&
                (min_blocks == NULL ||
                 (!terms->weighs_cpu && min_blocks[member] == terms->max_gpu_blocks[member]));
            scores[member] = is_exact ? score_with(terms, member, terms->min_kv_usage[member],
                                                   terms->max_gpu_blocks[member],
                                                   max_cpu_blocks_of(terms, member))
                                      : exact_score(terms, member);
            to_beat = MAX(to_beat, scores[member]);
        }
    }
}

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    const Weighted *router = state;
    KvsimRouterHost *host = router->host;
    const bool published = host->parameters[GAUGES] != 0;
    ScoreTerms terms = {
        .host = host,
        .hashed = as_hashed(router, request),
        .waiting =
            host->gauge(host, published ? KVSIM_GAUGE_PUBLISHED_WAITING : KVSIM_GAUGE_WAITING),
        .in_flight = host->gauge(host, KVSIM_GAUGE_IN_FLIGHT),
        .min_kv_usage = host->gauge(host, published ? KVSIM_GAUGE_PUBLISHED_KV_USAGE
                                                    : KVSIM_GAUGE_MIN_KV_USAGE),
    };
    find_queue_range(host, &terms);
    const int32_t *min_blocks = NULL;
    if (router->gpu_index == NULL) {
        terms.max_gpu_blocks = host->max_cached_blocks(host, &terms.hashed);
        min_blocks = host->min_cached_blocks(host);
        terms.weighs_cpu = host->parameters[CPU_PREFIX_WEIGHT] > 0 && host->tier_count > 0;
        terms.max_cpu_blocks = terms.max_gpu_blocks;
    } else {
        terms.max_gpu_blocks = host->index_match_all(router->gpu_index, terms.hashed.prompt);
    }
    if (router->cpu_index != NULL) {
        terms.weighs_cpu = true;
        terms.max_cpu_blocks = host->index_match_all(router->cpu_index, terms.hashed.prompt);
    }
    terms.is_cold =
        host->parameters[LRU_WEIGHT] > 0 && is_cold(router, &terms.hashed, terms.max_gpu_blocks);
    if (terms.is_cold) {
        score_cold_uses(host);
    }
    score_contenders(&terms, min_blocks);
    const int32_t chosen = host->highest_score(host);
    if (terms.is_cold) {
        note_cold_use(host, chosen);
    }
    return chosen;
}

static int32_t expected_hit_tokens(void *state, const KvsimRouterRequest *request, int32_t member)
{
    const Weighted *router = state;
    const KvsimRouterRequest hashed = as_hashed(router, request);
    return gpu_match(router, &hashed, member) * router->host->block_size;
}

static void notify(void *state, KvsimRouterEvent event, const KvsimRouterRequest *request,
                   int32_t member)
{
    const Weighted *router = state;
    if (event == KVSIM_ROUTER_MEMBER_LEFT) {
        forget_cold_use(router->host, member);
    }
    if (event == KVSIM_ROUTER_SENT && router->gpu_index != NULL) {
        router->host->index_add(router->gpu_index, as_hashed(router, request).prompt, member);
    }
    if (event == KVSIM_ROUTER_SENT && router->cpu_index != NULL) {
        router->host->index_add(router->cpu_index, as_hashed(router, request).prompt, member);
    }
}

const KvsimRouter router_weighted = {
    .name = "weighted",
    .summary = "llm-d's: the best sum of scores for queue, free blocks and prefix",
    .parameters = parameters,
    .member_bytes = sizeof(ColdUse),
    .follows_prefixes = true,
    .check = check,
    .create = create,
    .choose = choose,
    .expected_hit_tokens = expected_hit_tokens,
    .notify = notify,
};
