#include "analysis/studies/cache/cache.h"

#include <math.h>
#include <string.h>

#include "analysis/common/recording.h"
#include "analysis/studies/cache/working_set.h"
#include "scenarios/fleet/policies.h"
#include "scenarios/traffic/traffic.h"
#include "sim/base/text.h"
#include "sim/cache/lru_curve.h"
#include "sim/cache/replay.h"

#define USUAL_SHARE_OF_CEILING 0.9
#define LADDER_SHARE_OF_WORK 0.7
#define LEVEL_SHARE_OF_CEILING 0.99

enum {
    LADDER_RUNGS = 7,
    CURVE_STEPS = 8 /* each point of the LRU curve is one part in this past the last */
};

typedef struct {
    Scenario *scenario;
    Notes notes;
    Plugins plugins;
    PolicyNames policies;
    const PolicySpec *specs;
    Traffic *traffic;
    bool has_identity;
    LruCurve lru;
    const Recording *recording;
    uint64_t seed;
    size_t size_count;
    double target;              /* the user's hit rate, or 0 */
    CachePoint *points;         /* for each policy, one at each size */
    double *working_set_blocks; /* of each policy; NaN if it has none */
} CacheStudy;

static const KvsimPart *eviction_of(const PolicySpec *spec)
{
    return spec->parts[spec->decider[KVSIM_EVICTION]].part;
}

static bool is_lru(const PolicySpec *spec)
{
    return strcmp(eviction_of(spec)->name, "lru") == 0;
}

static bool concerns_eviction(const PolicySpec *spec, const char *key)
{
    const PolicySpec only = policy_spec_eviction_only(spec);
    for (int32_t i = 0; i < only.part_count; i++) {
        for (const KvsimParameter *at = only.parts[i].part->parameters; at && at->name; at++) {
            if (strcmp(at->name, key) == 0) {
                return true;
            }
        }
    }
    return strcmp(key, decision_name(KVSIM_EVICTION)) == 0;
}

static bool check_settings(Arena *arena, const CacheStudy *study, KvsimError *error)
{
    for (size_t policy = 0; policy < study->policies.count; policy++) {
        if (!policy_spec_parse_eviction(arena, &study->plugins.registry,
                                        study->policies.items[policy], &(PolicySpec){0}, error)) {
            return false;
        }
        size_t count = 0;
        char **settings = text_split(arena, study->policies.items[policy], ':', &count);
        for (size_t i = 1; i < count; i++) {
            settings[i][strcspn(settings[i], "=")] = '\0';
            if (!concerns_eviction(&study->specs[policy], settings[i])) {
                return FAIL(error,
                            "policy %.200s: cache replays eviction alone, so %s has no effect; "
                            "drop it, or use kvsim run",
                            study->policies.items[policy], settings[i]);
            }
        }
    }
    return true;
}

/* 1, 2, 5, 10, 20, ... */
static int64_t rung_blocks(int rung)
{
    static const int64_t steps[] = {1, 2, 5};
    int64_t blocks = steps[rung % 3];
    for (int tens = rung / 3; tens > 0; tens--) {
        blocks *= 10;
    }
    return blocks;
}

static void default_sizes(Arena *arena, CacheStudy *study)
{
    const double level = LEVEL_SHARE_OF_CEILING * lru_curve_ceiling(&study->lru);
    const int64_t enough = MIN(lru_curve_working_set(&study->lru, level), KVSIM_MAX_BLOCKS);
    int top = 0;
    while (rung_blocks(top) < enough) {
        top++;
    }
    const char *list = text_format(arena, "%lld", (long long)rung_blocks(top));
    for (int rung = top - 1; rung >= 0 && rung > top - LADDER_RUNGS; rung--) {
        list = text_format(arena, "%lld,%s", (long long)rung_blocks(rung), list);
    }
    scenario_default(study->scenario, "kv-blocks", "%s", list);
}

/* One policy's replays. */
typedef struct {
    const CacheStudy *study;
    const PolicySpec *spec;
    Arena *scratch;
} PolicyReplays;

