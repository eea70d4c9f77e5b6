/* The member where a request costs least: the prefill that it needs there, which delays all beside
 * it, the prefill that is queued there, and the working sets that its new blocks would crowd.
 *
 * A member's working set is its requests in flight, and the prompts that have ended there and are
 * expected back. Those fade with the mean time to a return, which is learned from block names. */
#include <math.h>

#include "sim/base/numbers.h"
#include "sim/router.h"

enum {
    REUSE_WEIGHT,
    CROWDING_WEIGHT,
    TIER_CREDIT,
    HOME_CREDIT
};

enum {
    REMEMBERED_PROMPTS = 1 << 14,
    AVERAGED = 256,
    PROBES = 3 /* a prompt may come back up to this many doublings longer */
};

#define MAX_INFLATION 1e30
#define FIRST_GAP_S 60.0
#define MAX_RETURN_SHARE 0.95
/* Of a token in flight, against one that is still to be prefilled. */
#define DECODE_WEIGHT 0.1

static const KvsimParameter parameters[] = {
    [REUSE_WEIGHT] = {.name = "reuse_weight",
                      .fallback = 1,
                      .most = 1e6,
                      .help = "the weight of the delay that a prefill causes to others"},
    [CROWDING_WEIGHT] = {.name = "crowding_weight",
                         .fallback = 0.3,
                         .most = 1e6,
                         .help = "the weight of the working sets that a request would crowd"},
    [TIER_CREDIT] = {.name = "tier_credit",
                     .fallback = 0.9,
                     .most = 1,
                     .help = "the worth of a block in a tier, against one on the GPU"},
    [HOME_CREDIT] = {.name = "home_credit",
                     .fallback = 0.1,
                     .most = 1,
                     .help = "the worth of an evicted block on the member that last had it"},
    {0},
};

typedef struct {
    uint64_t name;
    int64_t ended_ns;
    double inflated_blocks; /* 0 once it has come back */
    int32_t member;
} EndedPrompt;

/* Rather than every prompt fading, each new one is inflated, so that time costs nothing. */
typedef struct {
    KvsimRouterHost *host;
    EndedPrompt *ended; /* by name; a collision forgets the older */
    double inflation;
    int64_t inflated_ns;
    double requests, return_share;
    double returns, mean_gap_s;
} ReturnTracker;

/* ---- Prompts that are expected back ---- */

static double *idle_blocks(const ReturnTracker *tracker)
{
    return tracker->host->member_notes;
}

static void inflate(ReturnTracker *tracker)
{
    const int64_t now_ns = tracker->host->now_ns(tracker->host);
    const double gaps = ns_to_s(now_ns - tracker->inflated_ns) / MAX(tracker->mean_gap_s, 1e-3);
    tracker->inflation *= exp(MIN(gaps, log(MAX_INFLATION)));
    tracker->inflated_ns = now_ns;
    if (tracker->inflation >= MAX_INFLATION) {
        for (int32_t member = 0; member < tracker->host->member_count; member++) {
            idle_blocks(tracker)[member] /= tracker->inflation;
        }
        for (int32_t i = 0; i < REMEMBERED_PROMPTS; i++) {
            tracker->ended[i].inflated_blocks /= tracker->inflation;
        }
        tracker->inflation = 1;
    }
}

/* A prompt is known by a block in its second half, at a power of two, so that the next turn knows
 * where to look. */
static int32_t landmark_of(KvsimPrefix prompt)
{
    return 1 << (31 - __builtin_clz((uint32_t)MAX(prompt.blocks - prompt.blocks / 8, 1)));
}

static void forget(ReturnTracker *tracker, EndedPrompt *prompt)
{
    double *idle = &idle_blocks(tracker)[prompt->member];
    *idle = MAX(*idle - prompt->inflated_blocks, 0);
    *prompt = (EndedPrompt){0};
}

