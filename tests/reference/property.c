#include "tests/reference/property.h"

#include <stdlib.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "tests/reference/random_trial.h"

typedef struct {
    Arena *arena;
    Property property;
    Trial smallest;
    bool shrank;
} Shrinker;

static bool breaks(Arena *arena, Property property, const Trial *trial)
{
    Arena *scratch = arena_child(arena);
    const bool broken = property.check(scratch, trial, property.context) != NULL;
    arena_destroy(scratch);
    return broken;
}

/* Sets a field of the smallest trial, and sets it back unless the property still breaks. */
static void try_value(Shrinker *shrinker, void *field, const void *value, size_t bytes)
{
    char before[sizeof(int64_t)];
    if (memcmp(field, value, bytes) == 0) {
        return;
    }
    memcpy(before, field, bytes);
    memcpy(field, value, bytes);
    if (breaks(shrinker->arena, shrinker->property, &shrinker->smallest)) {
        shrinker->shrank = true;
    } else {
        memcpy(field, before, bytes);
    }
}

#define TRY_ZERO(field) try_value(shrinker, &(field), &(int64_t){0}, sizeof(field))

static void try_less(Shrinker *shrinker, int32_t *field, int32_t min)
{
    try_value(shrinker, field, &(int32_t){MIN(MAX(*field / 2, min), *field)}, sizeof *field);
    try_value(shrinker, field, &(int32_t){MIN(MAX(*field - 1, min), *field)}, sizeof *field);
}

static void try_without_request(Shrinker *shrinker, int32_t row)
{
    const Trial *trial = &shrinker->smallest;
    if (trial->count == 1 || (row == 0 && trial->requests[1].follows)) {
        return;
    }
    Trial shorter = trial_copy(shrinker->arena, trial);
    shorter.count--;
    for (int32_t i = row; i < shorter.count; i++) {
        shorter.requests[i] = trial->requests[i + 1];
        shorter.requests[i].id = i;
    }
    if (breaks(shrinker->arena, shrinker->property, &shorter)) {
        shrinker->smallest = shorter;
        shrinker->shrank = true;
    }
}

static void shrink_request(Shrinker *shrinker, KvsimRequest *request)
{
    TRY_ZERO(request->max_tokens), TRY_ZERO(request->priority), TRY_ZERO(request->adapter);
    TRY_ZERO(request->session), TRY_ZERO(request->think_ns), TRY_ZERO(request->segment_count);
    try_less(shrinker, &request->segment_count, 0);
    try_less(shrinker, &request->output_tokens, 1);
    try_less(shrinker, &request->prompt_tokens, 1);
}

static void shrink_settings(Shrinker *shrinker, KvsimConfig *config)
{
    KvsimEngine *engine = &config->engine;
    TRY_ZERO(engine->max_model_len), TRY_ZERO(engine->long_prefill_token_threshold);
    TRY_ZERO(engine->async_scheduling), TRY_ZERO(engine->priority_scheduling);
    if (config->scheduler == KVSIM_SCHEDULER_VLLM) { /* the other engines have no such choice */
        TRY_ZERO(engine->scheduler_reserve_full_isl), TRY_ZERO(engine->reuse_empty_blocks_first);
    }
    TRY_ZERO(engine->prefill_first), TRY_ZERO(engine->watermark), TRY_ZERO(engine->state_blocks);
    TRY_ZERO(engine->lora_load_ns), TRY_ZERO(engine->max_loras);
    TRY_ZERO(engine->swap_on_preemption), TRY_ZERO(engine->lookahead_tokens);
    TRY_ZERO(config->step.token_s), TRY_ZERO(config->step.kv_read_s);
    TRY_ZERO(config->step.attention_pair_s), TRY_ZERO(config->step.sequence_s);
    TRY_ZERO(config->step.window_kv_read_s), TRY_ZERO(config->step.tile_overlap);
    try_less(shrinker, &config->tier_count, 1);
}

static void shrink_fleet(Shrinker *shrinker, KvsimFleet *fleet)
{
    TRY_ZERO(fleet->router_lag_ns), TRY_ZERO(fleet->door.bucket_per_s);
    TRY_ZERO(fleet->door.max_concurrency), TRY_ZERO(fleet->door.max_queued_requests);
    TRY_ZERO(fleet->clients.retries), TRY_ZERO(fleet->clients.timeout_ns);
    for (int metric = 0; metric < KVSIM_SCALE_METRIC_COUNT; metric++) {
        TRY_ZERO(fleet->autoscaler.targets[metric]);
    }
    try_less(shrinker, &fleet->event_count, 0);
    if (strcmp(fleet->router, "recorded") != 0) {
        try_less(shrinker, &fleet->replicas, 1);
    }
}

static Trial shrink(Arena *arena, Property property, const Trial *trial)
{
    Shrinker shrinker = {arena, property, *trial, true};
    while (shrinker.shrank) {
        shrinker.shrank = false;
        for (int32_t row = shrinker.smallest.count - 1; row >= 0; row--) {
            try_without_request(&shrinker, row);
        }
        shrink_settings(&shrinker, &shrinker.smallest.config);
        shrink_fleet(&shrinker, &shrinker.smallest.config.fleet);
        for (int32_t row = 0; row < shrinker.smallest.count; row++) {
            shrink_request(&shrinker, &shrinker.smallest.requests[row]);
        }
    }
    return shrinker.smallest;
}

static int64_t from_environment(const char *name, int64_t default_value)
{
    const char *text = getenv(name);
    return text != NULL ? strtoll(text, NULL, 10) : default_value;
}

void property_holds_for_seed(Arena *arena, Property property, int64_t seed)
{
    Arena *scratch = arena_child(arena);
    Trial trial = random_trial(scratch, (uint64_t)seed);
    if (property.prepare != NULL) {
        property.prepare(scratch, &trial, property.context);
    }
    if (breaks(scratch, property, &trial)) {
        const Trial smallest = shrink(scratch, property, &trial);
        trial_fail(scratch, &smallest, property.check(scratch, &smallest, property.context));
    }
    arena_destroy(scratch);
}

void property_holds(Arena *arena, Property property, int64_t trials)
{
    const int64_t first_seed = from_environment("KVSIM_FIRST_SEED", 1);
    const int64_t end_seed = first_seed + from_environment("KVSIM_TRIALS", trials);
    for (int64_t seed = first_seed; seed < end_seed; seed++) {
        property_holds_for_seed(arena, property, seed);
    }
}
