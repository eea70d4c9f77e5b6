#include <math.h>
#include <string.h>

#include "analysis/common/outputs.h"
#include "analysis/studies/calibration/agreement.h"
#include "analysis/studies/calibration/step_fit.h"
#include "analysis/studies/calibration/studies.h"
#include "sim/base/text.h"

static const double POOR_FIT_ERROR = 0.1;
/* Far beyond any slow server, and well short of the 1,000 that a mistaken unit gives. */
static const double IMPLAUSIBLE_RATIO = 200;

static bool same_text(const char *a, const char *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

/* A profile is for one deployment. */
static bool check_one_deployment(const Evidence *evidence, KvsimError *error)
{
    static const char *const names[] = {"model",
                                        "gpu",
                                        "engine",
                                        "tensor-parallel-size",
                                        "data-parallel-size",
                                        "pipeline-parallel-size",
                                        "decode-context-parallel-size",
                                        "enable-expert-parallel",
                                        "dtype",
                                        "quantization",
                                        "kv-cache-dtype"};
    const Plan *first = &evidence->items[0].plan;
    for (size_t m = 1; m < evidence->count; m++) {
        const Plan *other = &evidence->items[m].plan;
        if (plan_group_count(other) != plan_group_count(first)) {
            return FAIL(error, "only some of the --observed points are disaggregated; calibrate a "
                               "profile for each kind");
        }
        for (size_t i = 0; i < COUNT_OF(names) * plan_group_count(first); i++) {
            const char *name = names[i % COUNT_OF(names)];
            const size_t group = i / COUNT_OF(names);
            if (!same_text(scenario_text(plan_group(first, group).scenario, name),
                           scenario_text(plan_group(other, group).scenario, name))) {
                return FAIL(error,
                            "the --observed points differ in %s; calibrate a profile for each",
                            name);
            }
        }
    }
    return true;
}

/* Times that hold more than the engine's were a client's, so the excess is its front end. */
static Profile profile_of_group(const ReplicaGroup *group, const Evidence *evidence,
                                const StepFit *fit)
{
    Profile profile = {.subject = profile_subject(&group->hardware->deployment,
                                                  group->config->engine.async_scheduling),
                       .datasheet = costs_of_config(group->config),
                       .error = fit->error};
    profile.fitted = costs_corrected(&profile.datasheet, &fit->correction);
    if (evidence_count_figures(evidence, "client_ttft") == 0 &&
        fit->overhead_s > NOTABLE_OVERHEAD_S) {
        profile.fitted.front_end_s = fit->overhead_s;
        profile.fitted.front_end_token_s = 0;
    }
    return profile;
}

static Profile profile_of(Arena *arena, const Evidence *evidence, const StepFit *fit)
{
    const Plan *plan = &evidence->items[0].plan;
    const ReplicaGroup first = plan_group(plan, 0);
    Profile profile = profile_of_group(&first, evidence, fit);
    if (plan->prefillers != NULL) {
        Profile *prefill = ARENA_NEW(arena, Profile);
        *prefill = profile_of_group(plan->prefillers, evidence, fit);
        profile.prefill = prefill;
    }
    return profile;
}

static void add_coefficients(Arena *arena, const StepFit *fit, const Profile *profile,
                             cJSON *result, cJSON *unpinned)
{
    cJSON *rows = json_add_array(arena, result, "coefficients");
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        const FittedCoefficient *fitted = &fit->coefficients[i];
        if (coefficient_of(&profile->datasheet, i) == 0) {
            continue;
        }
        cJSON *row = json_add_object(arena, rows, NULL);
        json_add_string(arena, row, "name", COEFFICIENTS[i].key);
        json_add_string(arena, row, "meaning", COEFFICIENTS[i].meaning);
        json_add_number(arena, row, "datasheet_s", coefficient_of(&profile->datasheet, i));
        json_add_number(arena, row, "fitted_s", coefficient_of(&profile->fitted, i));
        json_add_number(arena, row, "uncertainty", fitted->uncertainty);
        json_add_bool(arena, row, "pinned", fitted->identifiable);
        json_add_string(arena, row, "confused_with",
                        fitted->confused_with >= 0 ? COEFFICIENTS[fitted->confused_with].key
                                                   : NULL);
        if (!fitted->identifiable) {
            json_add_string(arena, unpinned, NULL, COEFFICIENTS[i].key);
        }
    }
}

