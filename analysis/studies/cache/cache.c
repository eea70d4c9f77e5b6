#include "analysis/studies/cache/cache.h"

#include <math.h>
#include <string.h>

#include "analysis/common/caveats.h"
#include "analysis/common/recording.h"
#include "analysis/common/units.h"
#include "analysis/studies/cache/measure.h"
#include "scenarios/parse/unused.h"
#include "scenarios/plan.h"
#include "sim/base/text.h"

typedef struct {
    Scenario *scenario;
    Notes notes;
    Plugins plugins;
    PolicyNames policies;
    const PolicySpec *specs;
    Traffic *traffic;
    bool has_identity;
    KvsimConfig config;
    double block_bytes; /* NaN without a model */
    PromptCache cache;
    CacheQuestion question;
} CacheStudy;

static bool concerns_eviction(const PolicySpec *spec, const char *key)
{
    const PolicySpec only = policy_spec_eviction_only(spec);
    for (int32_t i = 0; i < only.component_count; i++) {
        for (const KvsimParameter *at = only.components[i].component->parameters; at && at->name;
             at++) {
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

/* The KV layout, as an engine with this model would have it. */
static bool read_layout(Arena *arena, CacheStudy *study, KvsimError *error)
{
    study->config = kvsim_default_config();
    study->config.engine.block_size = (int32_t)scenario_integer(study->scenario, "block-size");
    study->config.seed = (uint64_t)scenario_integer(study->scenario, "seed");
    study->block_bytes = NAN;
    if (!scenario_has(study->scenario, "model") && !scenario_has(study->scenario, "kv-groups")) {
        warn_of_unused(study->scenario,
                       "engine gpu max-num-batched-tokens tensor-parallel-size kv-cache-dtype "
                       "mamba-cache-mode mamba-ssm-cache-dtype disable-hybrid-kv-cache-manager",
                       "--model or --kv-groups", &study->notes);
        return true;
    }
    Scenario *scenario = scenario_copy(arena, study->scenario);
    scenario_default(scenario, "step-time", "1"); /* nothing takes time */
    scenario_default(scenario, "enable-prefix-caching", "true");
    Plan plan;
    if (!scenario_set(scenario, "kv-blocks", STAND_IN_BLOCKS, error) ||
        !plan_configure(arena, scenario, &plan, error)) {
        return false;
    }
    const ReplicaGroup group = plan_group(&plan, 0);
    study->config = plan.config;
    study->block_bytes =
        plan.config.engine.block_bytes > 0 ? (double)group_block_bytes(&group) : NAN;
    return kv_layout_check(&study->config, error);
}

static bool read_capacities(Arena *arena, CacheStudy *study, KvsimError *error)
{
    CacheQuestion *question = &study->question;
    size_t count = 0;
    const OptionValue *sizes = scenario_items(study->scenario, "kv-blocks", &count);
    for (size_t i = 0; i < count; i++) {
        VECTOR_PUSH(arena, &question->capacities, (int64_t)sizes[i].number);
    }
    if (count == 0 && !cache_usual_capacities(arena, question, error)) {
        return false;
    }
    Text list = {.arena = arena};
    for (size_t i = 0; i < question->capacities.count; i++) {
        text_add(&list, "%s%lld", i > 0 ? "," : "", (long long)question->capacities.items[i]);
    }
    scenario_default(study->scenario, "kv-blocks", "%s", text_string(&list));
    return true;
}

static bool prepare(Arena *arena, CacheStudy *study, KvsimError *error)
{
    Scenario *scenario = study->scenario;
    if (!traffic_check_named(scenario, error) ||
        !plugins_load(arena, scenario, &study->plugins, error) ||
        !policies_read(arena, scenario, &study->plugins, &study->policies, &study->specs, error) ||
        !check_settings(arena, study, error) || !read_layout(arena, study, error) ||
        !traffic_open(arena, scenario, NULL, &study->notes, &study->traffic, error)) {
        return false;
    }
    study->has_identity = traffic_facts(study->traffic)->has_identity;
    study->question =
        (CacheQuestion){.cache = &study->cache,
                        .policies = study->specs,
                        .policy_count = study->policies.count,
                        .target_hit_rate = scenario_number(scenario, "target-hit-rate"),
                        .threads = scenario_integer(scenario, "jobs")};
    if (study->question.target_hit_rate > 0 && !study->has_identity) {
        return FAIL(error, "these requests have no prefix identity, so no working set can be "
                           "found; drop --target-hit-rate, or add --assume-hit-rate");
    }
    const Recording *recording = NULL;
    if (!recording_create(arena, study->traffic, &recording, error)) {
        return false;
    }
    study->cache = (PromptCache){
        .make_source = recording_source, .recipe = recording, .config = &study->config};
    return prompt_cache_open(arena, &study->cache, error) && read_capacities(arena, study, error);
}

static void add_points(Arena *arena, const CacheStudy *study, const CachePoint *points,
                       size_t count, cJSON *list)
{
    for (size_t i = 0; i < count; i++) {
        cJSON *point = json_add_object(arena, list, NULL);
        json_add_integer(arena, point, "kv_blocks", points[i].blocks);
        json_add_number(arena, point, "prefix_hit_rate",
                        study->has_identity ? points[i].hit_rate : NAN);
    }
}

static void add_curves(Arena *arena, CacheStudy *study, const CacheAnswer *answer, cJSON *result)
{
    const size_t capacities = study->question.capacities.count;
    cJSON *curves = json_add_array(arena, result, "curves");
    for (size_t policy = 0; policy < study->policies.count; policy++) {
        const char *name = study->policies.items[policy];
        const bool sees_future = policy_spec_eviction_only(&study->specs[policy]).sees_future;
        const int64_t blocks = answer->working_set_blocks[policy];
        cJSON *curve = json_add_object(arena, curves, NULL);
        json_add_string(arena, curve, "policy", name);
        json_add_bool(arena, curve, "sees_future", sees_future);
        json_add_number(arena, curve, "working_set_blocks", blocks >= 0 ? (double)blocks : NAN);
        add_points(arena, study, &answer->points[policy * capacities], capacities,
                   json_add_array(arena, curve, "points"));
        if (sees_future) {
            policy_note_sees_future(&study->notes, name);
        }
    }
    add_points(arena, study, answer->lru_curve.items, answer->lru_curve.count,
               json_add_array(arena, result, "lru_curve"));
}

static void add_limits(Arena *arena, CacheStudy *study, const CacheAnswer *answer, cJSON *result)
{
    const PromptCache *cache = &study->cache;
    const int64_t blocks = answer->lru_working_set_blocks;
    json_add_number(arena, result, "ceiling_hit_rate",
                    study->has_identity ? cache->ceiling.hit_rate : NAN);
    json_add_integer(arena, result, "distinct_blocks", cache->ceiling.blocks);
    json_add_number(arena, result, "target_hit_rate",
                    study->has_identity ? answer->target_hit_rate : NAN);
    json_add_number(arena, result, "working_set_blocks",
                    study->has_identity && blocks >= 0 ? (double)blocks : NAN);
    if (study->question.target_hit_rate > 0) {
        result_set_passed(arena, result, blocks >= 0);
    }
    caveats_of_cold_start(&study->notes, &cache->lru);
    if (!study->has_identity) {
        notes_add(&study->notes, "These requests have no prefix identity, so the hit rate cannot "
                                 "be told; --assume-hit-rate gives them some.");
    }
    if (cache->setup.layout != NULL) {
        json_add_integer(arena, result, "kv_group_count", study->config.kv_group_count);
        json_add_integer(arena, result, "unusable_tokens", cache->unusable_tokens);
        notes_add(&study->notes,
                  "The model's %d KV groups share these blocks. A hit needs every group, and is a "
                  "whole multiple of %s.",
                  study->config.kv_group_count,
                  show_counted(arena, cache->setup.layout->hit_unit_tokens, "token"));
    }
    if (cache->unusable_tokens > 0) {
        notes_add(&study->notes,
                  "Even with no eviction, %s are present for full attention and cannot be used, "
                  "since another group lacks them.",
                  show_counted(arena, (double)cache->unusable_tokens, "prompt token"));
    }
}

bool cache_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    CacheStudy cache = {.scenario = scenario_copy(arena, study->scenario),
                        .notes = {.arena = arena}};
    CacheAnswer answer;
    if (!prepare(arena, &cache, error) ||
        !cache_measure(arena, &cache.question, study->progress, &answer, error)) {
        return false;
    }
    *result = result_create(arena, "cache", cache.scenario);
    traffic_describe(arena, cache.traffic, json_add_object(arena, *result, "trace"));
    plugins_describe(arena, &cache.plugins, *result);
    json_add_integer(arena, *result, "requests", cache.cache.lru.requests);
    json_add_integer(arena, *result, "prompt_tokens", cache.cache.lru.prompt_tokens);
    json_add_integer(arena, *result, "block_size", cache.cache.lru.block_size);
    json_add_number(arena, *result, "block_bytes", cache.block_bytes);
    add_limits(arena, &cache, &answer, *result);
    add_curves(arena, &cache, &answer, *result);
    notes_to_json(arena, &cache.notes, *result);
    return true;
}
