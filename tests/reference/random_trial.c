#include "tests/reference/random_trial.h"

#include "sim/policy.h"
#include "tests/reference/random_draws.h"

enum {
    MAX_REQUESTS = 36,
    FLOOD_REQUESTS = 2 * KVSIM_QUEUE_WINDOW /* the engine keeps a long queue in two parts */
};

/* ---- Settings ---- */

static void draw_engine(gsl_rng *random, KvsimEngine *engine)
{
    static const int32_t BLOCK_SIZES[] = {1, 2, 3, 4, 4, 4, 5, 8, 16};
    engine->block_size = BLOCK_SIZES[between(random, 0, COUNT_OF(BLOCK_SIZES) - 1)];
    engine->kv_blocks = chance(random, 0.5) ? between(random, 3, 16) : between(random, 16, 56);
    const int32_t pool_tokens = (int32_t)engine->kv_blocks * engine->block_size;
    engine->max_num_seqs = chance(random, 0.25) ? between(random, 1, 3) : between(random, 4, 12);
    engine->max_num_batched_tokens = chance(random, 0.5) ? pool_tokens : pool_tokens / 4;
    engine->max_num_batched_tokens =
        engine->max_num_seqs + between(random, 0, engine->max_num_batched_tokens);
    if (chance(random, 0.04)) {
        engine->max_num_batched_tokens = between(random, 1, engine->max_num_seqs);
    }
    engine->max_model_len = sometimes(random, 0.2, 2 + pool_tokens / 4, 2 + pool_tokens);
    engine->long_prefill_token_threshold = sometimes(random, 0.25, 1, 3 * engine->block_size);
    engine->enable_prefix_caching = chance(random, 0.9);
    engine->prefill_first = chance(random, 0.12);
    engine->enable_chunked_prefill = chance(random, engine->prefill_first ? 0.3 : 0.85);
    engine->async_scheduling = chance(random, 0.55);
    engine->scheduler_reserve_full_isl = chance(random, 0.6);
    engine->reuse_empty_blocks_first = chance(random, 0.5);
    engine->priority_scheduling = chance(random, 0.35);
    engine->watermark = sometimes(random, 0.2, 1, 30) / 100.0;
    engine->state_blocks = sometimes(random, 0.1, 1, 2);
    engine->max_loras = sometimes(random, 0.2, 1, 2);
}

/* Many short requests in tiny blocks, whose victims are often in the middle of the batch. */
static void crowd_engine(gsl_rng *random, KvsimEngine *engine)
{
    engine->block_size = between(random, 1, 2);
    engine->max_num_seqs = 16;
    engine->max_num_batched_tokens = between(random, 16, 40);
    engine->max_model_len = 0;
    engine->watermark = 0;
    engine->priority_scheduling = engine->async_scheduling = true;
    engine->prefill_first = false;
}

/* Whole seconds make ties. Steps of a few nanoseconds make ties that hang on the picoseconds. */
static void draw_step_model(gsl_rng *random, KvsimStepModel *step)
{
    if (chance(random, 0.3)) {
        return;
    }
    const double unit_s = chance(random, 0.4) ? 3e-9 : 1e-2;
    step->fixed_s = unit_s * (0.4 + gsl_rng_uniform(random));
    step->weight_read_s = unit_s * gsl_rng_uniform(random);
    step->token_s = unit_s * gsl_rng_uniform(random) / 4;
    step->kv_read_s = chance(random, 0.85) ? unit_s * gsl_rng_uniform(random) / 50 : 0;
    step->attention_pair_s = unit_s * gsl_rng_uniform(random) / 500;
    if (chance(random, 0.4)) {
        step->sequence_s = unit_s * gsl_rng_uniform(random) / 10;
        step->window_kv_read_s = unit_s * gsl_rng_uniform(random) / 50;
        step->window_tokens = between(random, 2, 60);
        step->tile_overlap = sometimes(random, 0.5, 1, 10) / 10.0;
        step->mixed_kv_read_s = unit_s * gsl_rng_uniform(random) / 50;
    }
    if (chance(random, 0.2)) {
        step->expert_read_s = unit_s * gsl_rng_uniform(random);
        step->expert_token_s = unit_s * gsl_rng_uniform(random) / 8;
        step->expert_share = between(random, 1, 4) / 8.0;
        step->serial_share = gsl_rng_uniform(random);
    }
}

int64_t random_trial_step_ns(const Trial *trial)
{
    return s_to_ns(trial->config.step.fixed_s + trial->config.step.weight_read_s);
}

/* ---- Requests ---- */

typedef enum {
    IDENTITY_NONE,
    IDENTITY_HASH_IDS,     /* an id for each so many prompt tokens, as in Mooncake's traces */
    IDENTITY_CONVERSATION, /* each turn extends an earlier prompt and its output */
    IDENTITY_RAGGED,       /* few ids with any ends, so lists part in the middle of segments */
    IDENTITY_MIXED
} IdentityStyle;