static void note_end(ReturnTracker *tracker, KvsimPrefix prompt, int32_t member)
{
    KvsimRouterHost *host = tracker->host;
    const uint64_t name = host->block_name(host, prompt, landmark_of(prompt) - 1);
    EndedPrompt *ended = &tracker->ended[name % REMEMBERED_PROMPTS];
    forget(tracker, ended);
    inflate(tracker);
    *ended = (EndedPrompt){name, host->now_ns(host), prompt.blocks * tracker->inflation, member};
    idle_blocks(tracker)[member] += ended->inflated_blocks;
}

/* The ended prompt that this one continues, or NULL. */
static EndedPrompt *find_earlier(const ReturnTracker *tracker, KvsimPrefix prompt)
{
    int32_t end = prompt.blocks > 0 ? landmark_of(prompt) : 0;
    for (int32_t probe = 0; probe < PROBES && end > 0; probe++, end /= 2) {
        const uint64_t name = tracker->host->block_name(tracker->host, prompt, end - 1);
        if (tracker->ended[name % REMEMBERED_PROMPTS].name == name) {
            return &tracker->ended[name % REMEMBERED_PROMPTS];
        }
    }
    return NULL;
}

static void note_arrival(ReturnTracker *tracker, KvsimPrefix prompt)
{
    EndedPrompt *earlier = find_earlier(tracker, prompt);
    tracker->requests = MIN(tracker->requests + 1, AVERAGED);
    tracker->return_share += ((earlier != NULL) - tracker->return_share) / tracker->requests;
    if (earlier != NULL) {
        const double gap_s = ns_to_s(tracker->host->now_ns(tracker->host) - earlier->ended_ns);
        tracker->returns = MIN(tracker->returns + 1, AVERAGED);
        tracker->mean_gap_s += (gap_s - tracker->mean_gap_s) / (tracker->returns + 1);
        forget(tracker, earlier);
    }
}

static void notify(void *state, KvsimRouterEvent event, const KvsimRouterRequest *request,
                   int32_t member)
{
    ReturnTracker *tracker = state;
    if (event == KVSIM_ROUTER_SENT && request->prompt.blocks > 0) {
        note_arrival(tracker, request->prompt);
    } else if (event == KVSIM_ROUTER_ENDED && request->prompt.blocks > 0) {
        note_end(tracker, request->prompt, member);
    } else if (event == KVSIM_ROUTER_MEMBER_LEFT) {
        idle_blocks(tracker)[member] = 0;
    }
}

/* ---- Choosing ---- */

/* What the cost of one request on any member depends on. */
typedef struct {
    const double *in_flight, *prompt_tokens, *prefill_tokens, *idle_blocks;
    double tokens, block_size;
    double per_idle_block, per_working_token, per_neighbour;
} CrowdingTerms;

/* In tokens of prefill that some request waits for. */
static double score_with(const CrowdingTerms *terms, int32_t member, double credit_blocks)
{
    const double uncached = terms->tokens - credit_blocks * terms->block_size;
    const double working_tokens =
        terms->prompt_tokens[member] + terms->idle_blocks[member] * terms->per_idle_block;
    const double delayed = 1 + terms->per_neighbour * terms->in_flight[member] +
                           terms->per_working_token * working_tokens;
    return -(uncached * delayed + terms->prefill_tokens[member] +
             DECODE_WEIGHT * terms->prompt_tokens[member]);
}

static double credit_blocks(KvsimRouterHost *host, const KvsimRouterRequest *request,
                            int32_t member)
{
    const int32_t on_gpu = host->cached_blocks(host, request, member, KVSIM_LEVEL_GPU);
    int32_t found = on_gpu;
    for (int32_t level = 1; level <= host->tier_count; level++) {
        const int32_t blocks = host->cached_blocks(host, request, member, level);
        found = MAX(found, blocks);
    }
    return on_gpu + host->parameters[TIER_CREDIT] * (found - on_gpu);
}