static void warn_of_replay(const Measurement *measurement, const Simulated *simulated, Notes *notes)
{
    const Scenario *scenario = measurement->plan.scenario;
    const int64_t unserved = agreement_unserved(measurement, simulated);
    if (unserved > 0) {
        notes_warn(notes,
                   "The replay did not complete %lld requests that the server did, and they were "
                   "not fitted. Check --max-model-len and the pool.",
                   (long long)unserved);
    }
    if (simulated->pool_filled && !hardware_pool_is_set(scenario)) {
        notes_warn(notes,
                   "The pool fills, and its size is only an estimate. Give the server's own "
                   "count with --num-gpu-blocks-override, or the fit will absorb the difference.");
    }
    if (simulated->pool_filled && scenario_is(scenario, "engine", "vllm") &&
        !scenario_set_by_user(scenario, "engine")) {
        notes_warn(notes, "The pool fills, and versions of vLLM differ in what a full pool evicts. "
                          "If the server ran 0.19 or earlier, give --engine vllm-0.19.");
    }
}

static bool add_agreement(Arena *arena, const Evidence *evidence, const StepFit *fit, cJSON *result,
                          Notes *notes, KvsimError *error)
{
    json_add_integer(arena, result, "timed_requests", (int64_t)evidence->items[0].timings.count);
    cJSON *figures = json_add_array(arena, result, "figures");
    for (size_t i = 0; i < evidence->count; i++) {
        const Measurement *measurement = &evidence->items[i];
        Simulated simulated;
        if (!measurement_replay(arena, measurement, &fit->correction, &simulated, error)) {
            return false;
        }
        agreement_add(arena, measurement, &simulated, figures);
        warn_of_replay(measurement, &simulated, notes);
    }
    return true;
}

/* The most that the fit multiplied one of the datasheet's coefficients by. */
static double fitted_slowdown(const Profile *profile)
{
    double slowdown = 1;
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        slowdown = MAX(slowdown, share_of(coefficient_of(&profile->fitted, i),
                                          coefficient_of(&profile->datasheet, i)));
    }
    return slowdown;
}

/* Judged after the fit, because queueing can put a true figure far above the datasheet's replay.
 * Of timed requests only the medians are judged, since one stall moves a mean or a tail. */
static bool check_plausible(const Profile *profile, const cJSON *figures, bool timed,
                            KvsimError *error)
{
    const double slowdown = fitted_slowdown(profile);
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, figures) {
        const char *key = json_string_at(row, "figure", "");
        const double observed = json_number_at(row, "observed", NAN);
        const double estimate = json_number_at(row, "simulated", NAN) / slowdown;
        if ((!timed || strstr(key, ".p50") != NULL) && estimate > 0 &&
            observed > IMPLAUSIBLE_RATIO * estimate) {
            return FAIL(error,
                        "the measured %s, %g, is over %g times the estimate for this model and "
                        "GPU. Were milliseconds given as seconds? %s",
                        key, observed, IMPLAUSIBLE_RATIO,
                        timed ? "Name the unit with --columns, as in observed_ttft_ms=NAME"
                              : "Write the unit, as in 23ms");
        }
    }
    return true;
}

static void add_advice(const Scenario *scenario, const StepFit *fit, Notes *notes)
{
    if (fit->miss > POOR_FIT_ERROR) {
        notes_warn(notes, "The fit is poor. Step times may not be what differs: check that the "
                          "engine, its limits, the pool and the replicas are those of the server, "
                          "and that times with no unit are in seconds.");
    }
    if (!scenario_has(scenario, "out")) {
        notes_add(notes, "No profile was written; give --out PROFILE.json.");
    }
}

bool calibrate_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    const Scenario *scenario = study->scenario;
    Notes notes = {.arena = arena};
    Evidence evidence;
    StepFit fit;
    if (!scenario_has(scenario, "model") || !scenario_has(scenario, "gpu")) {
        return FAIL(error, "give --model and --gpu: the fit starts from their datasheet estimate");
    }
    if (!evidence_read(arena, scenario, &notes, &evidence, error) ||
        !check_one_deployment(&evidence, error) ||
        !step_fit(arena, &evidence, scenario_integer(scenario, "jobs"), &study->progress, &fit,
                  error)) {
        return false;
    }
    const Profile profile = profile_of(arena, &evidence, &fit);
    *result = result_create(arena, "calibrate", evidence_scenario(arena, &evidence, scenario));
    cJSON *document = json_add_object(arena, *result, "profile");
    profile_to_json(arena, &profile, document);
    add_coefficients(arena, &fit, &profile, *result, json_add_array(arena, document, "unpinned"));
    json_add_number(arena, *result, "request_overhead_s",
                    evidence_count_figures(&evidence, "client_ttft") > 0
                        ? profile.fitted.front_end_s
                        : fit.overhead_s);
    if (!add_agreement(arena, &evidence, &fit, *result, &notes, error) ||
        !check_plausible(&profile, json_at(*result, "figures"), evidence.items[0].timings.count > 0,
                         error)) {
        return false;
    }
    add_advice(scenario, &fit, &notes);
    notes_to_json(arena, &notes, *result);
    const char *path = scenario_text(scenario, "out");
    return path == NULL ||
           outputs_write(study->outputs, path,
                         text_format(arena, "%s\n", json_print(arena, document, true)), error);
}
