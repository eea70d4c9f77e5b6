#include "sim/policies/forecast/projection.h"

#include <math.h>

#include "sim/policies/output_cap.h"

/* The batch is walked again when this share of it has changed. */
#define STALE_SHARE 0.125
#define TYPICAL_OUTPUT_TOKENS 256

/* Sums over requests, by stage. A cap counts only from the stage after it, so that the peak of
 * requests that reach their caps together cannot hide inside a stage. */
typedef struct {
    float grown_blocks[STAGES]; /* if none ended */
    float ends[STAGES];         /* expected */
    float ends_variance[STAGES];
    float released_blocks[STAGES]; /* expected, growth included */
} Curve;

struct Projection {
    KvsimHost *host;
    const KvsimEngine *engine;
    Lengths *lengths;
    const DecodeStages *stages;
    bool is_hybrid;
    float blocks_per_token; /* the most: every KV group grows at first */
    int64_t running;
    Curve batch;
    int64_t min_own_blocks;
    int64_t changes;   /* since the batch was walked */
    float reach_steps; /* of the stages that it was walked with; 0 once it is stale */
};

typedef struct {
    int64_t shared_blocks; /* that others held when it started, and that it will not give back */
    bool running;
} ProjectionNotes;

/* Windows stop growing once they are full, and a state never grows. */
static float growth_per_token(const Projection *projection, const KvsimJob *job)
{
    if (!projection->is_hybrid) {
        return projection->blocks_per_token;
    }
    const int64_t block_size = projection->engine->block_size;
    const int64_t ahead = ceil_div(TYPICAL_OUTPUT_TOKENS, block_size) * block_size;
    const int64_t grown = blocks_holding(projection->host, known_tokens(job) + ahead) -
                          blocks_holding(projection->host, known_tokens(job));
    return (float)MAX(grown, 0) / (float)ahead;
}

static void add_request(Projection *projection, Curve *restrict curve, const KvsimJob *job,
                        int64_t own_blocks)
{
    const float *restrict stop_chances = lengths_stop_chances(projection->lengths, job);
    const DecodeStages *restrict stages = projection->stages;
    /* The last token never gets KV. */
    const float left =
        (float)(output_cap_tokens(projection->engine, job) - job->generated_tokens - 1);
    const float per_token = growth_per_token(projection, job), own = (float)own_blocks;
    for (int32_t stage = 0; stage < STAGES; stage++) {
        const float capped = stages->start_steps[stage] > left ? 1.0F : 0.0F;
        const float ended = MAX(stop_chances[stage], capped);
        const float grown = MIN(stages->end_steps[stage], left) * per_token;
        curve->grown_blocks[stage] += grown;
        curve->ends[stage] += ended;
        curve->ends_variance[stage] += ended * (1 - ended);
        curve->released_blocks[stage] += ended * (own + grown);
    }
}

static void add_running(Projection *projection, const KvsimJob *job)
{
    const ProjectionNotes *notes = projection->host->notes(projection->host, job);
    const int64_t own_blocks = job->held_blocks + job->reserved_blocks - notes->shared_blocks;
    add_request(projection, &projection->batch, job, own_blocks);
    projection->min_own_blocks = MIN(projection->min_own_blocks, own_blocks);
}

static float reach_steps(Projection *projection)
{
    projection->stages = lengths_fit(projection->lengths, projection->running);
    return projection->stages->end_steps[STAGES - 1];
}

static bool is_fresh(const Projection *projection)
{
    return (double)projection->changes <= STALE_SHARE * (double)projection->running;
}

static void refresh(Projection *projection)
{
    const float reach = reach_steps(projection);
    if (reach == projection->reach_steps) {
        return;
    }
    KvsimHost *host = projection->host;
    projection->batch = (Curve){0};
    projection->min_own_blocks = INT64_MAX;
    projection->changes = 0;
    projection->reach_steps = reach;
    for (const KvsimJob *job = host->running_before(host, NULL); job != NULL;
         job = host->running_before(host, job)) {
        add_running(projection, job);
    }
}

