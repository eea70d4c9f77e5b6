#include "analysis/studies/compare/compare.h"

#include <math.h>
#include <string.h>

#include "analysis/common/interval.h"
#include "analysis/common/outputs.h"
#include "analysis/studies/compare/check.h"
#include "analysis/studies/compare/differences.h"
#include "analysis/studies/compare/report.h"
#include "analysis/studies/compare/sweeps.h"
#include "sim/base/hash.h"
#include "sim/base/map.h"

enum {
    METRIC_KINDS = 5 /* losses, the cache, preemption, throughput and times */
};

/* One policy's entries in "runs" or "curves". */
typedef struct {
    const char *base_name, *candidate_name;
    const cJSON *base, *candidate; /* the candidate's is NULL if it is missing */
    Checks checks;
} Pair;

typedef struct {
    Arena *arena;
    const Scenario *options;
    const StoredResult *base, *candidate;
    bool of_caches, of_sweeps;
    size_t repeats;
    Map base_entries, candidate_entries; /* by policy */
    Rules rules;
    VECTOR(Pair) pairs;
    Notes notes;
} Gate;

static const cJSON *entries_of(const Gate *gate, const StoredResult *result)
{
    return json_at(result->json, gate->of_caches ? "curves" : "runs");
}

static bool check_entries(const Gate *gate, const StoredResult *result, KvsimError *error)
{
    const char *expected = gate->of_caches ? "cache" : "run";
    const char *command = json_string_at(result->json, "command", expected);
    const cJSON *entries = entries_of(gate, result);
    if (strcmp(command, expected) != 0) {
        return FAIL(error,
                    "%s is a result of `%.40s`; compare takes two of `run`, two of `sweep`, or two "
                    "of `cache`",
                    result->path, command);
    }
    if (!cJSON_IsArray(entries)) {
        return FAIL(error, "%s must have a list \"%s\" of policies", result->path,
                    gate->of_caches ? "curves" : "runs");
    }
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        if (json_string_at(entry, "policy", NULL) == NULL) {
            return FAIL(error, "%s has an entry that names no policy", result->path);
        }
    }
    return true;
}

static uint64_t key_of(const cJSON *value)
{
    if (cJSON_IsString(value)) {
        return hash_text(value->valuestring, strlen(value->valuestring));
    }
    const double number = cJSON_GetNumberValue(value);
    return hash_text((const char *)&number, sizeof number);
}

/* Of entries that have the same value under `key`, the first counts. */
static void index_entries(Arena *arena, const cJSON *entries, const char *key, Map *index)
{
    cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        MapValue *slot = map_put(arena, index, key_of(json_at(entry, key)));
        slot->pointer = slot->pointer != NULL ? slot->pointer : entry;
    }
}

static const cJSON *entry_at(const Map *index, uint64_t key)
{
    const MapValue *slot = map_find(index, key);
    return slot != NULL ? slot->pointer : NULL;
}

static const cJSON *entry_named(const Map *index, const char *policy)
{
    return entry_at(index, hash_text(policy, strlen(policy)));
}

static void add_pair(Gate *gate, const cJSON *base, const char *candidate_name)
{
    VECTOR_PUSH(gate->arena, &gate->pairs,
                (Pair){.base_name = json_string_at(base, "policy", ""),
                       .candidate_name = candidate_name,
                       .base = base,
                       .candidate = entry_named(&gate->candidate_entries, candidate_name)});
}

/* NULL if every policy is judged against its namesake. */
static const char *base_policy_of(const Scenario *options)
{
    return scenario_text(options,
                         scenario_has(options, "base-policy") ? "base-policy" : "new-policy");
}

static bool pair_policies(Gate *gate, KvsimError *error)
{
    const cJSON *bases = entries_of(gate, gate->base);
    const cJSON *candidates = entries_of(gate, gate->candidate);
    index_entries(gate->arena, bases, "policy", &gate->base_entries);
    index_entries(gate->arena, candidates, "policy", &gate->candidate_entries);
    const char *candidate_name = scenario_text(gate->options, "new-policy");
    const char *base_name = base_policy_of(gate->options);
    if (base_name != NULL && !gate->of_sweeps) {
        const cJSON *base = entry_named(&gate->base_entries, base_name);
        add_pair(gate, base, candidate_name != NULL ? candidate_name : base_name);
        return base != NULL ||
               FAIL(error, "%s has no policy '%.100s'; name one that it has with --base-policy",
                    gate->base->path, base_name);
    }
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, bases) {
        add_pair(gate, entry, json_string_at(entry, "policy", ""));
    }
    cJSON_ArrayForEach (entry, candidates) {
        const char *name = json_string_at(entry, "policy", "");
        if (entry_named(&gate->base_entries, name) == NULL) {
            notes_add(&gate->notes,
                      "%s is not in the base, so it was not judged; --base-policy and "
                      "--new-policy compare across names.",
                      name);
        }
    }
    return true;
}

static size_t repeats_of(const StoredResult *result)
{
    return (size_t)fmin(fmax(json_number_at(result->json, "repeats.count", 1), 1), MAX_REPEATS);
}

