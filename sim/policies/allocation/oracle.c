/* Starts a request only if the batch's true peak of blocks fits. It reads output lengths, so it
 * shows what a perfect predictor would give `forecast`, and no server could run it. */
#include <stdlib.h>

#include "sim/policies/output_cap.h"

typedef struct {
    int64_t steps;  /* until it has freed its blocks, at most */
    int64_t tokens; /* that it has KV for once it decodes */
    int64_t final_blocks;
    int64_t held_blocks;  /* now */
    int64_t freed_blocks; /* of those, the ones that nobody else can be holding */
} Course;

typedef struct {
    KvsimHost *host;
    const KvsimEngine *engine;
    int64_t longest_blocks; /* of any request so far, which spares walking a batch with room */
    Course *courses;
    int64_t capacity;
} Oracle;

static Course course_of(const Oracle *oracle, const KvsimJob *job, int32_t computed_tokens,
                        int64_t running)
{
    const KvsimEngine *engine = oracle->engine;
    const int32_t output = oracle->host->true_output_tokens(oracle->host, job);
    int64_t chunk = MAX(engine->max_num_batched_tokens - running, 1);
    if (engine->long_prefill_token_threshold > 0) {
        chunk = MIN(chunk, engine->long_prefill_token_threshold);
    }
    const int64_t silent_steps = MAX(known_tokens(job) - computed_tokens - 1, 0) / chunk;
    return (Course){
        .steps = silent_steps + output - job->generated_tokens + engine->async_scheduling,
        .tokens = MAX(known_tokens(job), computed_tokens),
        .final_blocks = final_blocks(oracle->host, engine, job, output),
        .held_blocks = job->held_blocks,
        .freed_blocks = job->held_blocks - job->cached_tokens / engine->block_size,
    };
}

static int by_steps(const void *first, const void *second)
{
    const int64_t difference = ((const Course *)first)->steps - ((const Course *)second)->steps;
    return (difference > 0) - (difference < 0);
}

/* Blocks rise until a request ends, so the peak is just before one of the ends. */
static bool peak_fits(const Oracle *oracle, int64_t count, int64_t room)
{
    const KvsimEngine *engine = oracle->engine;
    const Course *courses = oracle->courses;
    int64_t max_growth = 0;
    for (int64_t i = 0; i < count; i++) {
        max_growth += courses[i].final_blocks - courses[i].held_blocks;
    }
    for (int64_t ended = 0; ended < count && max_growth > room; ended++) {
        const int64_t tokens = courses[ended].steps * (1 + engine->num_speculative_tokens) - 1;
        int64_t growth = 0;
        for (const Course *course = courses + ended; course < courses + count; course++) {
            growth +=
                MIN(blocks_holding(oracle->host, course->tokens + tokens), course->final_blocks) -
                course->held_blocks;
        }
        if (growth > room) {
            return false;
        }
        max_growth -= courses[ended].final_blocks - courses[ended].held_blocks;
        room += courses[ended].freed_blocks;
    }
    return true;
}

static KvsimVerdict admit(void *state, const KvsimJob *job, const KvsimOffer *offer)
{
    Oracle *oracle = state;
    KvsimHost *host = oracle->host;
    const int64_t running = host->state(host).running;
    const int64_t room = offer->available_blocks - offer->needed_blocks;
    Course own = course_of(oracle, job, offer->hit_tokens, running);
    own.held_blocks = blocks_holding(oracle->host, known_tokens(job));
    own.freed_blocks = own.held_blocks - offer->hit_tokens / oracle->engine->block_size;
    oracle->longest_blocks = MAX(oracle->longest_blocks, own.final_blocks);
    if (!offer->fits || room >= (running + 1) * oracle->longest_blocks) {
        return (KvsimVerdict){.action = KVSIM_START};
    }
    if (running >= oracle->capacity) {
        host->release(host, oracle->courses);
        oracle->capacity = 2 * running + 1;
        oracle->courses = host->allocate(host, oracle->capacity, sizeof(Course));
    }
    int64_t count = 0;
    oracle->courses[count++] = own;
    for (const KvsimJob *other = host->running_before(host, NULL); other != NULL;
         other = host->running_before(host, other)) {
        oracle->courses[count++] = course_of(oracle, other, other->computed_tokens, running);
    }
    qsort(oracle->courses, count, sizeof(Course), by_steps);
    return (KvsimVerdict){.action = peak_fits(oracle, count, room) ? KVSIM_START : KVSIM_HOLD};
}

static void *create(KvsimHost *host)
{
    Oracle *oracle = host->allocate(host, 1, sizeof(Oracle));
    oracle->host = host;
    oracle->engine = &host->state(host).config->engine;
    return oracle;
}

const KvsimPart allocation_oracle = {
    .name = "oracle",
    .summary = "start a request only if the batch's true peak fits; reads output lengths",
    .decision = KVSIM_ALLOCATION,
    .sees_future = true,
    .create = create,
    .allocation = &(const KvsimAllocation){.admit = admit},
};
