/* A tune result's own keys. Declared in decision.h. */
#include <math.h>

#include "analysis/studies/tune/decision.h"
#include "scenarios/launch/write.h"

typedef struct {
    Arena *arena;
    const Tuner *tuner;
    const Space *space;
    Slo latency;
} DecisionWriter;

static double if_priced(const DecisionWriter *writer, double cost)
{
    return writer->space->is_priced ? cost : NAN;
}

/* The keys that turn the scenario as given into the evaluation's. */
static void add_values(const DecisionWriter *writer, const Evaluation *evaluation, cJSON *values)
{
    Arena *arena = writer->arena;
    const Space *space = writer->space;
    const Design *design = &evaluation->blueprint->design;
    Scenario *scenario = NULL;
    if (!design_scenario(arena, space, design, &scenario, &(KvsimError){0})) {
        return;
    }
    if (design->is_predictive) {
        scenario_echo_one(arena, scenario, "policy", values, "policy");
        scenario_echo_one(arena, scenario, "router", values, "router");
    }
    for (size_t i = 0; i < space->dimensions.count; i++) {
        alternative_to_json(arena, design_pick(space, design, i), scenario, values);
    }
    if (space->prices.count > 0 && json_at(values, "gpu_price") == NULL) {
        scenario_echo_one(arena, scenario, "gpu-price", values, "gpu_price");
    }
    fleet_size_to_json(arena, evaluation->size, values);
}

static void add_service(const DecisionWriter *writer, const Probe *probe, cJSON *object)
{
    probe_to_json(writer->arena, &writer->tuner->slos, probe, object);
    json_add_number(writer->arena, object, "margin", 1 - probe->verdict.excess);
    json_add_number(writer->arena, object, "latency_s",
                    probe->result != NULL ? slo_figure(&writer->latency, probe->result) : NAN);
}

static cJSON *add_deployment(const DecisionWriter *writer, cJSON *parent, const char *key,
                             const Evaluation *evaluation)
{
    Arena *arena = writer->arena;
    if (evaluation == NULL) {
        json_add_string(arena, parent, key, NULL);
        return NULL;
    }
    cJSON *object = json_add_object(arena, parent, key);
    add_values(writer, evaluation, json_add_object(arena, object, "values"));
    json_add_string(arena, object, "fleet", fleet_size_phrase(arena, evaluation->size));
    json_add_string(arena, object, "description",
                    design_description(arena, writer->space, &evaluation->blueprint->design));
    json_add_number(arena, object, "gpus", evaluation_gpus(evaluation));
    json_add_number(arena, object, "cost_per_hour", if_priced(writer, evaluation_cost(evaluation)));
    add_service(writer, &evaluation->probe, object);
    return object;
}

static void add_deployments(const DecisionWriter *writer, cJSON *result, const char *key,
                            const Evaluations *evaluations)
{
    cJSON *array = json_add_array(writer->arena, result, key);
    for (size_t i = 0; i < evaluations->count; i++) {
        add_deployment(writer, array, NULL, evaluations->items[i]);
    }
}

static void add_given(const DecisionWriter *writer, const GivenFleet *given, cJSON *result)
{
    Arena *arena = writer->arena;
    cJSON *object = json_add_object(arena, result, "current");
    cJSON *values = json_add_object(arena, object, "values");
    const bool runs = given->failure == NULL;
    json_add_string(arena, object, "description", "today's settings");
    json_add_number(arena, object, "gpus", runs ? given->gpus : NAN);
    json_add_number(arena, object, "cost_per_hour", runs ? if_priced(writer, given->cost) : NAN);
    json_add_string(arena, object, "error", given->failure);
    if (!runs) {
        json_add_bool(arena, object, "met", false);
        return;
    }
    fleet_size_to_json(arena, given->size, values);
    json_add_string(arena, object, "fleet", fleet_size_phrase(arena, given->size));
    add_service(writer, &given->probe, object);
    if (given->plan.hardware.deployment.llm != NULL) {
        json_add_string(arena, object, "command", launch_lines(arena, &given->plan));
    }
}

static void add_saving(const DecisionWriter *writer, const GivenFleet *given,
                       const Evaluation *best, cJSON *result)
{
    Arena *arena = writer->arena;
    const double saved = given->failure == NULL ? given->cost - evaluation_cost(best) : NAN;
    cJSON *saving = json_add_object(arena, result, "saving");
    json_add_number(arena, saving, "gpus",
                    given->failure == NULL ? given->gpus - evaluation_gpus(best) : NAN);
    json_add_number(arena, saving, "cost_per_hour", if_priced(writer, saved));
    json_add_number(arena, saving, "share", saved / given->cost);
}