static void settle_repeats(Gate *gate)
{
    const size_t base = repeats_of(gate->base);
    const size_t candidate = repeats_of(gate->candidate);
    gate->repeats = gate->of_caches ? 1 : MIN(base, candidate);
    if (base != candidate) {
        notes_warn(
            &gate->notes, "One result has more repeats than the other, so only the first %s.",
            gate->repeats > 1 ? text_format(gate->arena, "%zu count", gate->repeats) : "counts");
    }
}

static bool add_checks(Gate *gate, Pair *pair, const cJSON *base, const cJSON *candidate,
                       double kv_blocks, KvsimError *error)
{
    for (size_t i = 0; i < gate->rules.count; i++) {
        const Check check = {.rule = &gate->rules.items[i], .kv_blocks = kv_blocks};
        if (!checks_add(gate->arena, &pair->checks, check, base, candidate, gate->repeats, error)) {
            error_prefix(error, "policy %.100s", pair->base_name);
            return false;
        }
    }
    return true;
}

/* A capacity that the new result was never asked for is not missing from it. */
static bool add_curve_checks(Gate *gate, Pair *pair, KvsimError *error)
{
    const cJSON *points = json_at(pair->base, "points");
    const cJSON *others = json_at(pair->candidate, "points");
    const char *asked = "config.kv_blocks";
    Map by_blocks = {0};
    index_entries(gate->arena, others, "kv_blocks", &by_blocks);
    const bool asked_alike = cJSON_Compare(json_at(gate->base->json, asked),
                                           json_at(gate->candidate->json, asked), true);
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        const double kv_blocks = json_number_at(point, "kv_blocks", 0);
        const cJSON *other = entry_at(&by_blocks, key_of(json_at(point, "kv_blocks")));
        if ((other != NULL || asked_alike) &&
            !add_checks(gate, pair, point, other, kv_blocks, error)) {
            return false;
        }
    }
    return true;
}

static bool gather_checks(Gate *gate, KvsimError *error)
{
    for (size_t i = 0; i < gate->pairs.count; i++) {
        Pair *pair = &gate->pairs.items[i];
        if (pair->candidate == NULL) {
            continue;
        }
        if (!(gate->of_caches ? add_curve_checks(gate, pair, error)
                              : add_checks(gate, pair, pair->base, pair->candidate, 0, error))) {
            return false;
        }
        if (pair->checks.count == 0) {
            return FAIL(error, "the results have no gated figure in common for %.100s%s",
                        pair->base_name,
                        cJSON_IsFalse(json_at(gate->base->json, "trace.has_identity"))
                            ? ": the trace has no prefix identity"
                            : "");
        }
    }
    return gate->pairs.count > 0 || FAIL(error, "%s has no policy to compare", gate->base->path);
}

static bool is_judged(const Gate *gate, const Rule *rule)
{
    for (size_t i = 0; i < gate->pairs.count; i++) {
        const Pair *pair = &gate->pairs.items[i];
        for (size_t k = 0; k < pair->checks.count; k++) {
            if (pair->checks.items[k].rule == rule) {
                return true;
            }
        }
    }
    return false;
}

static bool ever_had(const cJSON *run, const char *count, const char *mean_over_repeats)
{
    return json_number_at(run, count, 0) > 0 || json_number_at(run, mean_over_repeats, 0) > 0;
}

static bool ran_short_of_memory(const Gate *gate, const StoredResult *result, const cJSON *entry)
{
    if (!gate->of_caches) {
        return ever_had(entry, "evictions", "intervals.evictions.mean") ||
               ever_had(entry, "preemptions", "intervals.preemptions.mean");
    }
    const double enough = json_number_at(result->json, "distinct_blocks", INFINITY);
    const cJSON *points = json_at(entry, "points");
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        if (json_number_at(point, "kv_blocks", 0) < enough) {
            return true;
        }
    }
    return false;
}

static void warn_of_idle_checks(Gate *gate)
{
    Text idle = {.arena = gate->arena};
    size_t idle_count = 0;
    for (size_t i = 0; i < gate->pairs.count; i++) {
        const Pair *pair = &gate->pairs.items[i];
        if (pair->candidate != NULL && !ran_short_of_memory(gate, gate->base, pair->base) &&
            !ran_short_of_memory(gate, gate->candidate, pair->candidate)) {
            text_add(&idle, "%s%s", idle_count++ > 0 ? ", " : "", pair->candidate_name);
        }
    }
    /* Most sweeps have some points with memory to spare. */
    if (idle_count > 0 && (!gate->of_sweeps || idle_count == gate->pairs.count)) {
        notes_warn(&gate->notes,
                   "Under %s the run never evicted or preempted, so this gate tests nothing of the "
                   "policy. Lower --kv-blocks, or replay more requests.",
                   gate->of_sweeps ? "every setting" : idle.bytes);
    }
    for (size_t i = 0; i < gate->rules.count; i++) {
        const Rule *rule = &gate->rules.items[i];
        if (rule->is_named && !is_judged(gate, rule)) {
            notes_warn(&gate->notes, "%s was not measured, so its --tolerance has no effect.",
                       rule->metric->path);
        }
    }
}