static bool replay_point(void *context, CachePoint *point, KvsimError *error)
{
    const PolicyReplays *replays = context;
    const CacheStudy *study = replays->study;
    if (is_lru(replays->spec) || point->blocks >= study->lru.distinct_blocks) {
        point->hit_rate = lru_curve_hit_rate(&study->lru, point->blocks);
        return true;
    }
    const CacheSetup setup = {replays->spec, point->blocks, study->lru.block_size, study->seed};
    Arena *scratch = arena_child(replays->scratch);
    const KvsimSource source = recording_source(scratch, study->recording);
    CacheCounts counts;
    const bool ok = cache_replay(scratch, &setup, &source, &counts, error);
    arena_destroy(scratch);
    point->hit_rate = share_of((double)counts.cached_tokens, (double)counts.prompt_tokens);
    return ok;
}

static bool measure_point(void *context, const Task *task, KvsimError *error)
{
    const CacheStudy *study = context;
    PolicyReplays replays = {study, &study->specs[task->index / study->size_count], task->scratch};
    return !study->has_identity || replay_point(&replays, &study->points[task->index], error);
}

static bool measure_working_set(void *context, const Task *task, KvsimError *error)
{
    const CacheStudy *study = context;
    PolicyReplays replays = {study, &study->specs[task->index], task->scratch};
    const WorkingSetSearch search = {.lru = &study->lru,
                                     .target_hit_rate = study->target,
                                     .known = &study->points[task->index * study->size_count],
                                     .known_count = study->size_count,
                                     .context = &replays,
                                     .replay = replay_point};
    int64_t blocks = study->target > 0 ? lru_curve_working_set(&study->lru, study->target) : -1;
    const bool found =
        blocks < 0 || is_lru(replays.spec) || working_set_find(&search, &blocks, error);
    study->working_set_blocks[task->index] = blocks >= 0 ? (double)blocks : NAN;
    return found;
}

static void add_point(Arena *arena, cJSON *points, double blocks, double hit_rate)
{
    cJSON *point = json_add_object(arena, points, NULL);
    json_add_number(arena, point, "kv_blocks", blocks);
    json_add_number(arena, point, "prefix_hit_rate", hit_rate);
}

static void add_curves(Arena *arena, CacheStudy *study, cJSON *result)
{
    cJSON *curves = json_add_array(arena, result, "curves");
    for (size_t policy = 0; policy < study->policies.count; policy++) {
        const char *name = study->policies.items[policy];
        const bool sees_future = policy_spec_eviction_only(&study->specs[policy]).sees_future;
        const CachePoint *measured = &study->points[policy * study->size_count];
        cJSON *curve = json_add_object(arena, curves, NULL);
        json_add_string(arena, curve, "policy", name);
        json_add_bool(arena, curve, "sees_future", sees_future);
        json_add_number(arena, curve, "working_set_blocks", study->working_set_blocks[policy]);
        cJSON *points = json_add_array(arena, curve, "points");
        for (size_t size = 0; size < study->size_count; size++) {
            add_point(arena, points, (double)measured[size].blocks, measured[size].hit_rate);
        }
        if (sees_future) {
            policy_note_sees_future(&study->notes, name);
        }
    }
}

/* From one block up to the capacity that reaches the ceiling. */
static void add_lru_curve(Arena *arena, const LruCurve *lru, cJSON *result)
{
    cJSON *points = json_add_array(arena, result, "lru_curve");
    const int64_t last = lru_curve_working_set(lru, lru_curve_ceiling(lru));
    for (int64_t blocks = 0; blocks < last;) {
        blocks = MIN(last, blocks + 1 + blocks / CURVE_STEPS);
        add_point(arena, points, (double)blocks, lru_curve_hit_rate(lru, blocks));
    }
}