void projection_note_offer(Projection *projection, const KvsimJob *job, const KvsimOffer *offer)
{
    if (offer->hit_tokens > 0 || job->preemptions > 0) {
        ProjectionNotes *notes = projection->host->notes(projection->host, job);
        notes->shared_blocks = blocks_holding(projection->host, known_tokens(job)) -
                               offer->needed_blocks - job->held_blocks;
    }
}

void projection_expire(Projection *projection)
{
    projection->reach_steps = 0;
}

int64_t projection_max_growth_blocks(Projection *projection)
{
    const float each = reach_steps(projection) * projection->blocks_per_token;
    return (int64_t)(each * (float)(projection->running + 1)) + 1;
}

/* In a large batch, the first end that can be counted on comes well inside the first stage. */
static float growth_before_first_end(const Curve *curve, float deviations)
{
    const float doubt = deviations * deviations * curve->ends_variance[0];
    const float ends_squared = curve->ends[0] * curve->ends[0];
    return curve->grown_blocks[0] * (doubt < ends_squared ? doubt / ends_squared : 1);
}

int64_t projection_growth_blocks(Projection *projection, const KvsimJob *job, int64_t needed_blocks,
                                 double caution)
{
    refresh(projection);
    Curve curve = projection->batch;
    if (job != NULL) {
        add_request(projection, &curve, job, needed_blocks);
    }
    const float deviations = (float)MAX(caution, 0);
    float peak = growth_before_first_end(&curve, deviations);
    for (int32_t stage = 0; stage < STAGES; stage++) {
        const float sure_ends = curve.ends[stage] - deviations * sqrtf(curve.ends_variance[stage]);
        const float released =
            sure_ends > 0 ? curve.released_blocks[stage] * sure_ends / curve.ends[stage] : 0;
        peak = MAX(peak, curve.grown_blocks[stage] - released);
    }
    return (int64_t)ceilf(peak * (float)MIN(1 + caution, 1));
}

double projection_chance_to_outlast(Projection *projection, const KvsimJob *job, int64_t blocks)
{
    refresh(projection);
    const Curve *batch = &projection->batch;
    int32_t stage = 0;
    while (stage + 1 < STAGES &&
           batch->released_blocks[stage + 1] - batch->grown_blocks[stage + 1] < (float)blocks) {
        stage++;
    }
    Curve alone = {0};
    add_request(projection, &alone, job, 0);
    return 1 - alone.ends[stage];
}

int64_t projection_min_release_blocks(Projection *projection)
{
    refresh(projection);
    return projection->min_own_blocks;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Projection *projection = state;
    if (event == KVSIM_EVENT_ARRIVED || event == KVSIM_EVENT_SHORTAGE) {
        return;
    }
    ProjectionNotes *notes = projection->host->notes(projection->host, job);
    projection->running += job->running - notes->running;
    projection->changes += job->running != notes->running;
    notes->running = job->running;
    if (!is_fresh(projection)) {
        projection_expire(projection);
    } else if (job->running && projection->reach_steps > 0) {
        add_running(projection, job);
    }
}

static void *create(KvsimHost *host)
{
    Projection *projection = host->allocate(host, 1, sizeof(Projection));
    projection->host = host;
    projection->engine = &host->state(host).config->engine;
    projection->lengths = host->state_of(host, &common_lengths);
    const int32_t groups = host->state(host).config->kv_group_count;
    projection->is_hybrid = groups > 1;
    projection->blocks_per_token = (float)MAX(groups, 1) / (float)projection->engine->block_size;
    return projection;
}

const KvsimPart common_projection = {
    .name = "projection",
    .summary = "projects the running batch's peak of blocks",
    .decision = KVSIM_COMMON,
    .uses = (const KvsimPart *const[]){&common_lengths, NULL},
    .job_bytes = sizeof(ProjectionNotes),
    .create = create,
    .notify = notify,
};
