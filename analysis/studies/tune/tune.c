#include "analysis/studies/tune/tune.h"

#include <math.h>

#include "analysis/common/caveats.h"
#include "analysis/common/provenance.h"
#include "analysis/common/units.h"
#include "analysis/studies/tune/decision.h"
#include "sim/base/text.h"

static bool check_question(Arena *arena, Scenario *scenario, KvsimError *error)
{
    Slos slos;
    if (!slos_read(arena, scenario, &slos, error) || !slos_check_given(&slos, error)) {
        return false;
    }
    if (scenario_has(scenario, "autoscale") || scenario_is(scenario, "router", "recorded")) {
        return FAIL(error, "tune chooses the number of replicas, so it cannot go with %s",
                    scenario_has(scenario, "autoscale") ? "--autoscale; give --autoscale none"
                                                        : "--router recorded; name another router");
    }
    /* Of several policies the first is tuned. Without any it is lru, as the engines ship. */
    return scenario_set(
        scenario, "policy",
        scenario_has(scenario, "policy") ? scenario_text(scenario, "policy") : "lru", error);
}

static bool replay_given(const Study *study, const Space *space, GivenFleet *given,
                         KvsimError *error)
{
    Arena *arena = study->arena;
    *given = (GivenFleet){0};
    if (!plan_build(arena, space->scenario, space->traffic, &given->plan, error)) {
        given->failure = text_format(arena, "%s", error->message);
        return error->status == KVSIM_BAD_INPUT;
    }
    const Plan *plan = &given->plan;
    const FleetRates gpus = fleet_gpus(plan);
    const FleetRates cost = space->is_priced ? fleet_prices(arena, plan) : gpus;
    given->size = fleet_size_of(plan);
    given->gpus = fleet_total(&gpus, given->size);
    given->cost = fleet_total(&cost, given->size);
    if (isnan(given->cost)) {
        return FAIL(error, "--gpu-prices has no price for the scenario's own GPU, %s; add it",
                    scenario_has(plan->scenario, "gpu") ? scenario_text(plan->scenario, "gpu")
                                                        : "which it does not name");
    }
    const Replay replay = {.plan = plan, .policy = plan->config.policy};
    return probe_run(arena, &replay, 0, &given->probe, error);
}

/* A GPU that has a price and no datasheet would only be left out in silence. */
static bool check_priced_gpus(const Space *space, KvsimError *error)
{
    for (size_t i = 0; i < space->prices.count && !space->is_narrowed; i++) {
        const char *gpu = space->prices.items[i].gpu;
        Arena *scratch = arena_child(space->arena);
        Scenario *scenario = scenario_create(scratch, "replay");
        Notes notes = {.arena = scratch};
        Hardware hardware;
        const bool is_known = prices_same_gpu(gpu, scenario_text(space->scenario, "gpu")) ||
                              (scenario_set(scenario, "gpu", gpu, error) &&
                               hardware_load(scratch, scenario, &hardware, &notes, error));
        arena_destroy(scratch);
        if (!is_known) {
            error_prefix(error, "--gpu-prices");
            return false;
        }
    }
    return true;
}

static void add_notes(const Tuner *tuner, const Evaluation *best, const Plan *plan, Notes *notes)
{
    const Space *space = tuner->space;
    if (best->probe.result != NULL) {
        caveats_of_losses(notes, plan->config.policy, best->probe.result);
        caveats_of_fleet(notes, plan->config.policy, best->probe.result);
        caveats_of_answer(notes, plan, best->probe.result);
    }
    if (!space->is_priced) {
        notes_add(notes, "Without prices, deployments are ranked by their GPUs, and CPU memory is "
                         "free. --gpu-prices h100-sxm=2.5,h200=3.5 ranks them by cost.");
    }
    if (hardware_pool_is_set(space->scenario) && !hardware_pool_is_set(plan->scenario)) {
        notes_add(notes,
                  "The scenario's KV pool holds for its own layout and limits, so this one's is an "
                  "estimate from the GPU's memory.");
    }
    if (tuner->excerpt_requests > 0) {
        notes_add(notes,
                  "The search replayed the busiest %s requests, and its finalists the whole trace.",
                  show_count(notes->arena, (double)tuner->excerpt_requests));
    }
    if (traffic_facts(space->traffic)->clients == 0) {
        arrival_span_note(notes, &tuner->span);
    }
    notes_add(notes, "The answer has no spare for a failed replica, or for growth past this load: "
                     "--replica-event and --rate-scale size for those.");
    notes_merge(notes, &plan->notes);
}

static bool result_of(const Tuner *tuner, const GivenFleet *given, const Decision *decision,
                      cJSON **result, KvsimError *error)
{
    Arena *arena = tuner->study->arena;
    const Scenario *scenario = tuner->space->scenario;
    Plan plan;
    if (!evaluation_plan(arena, tuner, decision->best, &plan, error)) {
        return false;
    }
    *result = result_create(arena, "tune", scenario);
    plan_describe(arena, &plan, *result);
    provenance_add_files(arena, scenario, *result);
    json_add_string(arena, *result, "finding",
                    decision_finding(arena, tuner, given, decision, &plan));
    result_set_passed(arena, *result, evaluation_passes(decision->best));
    slos_to_json(arena, &tuner->slos, *result);
    decision_to_json(arena, tuner, given, decision, &plan, *result);
    Notes notes = {.arena = arena};
    add_notes(tuner, decision->best, &plan, &notes);
    notes_to_json(arena, &notes, *result);
    return true;
}

bool tune_study(const Study *study, cJSON **result, KvsimError *error)
{
    Space space;
    GivenFleet given;
    Tuner tuner;
    if (!check_question(study->arena, study->scenario, error) ||
        !space_open(study->arena, study->scenario, &space, error) ||
        !check_priced_gpus(&space, error) || !replay_given(study, &space, &given, error) ||
        !tuner_init(&tuner, study, &space, error)) {
        return false;
    }
    space_add_usual_dimensions(&space,
                               given.probe.result != NULL && given.probe.result->class_count > 1);
    if (given.failure == NULL) {
        tuner_adopt_given(&tuner, given.size, &given.probe);
    }
    const Descent descent = descent_run(&tuner);
    if (descent.best == NULL) {
        return !tuner.failed && FAIL(error, "%s", tuner.blueprints.items[0]->failure);
    }
    const Decision decision = decision_make(&tuner, &descent);
    return !tuner.failed && result_of(&tuner, &given, &decision, result, error);
}