typedef struct {
    Arena *arena;
    gsl_rng *random;
    Trial *trial;
    IdentityStyle identity;
    int32_t hash_tokens, longest_prompt, longest_output, longest_gap_steps;
    double follower_share, cap_share;
    bool crowded, adapters, recorded;
    int64_t clock_ns;
} TrafficDraw;

typedef VECTOR(KvsimSegment) DrawnSegments;

static int32_t covered_tokens(const DrawnSegments *segments)
{
    return segments->count > 0 ? segments->items[segments->count - 1].end_token : 0;
}

static void copy_segments(const TrafficDraw *traffic, const KvsimRequest *from, int32_t end_token,
                          DrawnSegments *segments)
{
    for (int32_t i = 0; i < from->segment_count && covered_tokens(segments) < end_token; i++) {
        const KvsimSegment cut = {from->segments[i].id,
                                  MIN(from->segments[i].end_token, end_token)};
        VECTOR_PUSH(traffic->arena, segments, cut);
    }
}

static void draw_hash_ids(const TrafficDraw *traffic, const KvsimRequest *earlier,
                          KvsimRequest *request, DrawnSegments *segments)
{
    gsl_rng *random = traffic->random;
    const bool repeats = chance(random, 0.3);
    if (repeats) {
        request->prompt_tokens = earlier->prompt_tokens;
    }
    const int32_t prompt = request->prompt_tokens;
    copy_segments(traffic, earlier, repeats ? prompt : between(random, 0, prompt), segments);
    const int32_t named = chance(random, 0.8) ? prompt : between(random, 0, prompt);
    while (covered_tokens(segments) < named) {
        const int32_t end =
            (covered_tokens(segments) / traffic->hash_tokens + 1) * traffic->hash_tokens;
        const KvsimSegment segment = {(uint64_t)between(random, 0, 5), MIN(end, prompt)};
        VECTOR_PUSH(traffic->arena, segments, segment);
    }
}

static void draw_turn(const TrafficDraw *traffic, const KvsimRequest *earlier,
                      KvsimRequest *request, DrawnSegments *segments)
{
    gsl_rng *random = traffic->random;
    const int32_t history = earlier->prompt_tokens + earlier->output_tokens;
    request->session = (uint64_t)request->id + 100;
    if (earlier->session != 0 && history < 2 * traffic->longest_prompt && chance(random, 0.7)) {
        request->session = earlier->session;
        request->prompt_tokens = history + between(random, 0, 1 + traffic->longest_prompt / 4);
        copy_segments(traffic, earlier, history, segments);
        segments->count -= segments->count > 0 && chance(random, 0.5);
    } else if (chance(random, 0.5)) {
        const KvsimSegment system_prompt = {1, MIN(traffic->hash_tokens, request->prompt_tokens)};
        VECTOR_PUSH(traffic->arena, segments, system_prompt);
    }
    const KvsimSegment turn = {request->session, request->prompt_tokens + request->output_tokens};
    VECTOR_PUSH(traffic->arena, segments, turn);
}

static void draw_ragged(const TrafficDraw *traffic, const KvsimRequest *earlier,
                        const KvsimRequest *request, DrawnSegments *segments)
{
    gsl_rng *random = traffic->random;
    const int32_t named = between(random, 0, request->prompt_tokens + request->output_tokens + 4);
    copy_segments(traffic, earlier, between(random, 0, 2 * named), segments);
    while (covered_tokens(segments) < named) {
        KvsimSegment segment = {.id = (uint64_t)between(random, 0, 1)};
        segment.end_token = covered_tokens(segments) + between(random, 1, 2 * traffic->hash_tokens);
        VECTOR_PUSH(traffic->arena, segments, segment);
    }
}

static void draw_identity(const TrafficDraw *traffic, KvsimRequest *request)
{
    gsl_rng *random = traffic->random;
    const int64_t earlier_row = request->id - between(random, 1, 5);
    const KvsimRequest *earlier = &traffic->trial->requests[MAX(earlier_row, 0)];
    const IdentityStyle identity =
        traffic->identity == IDENTITY_MIXED
            ? (IdentityStyle)between(random, IDENTITY_NONE, IDENTITY_RAGGED)
            : traffic->identity;
    DrawnSegments segments = {0};
    if (identity == IDENTITY_HASH_IDS) {
        draw_hash_ids(traffic, earlier, request, &segments);
    } else if (identity == IDENTITY_CONVERSATION) {
        draw_turn(traffic, earlier, request, &segments);
    } else if (identity == IDENTITY_RAGGED) {
        draw_ragged(traffic, earlier, request, &segments);
    }
    request->segments = segments.items;
    request->segment_count = (int32_t)segments.count;
}