/* A gate should raise a false alarm about one time in twenty. Each policy whose figures are noisy
 * is a chance of one, and so is each of its kinds of metric (Bonferroni). Counting every check
 * would only blind it, as the percentiles of all the times rise and fall together. */
static double confidence_of_each(const Gate *gate)
{
    size_t noisy_policies = 0;
    for (size_t i = 0; i < gate->pairs.count; i++) {
        const Checks *checks = &gate->pairs.items[i].checks;
        bool is_noisy = false;
        for (size_t k = 0; k < checks->count; k++) {
            is_noisy |= check_is_noisy(&checks->items[k]);
        }
        noisy_policies += is_noisy;
    }
    const double each_end = (1 - CONFIDENCE) / (double)(METRIC_KINDS * MAX(noisy_policies, 1));
    return 1 - 2 * each_end;
}

/* Returns the number of checks that fail. A missing policy is one. */
static int64_t add_comparisons(const Gate *gate, cJSON *result)
{
    int64_t failures = 0;
    Arena *arena = gate->arena;
    const double confidence = confidence_of_each(gate);
    json_add_integer(arena, result, "repeats", (int64_t)gate->repeats);
    json_add_number(arena, result, "confidence", gate->repeats > 1 ? confidence : NAN);
    cJSON *comparisons = json_add_array(arena, result, "comparisons");
    for (size_t i = 0; i < gate->pairs.count; i++) {
        const Pair *pair = &gate->pairs.items[i];
        cJSON *comparison = json_add_object(arena, comparisons, NULL);
        json_add_string(arena, comparison, "base_policy", pair->base_name);
        json_add_string(arena, comparison, "new_policy", pair->candidate_name);
        json_add_bool(arena, comparison, "missing", pair->candidate == NULL);
        failures += pair->candidate == NULL;
        cJSON *checks = json_add_array(arena, comparison, "checks");
        for (size_t k = 0; k < pair->checks.count; k++) {
            const Check *check = &pair->checks.items[k];
            const CheckOutcome outcome = check_judge(arena, check, confidence);
            failures += check_fails(&outcome);
            check_to_json(arena, check, &outcome, json_add_object(arena, checks, NULL));
        }
    }
    return failures;
}

static void describe_side(Arena *arena, const StoredResult *side, cJSON *object)
{
    json_add_string(arena, object, "file", side->path);
    json_add_string(arena, object, "version", json_string_at(side->json, "version", NULL));
}

bool compare_results(Arena *arena, const Scenario *options, const StoredResult *base,
                     const StoredResult *candidate, cJSON **result, KvsimError *error)
{
    const bool of_sweeps = result_is_a_sweep(base) && result_is_a_sweep(candidate);
    if (of_sweeps) {
        const char *new_policy = scenario_text(options, "new-policy");
        base = sweep_as_runs(arena, base, base_policy_of(options));
        candidate = sweep_as_runs(arena, candidate,
                                  new_policy != NULL ? new_policy : base_policy_of(options));
    }
    Gate gate = {arena,
                 options,
                 base,
                 candidate,
                 .of_caches = strcmp(json_string_at(base->json, "command", ""), "cache") == 0,
                 .of_sweeps = of_sweeps,
                 .notes = {.arena = arena}};
    *result = result_create(arena, "compare", options);
    describe_side(arena, base, json_add_object(arena, *result, "base"));
    describe_side(arena, candidate, json_add_object(arena, *result, "new"));
    settle_repeats(&gate);
    if (!tolerances_read(arena, options, &gate.rules, error) ||
        !check_entries(&gate, base, error) || !check_entries(&gate, candidate, error) ||
        !differences_check(options, base->json, candidate->json,
                           json_add_array(arena, *result, "differences"), &gate.notes, error) ||
        !pair_policies(&gate, error) || !gather_checks(&gate, error)) {
        return false;
    }
    warn_of_idle_checks(&gate);
    const int64_t failures = add_comparisons(&gate, *result);
    const GateCounts counts = gate_counts(arena, *result);
    json_add_integer(arena, *result, "regressions", failures);
    json_add_string(arena, *result, "summary", gate_sentence(arena, &counts));
    result_set_passed(arena, *result, failures == 0);
    notes_to_json(arena, &gate.notes, *result);
    return true;
}

bool compare_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    const char *markdown = scenario_text(study->scenario, "markdown");
    const char *junit = scenario_text(study->scenario, "junit");
    const StoredResult *sides = NULL;
    return results_load(study, DROP_DETAIL, &sides, error) &&
           compare_results(arena, study->scenario, &sides[0], &sides[1], result, error) &&
           (markdown == NULL ||
            outputs_write(study->outputs, markdown, compare_markdown(arena, *result), error)) &&
           (junit == NULL ||
            outputs_write(study->outputs, junit, compare_junit(arena, *result), error));
}