static CrowdingTerms terms_of(ReturnTracker *tracker, const KvsimRouterRequest *request)
{
    KvsimRouterHost *host = tracker->host;
    inflate(tracker);
    const double chain = 1 / (1 - MIN(tracker->return_share, MAX_RETURN_SHARE));
    return (CrowdingTerms){
        .in_flight = host->gauge(host, KVSIM_GAUGE_IN_FLIGHT),
        .prompt_tokens = host->gauge(host, KVSIM_GAUGE_PROMPT_TOKENS),
        .prefill_tokens = host->gauge(host, KVSIM_GAUGE_PREFILL_TOKENS),
        .idle_blocks = idle_blocks(tracker),
        .tokens = request->prompt_tokens,
        .block_size = host->block_size,
        .per_idle_block = tracker->return_share * host->block_size / tracker->inflation,
        .per_working_token = host->parameters[CROWDING_WEIGHT] * (chain - 1) /
                             ((double)host->kv_blocks * host->block_size),
        .per_neighbour = host->parameters[REUSE_WEIGHT],
    };
}

/* Over serving members and others alike, so that the compiler can take several at a time. */
static void score_hopefully(CrowdingTerms terms, const int32_t *max_credit, int32_t member_count,
                            double *restrict scores)
{
    for (int32_t member = 0; member < member_count; member++) {
        scores[member] = score_with(&terms, member, max_credit[member]);
    }
}

/* A member that would lose to another even with all that it may have cached keeps that hopeful
 * score, and its caches are not searched. */
static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    ReturnTracker *tracker = state;
    KvsimRouterHost *host = tracker->host;
    const CrowdingTerms terms = terms_of(tracker, request);
    const int32_t *max_credit = host->max_cached_blocks(host, request);
    double *scores = host->scores;
    score_hopefully(terms, max_credit, host->member_count, scores);
    double to_beat = -INFINITY;
    for (const int32_t *member = host->serving, *end = member + host->serving_count; member < end;
         member++) {
        if (scores[*member] >= to_beat) {
            if (max_credit[*member] > 0) {
                scores[*member] =
                    score_with(&terms, *member, credit_blocks(host, request, *member));
            }
            to_beat = MAX(to_beat, scores[*member]);
        }
    }
    /* A member learns return times only from conversations that come back to it, so one whose
     * prefix has been evicted still moves only for a clear gain. */
    const EndedPrompt *earlier = find_earlier(tracker, request->prompt);
    if (earlier != NULL && host->serves(host, earlier->member)) {
        const double credit =
            host->parameters[HOME_CREDIT] * tracker->return_share * request->prompt.blocks;
        const double score = score_with(&terms, earlier->member, credit);
        host->scores[earlier->member] = MAX(host->scores[earlier->member], score);
    }
    return host->highest_score(host);
}

static int32_t expected_hit_tokens(void *state, const KvsimRouterRequest *request, int32_t member)
{
    KvsimRouterHost *host = ((ReturnTracker *)state)->host;
    return (int32_t)credit_blocks(host, request, member) * host->block_size;
}

static void *create(KvsimRouterHost *host)
{
    ReturnTracker *tracker = host->allocate(host, 1, sizeof *tracker);
    *tracker = (ReturnTracker){
        .host = host,
        .ended = host->allocate(host, REMEMBERED_PROMPTS, sizeof(EndedPrompt)),
        .inflation = 1,
        .mean_gap_s = FIRST_GAP_S,
    };
    return tracker;
}

const KvsimRouter router_predictive = {
    .name = "predictive",
    .summary = "the most reuse, less the queued prefill and the working sets that it would crowd",
    .parameters = parameters,
    .member_bytes = sizeof(double),
    .follows_prefixes = true,
    .create = create,
    .choose = choose,
    .expected_hit_tokens = expected_hit_tokens,
    .notify = notify,
};