static void add_changes(const DecisionWriter *writer, const Decision *decision, const Plan *plan,
                        cJSON *result)
{
    Arena *arena = writer->arena;
    cJSON *changes = json_add_array(arena, result, "changes");
    for (size_t i = 0; i < decision->changes.count; i++) {
        const DesignChange *change = &decision->changes.items[i];
        const Evaluation *without = change->without;
        const Alternative *pick =
            design_pick(writer->space, &decision->best->blueprint->design, change->dimension);
        cJSON *object = json_add_object(arena, changes, NULL);
        alternative_to_json(arena, pick, plan->scenario, json_add_object(arena, object, "values"));
        json_add_string(arena, object, "description", pick->description);
        if (change->is_sized) {
            json_add_number(arena, object, "gpus_without",
                            without != NULL ? evaluation_gpus(without) : NAN);
            json_add_number(arena, object, "cost_per_hour_without",
                            without != NULL ? if_priced(writer, evaluation_cost(without)) : NAN);
        }
    }
}

static void add_range(const DecisionWriter *writer, const Decision *decision, cJSON *result)
{
    const Evaluation *best = decision->best;
    const Evaluation *slower = decision->at_speed[STEPS_SLOWER];
    if (best->blueprint->step_error == 0) {
        return;
    }
    cJSON *range = json_add_object(writer->arena, result, "range");
    json_add_number(writer->arena, range, "step_time_error", best->blueprint->step_error);
    add_deployment(writer, range, "faster_steps", decision->at_speed[STEPS_FASTER]);
    add_deployment(writer, range, "slower_steps", slower);
    json_add_bool(writer->arena, range, "holds_when_slower",
                  slower != NULL && !cost_is_lower(evaluation_cost(best), evaluation_cost(slower)));
}

static void add_search(const DecisionWriter *writer, cJSON *result)
{
    Arena *arena = writer->arena;
    const Tuner *tuner = writer->tuner;
    json_add_integer(arena, result, "requests", tuner->span.requests);
    json_add_number(arena, result, "replays", (double)tuner_replay_count(tuner));
    json_add_number(arena, result, "whole_replays", tuner->whole_replays);
    json_add_integer(arena, result, "pruned", tuner->pruned);
    cJSON *searched = json_add_array(arena, result, "searched");
    for (size_t i = 0; i < writer->space->dimensions.count; i++) {
        const Dimension *dimension = &writer->space->dimensions.items[i];
        cJSON *object = json_add_object(arena, searched, NULL);
        json_add_string(arena, object, "option", dimension->name);
        cJSON *values = json_add_array(arena, object, "values");
        for (size_t k = 0; k < dimension->alternatives.count; k++) {
            json_add_string(arena, values, NULL, dimension->alternatives.items[k].description);
        }
    }
}

void decision_to_json(Arena *arena, const Tuner *tuner, const GivenFleet *given,
                      const Decision *decision, const Plan *best_plan, cJSON *result)
{
    const DecisionWriter writer = {arena, tuner, tuner->space,
                                   decision_latency(tuner, decision->best)};
    const bool passes = evaluation_passes(decision->best);
    json_add_string(arena, result, "ranked_by", tuner->space->is_priced ? "cost_per_hour" : "gpus");
    json_add_string(arena, result, "latency_path", writer.latency.path);
    cJSON *best = add_deployment(&writer, result, "best", passes ? decision->best : NULL);
    add_given(&writer, given, result);
    if (passes) {
        json_add_string(arena, best, "command",
                        best_plan->hardware.deployment.llm != NULL ? launch_lines(arena, best_plan)
                                                                   : NULL);
        json_add_copy(arena, best, "run", decision->best->probe.run);
        json_add_copy(arena, result, "settled", json_at(best, "values"));
        add_saving(&writer, given, decision->best, result);
        add_changes(&writer, decision, best_plan, result);
        add_range(&writer, decision, result);
    } else {
        add_deployment(&writer, result, "nearest", decision->best);
    }
    add_deployment(&writer, result, "current_resized", decision->resized);
    add_deployments(&writer, result, "runners_up", &decision->runners_up);
    add_deployments(&writer, result, "frontier", &decision->frontier);
    add_deployment(&writer, result, "predictive", decision->predictive);
    add_search(&writer, result);
}