static void add_limits(Arena *arena, CacheStudy *study, cJSON *result)
{
    const double ceiling = lru_curve_ceiling(&study->lru);
    const double target = study->target > 0 ? study->target : USUAL_SHARE_OF_CEILING * ceiling;
    const int64_t blocks = lru_curve_working_set(&study->lru, target);
    json_add_number(arena, result, "ceiling_hit_rate", study->has_identity ? ceiling : NAN);
    json_add_integer(arena, result, "distinct_blocks", study->lru.distinct_blocks);
    json_add_number(arena, result, "target_hit_rate", study->has_identity ? target : NAN);
    json_add_number(arena, result, "working_set_blocks",
                    study->has_identity && blocks >= 0 ? (double)blocks : NAN);
    if (study->target > 0) {
        result_set_passed(arena, result, blocks >= 0);
    }
    if (!study->has_identity) {
        notes_add(&study->notes, "These requests have no prefix identity, so the hit rate cannot "
                                 "be told; --assume-hit-rate gives them some.");
    }
}

static cJSON *result_of(Arena *arena, CacheStudy *study)
{
    cJSON *result = result_create(arena, "cache", study->scenario);
    traffic_describe(arena, study->traffic, json_add_object(arena, result, "trace"));
    plugins_describe(arena, &study->plugins, result);
    json_add_integer(arena, result, "requests", study->lru.requests);
    json_add_integer(arena, result, "prompt_tokens", study->lru.prompt_tokens);
    json_add_integer(arena, result, "block_size", study->lru.block_size);
    add_limits(arena, study, result);
    add_curves(arena, study, result);
    add_lru_curve(arena, &study->lru, result);
    notes_to_json(arena, &study->notes, result);
    return result;
}

static bool prepare(Arena *arena, CacheStudy *study, KvsimError *error)
{
    Scenario *scenario = study->scenario;
    if (!traffic_check_named(scenario, error) ||
        !plugins_load(arena, scenario, &study->plugins, error) ||
        !policies_read(arena, scenario, &study->plugins, &study->policies, &study->specs, error) ||
        !check_settings(arena, study, error) ||
        !traffic_open(arena, scenario, NULL, &study->notes, &study->traffic, error)) {
        return false;
    }
    study->has_identity = traffic_facts(study->traffic)->has_identity;
    study->target = scenario_number(scenario, "target-hit-rate");
    if (study->target > 0 && !study->has_identity) {
        return FAIL(error, "these requests have no prefix identity, so no working set can be "
                           "found; drop --target-hit-rate, or add --assume-hit-rate");
    }
    study->seed = (uint64_t)scenario_integer(scenario, "seed");
    if (!recording_create(arena, study->traffic, &study->recording, error)) {
        return false;
    }
    const KvsimSource source = recording_source(arena, study->recording);
    if (!lru_curve_measure(arena, &source, (int32_t)scenario_integer(scenario, "block-size"),
                           &study->lru, error)) {
        return false;
    }
    default_sizes(arena, study);
    const OptionValue *sizes = scenario_items(scenario, "kv-blocks", &study->size_count);
    study->working_set_blocks = ARENA_ARRAY(arena, double, study->policies.count);
    study->points = ARENA_ARRAY(arena, CachePoint, study->policies.count * study->size_count);
    for (size_t i = 0; i < study->policies.count * study->size_count; i++) {
        study->points[i] = (CachePoint){(int64_t)sizes[i % study->size_count].number, NAN};
    }
    return true;
}

bool cache_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    CacheStudy cache = {.scenario = scenario_copy(arena, study->scenario),
                        .notes = {.arena = arena}};
    if (!prepare(arena, &cache, error)) {
        return false;
    }
    ProgressPart ladder = {&study->progress, 0, cache.target > 0 ? LADDER_SHARE_OF_WORK : 1};
    ProgressPart searching = {&study->progress, ladder.to, 1};
    const int64_t threads = scenario_integer(cache.scenario, "jobs");
    const Tasks points = {.count = cache.policies.count * cache.size_count,
                          .threads = threads,
                          .context = &cache,
                          .work = measure_point,
                          .progress = progress_of_part(&ladder)};
    const Tasks searches = {.count = cache.policies.count,
                            .threads = threads,
                            .context = &cache,
                            .work = measure_working_set,
                            .progress = progress_of_part(&searching)};
    if (!tasks_run(arena, &points, error) || !tasks_run(arena, &searches, error)) {
        return false;
    }
    *result = result_of(arena, &cache);
    return true;
}