static int64_t draw_gap_ns(const TrafficDraw *traffic)
{
    gsl_rng *random = traffic->random;
    const int32_t half_steps = sometimes(random, 0.7, 0, 2 * traffic->longest_gap_steps);
    const int32_t lull = chance(random, 0.04) ? 20 : 1;
    return random_trial_step_ns(traffic->trial) * half_steps * lull / 2;
}

static void draw_request(TrafficDraw *traffic)
{
    gsl_rng *random = traffic->random;
    const KvsimConfig *config = &traffic->trial->config;
    KvsimRequest *request = trial_add(traffic->arena, traffic->trial, 0, 0, 0);
    const int32_t oversize = chance(random, 0.02) ? 4 : 1;
    request->prompt_tokens = between(random, 1, traffic->longest_prompt * oversize);
    request->output_tokens = between(random, 1, chance(random, 0.2) ? 2 : traffic->longest_output);
    request->max_tokens = sometimes(random, traffic->cap_share, MAX(request->output_tokens - 2, 1),
                                    request->output_tokens + 6);
    request->priority = between(random, -1, 2);
    request->adapter = traffic->adapters ? (uint64_t)between(random, 0, 3) : 0;
    request->replica = traffic->recorded ? between(random, 0, config->fleet.replicas - 1) : -1;
    request->follows = request->id > 0 && chance(random, traffic->follower_share);
    if (request->follows) {
        request->think_ns = draw_gap_ns(traffic);
    } else {
        traffic->clock_ns += draw_gap_ns(traffic);
        request->arrival_ns = traffic->clock_ns;
    }
    draw_identity(traffic, request);
}

static void draw_traffic(TrafficDraw *traffic)
{
    gsl_rng *random = traffic->random;
    const KvsimConfig *config = &traffic->trial->config;
    const int32_t block_size = config->engine.block_size;
    const int32_t pool_tokens = (int32_t)config->engine.kv_blocks * block_size;
    const bool long_outputs = !traffic->crowded && chance(random, 0.25);
    traffic->identity = (IdentityStyle)between(random, IDENTITY_NONE, IDENTITY_MIXED);
    traffic->hash_tokens = chance(random, 0.3) ? block_size : between(random, 1, 4 * block_size);
    traffic->longest_prompt = 1 + pool_tokens / between(random, 2, 7);
    traffic->longest_output = long_outputs ? MIN(2 + pool_tokens / 2, 150)
                                           : between(random, 2, 2 + MIN(pool_tokens / 2, 24));
    traffic->longest_gap_steps = between(random, 0, traffic->longest_output);
    if (traffic->crowded) {
        traffic->longest_prompt = between(random, 2, 6);
        traffic->longest_output = between(random, 3, 9);
        traffic->longest_gap_steps = 1;
    }
    traffic->follower_share = sometimes(random, 0.25, 10, 80) / 100.0;
    traffic->cap_share = sometimes(random, 0.4, 20, 100) / 100.0;
    traffic->adapters = chance(random, config->engine.max_loras > 0 ? 1 : 0.05);
    traffic->clock_ns = chance(random, 0.1) ? KVSIM_MAX_TIME_NS / 2 : between(random, 0, 3);
    const int32_t count =
        traffic->crowded ? MAX_REQUESTS : between(random, 2, long_outputs ? 10 : 22);
    for (int32_t i = 0; i < MIN(count * config->fleet.replicas, MAX_REQUESTS); i++) {
        draw_request(traffic);
    }
    if (traffic->crowded && chance(random, 0.05)) {
        traffic->longest_gap_steps = 0;
        for (int32_t i = 0; i < FLOOD_REQUESTS; i++) {
            draw_request(traffic);
        }
    }
}

Trial random_trial(Arena *arena, uint64_t seed)
{
    gsl_rng *random = random_stream(arena, seed, "trial", 0);
    Trial trial = trial_of(0);
    KvsimConfig *config = &trial.config;
    config->seed = seed;
    config->policy = chance(random, 0.5) ? "lru" : "fifo";
    config->fleet.replicas = 1 + sometimes(random, 0.25, 1, 3);
    draw_engine(random, &config->engine);
    draw_step_model(random, &config->step);
    TrafficDraw traffic = {.arena = arena, .random = random, .trial = &trial};
    traffic.crowded = chance(random, 0.12);
    if (traffic.crowded) {
        crowd_engine(random, &config->engine);
    }
    traffic.recorded = config->fleet.replicas > 1 && chance(random, 0.3);
    config->fleet.router = traffic.recorded ? "recorded" : "round-robin";
    draw_traffic(&traffic);
    return trial;
}
