/* An entry of a capacity result's "answers". Declared in candidate.h. */
#include <math.h>

#include "analysis/common/run_facts.h"
#include "analysis/studies/capacity/candidate.h"

double answers_value(const PolicyAnswers *answers, StepSpeed speed)
{
    const Probe *probe = answer_probe(&answers->at[speed]);
    return probe != NULL ? probe->value : NAN;
}

double candidate_gpus(const Candidate *candidate, const Probe *probe)
{
    const Plan *plan = &candidate->plan;
    return plan->hardware.gpus_per_replica * (candidate->axis->kind == FIND_REPLICAS
                                                  ? probe->value
                                                  : (double)plan->config.fleet.replicas);
}

static void add_verdict(Arena *arena, const Slos *slos, const cJSON *run, const Verdict *verdict,
                        cJSON *object)
{
    json_add_bool(arena, object, "met", verdict->misses == 0);
    json_add_string(arena, object, "missed", verdict->reason);
    cJSON *figures = json_add_array(arena, object, "figures");
    for (size_t i = 0; i < slos->count; i++) {
        json_add_number(arena, figures, NULL, json_number_at(run, slos->items[i].path, NAN));
    }
    json_add_number(arena, object, "rejected_share", run != NULL ? run_rejected_share(run) : NAN);
    json_add_bool(arena, object, "overloaded", run_is_overloaded(run));
}

static void add_worst_window(Arena *arena, const Answer *answer, const WorstWindow *worst,
                             cJSON *parent)
{
    if (worst->slo == NULL) {
        return;
    }
    cJSON *window = json_add_object(arena, parent, "worst_window");
    json_add_number(arena, window, "start_s", (double)worst->index * answer->window_s);
    json_add_number(arena, window, "window_s", answer->window_s);
    json_add_integer(arena, window, "requests", worst->requests);
    json_add_string(arena, window, "objective", worst->slo->text);
    json_add_number(arena, window, "value", worst->value);
    json_add_bool(arena, window, "met", worst->windows_missed == 0);
    json_add_integer(arena, window, "windows", worst->windows);
    json_add_integer(arena, window, "windows_missed", worst->windows_missed);
}

static void add_points(Arena *arena, const Slos *slos, const Answer *answer, cJSON *entry)
{
    cJSON *points = json_add_array(arena, entry, "points");
    for (size_t i = 0; i < answer->probes.count; i++) {
        const Probe *probe = answer->probes.items[i];
        cJSON *point = json_add_object(arena, points, NULL);
        json_add_number(arena, point, "value", probe->value);
        add_verdict(arena, slos, probe->run, &probe->verdict, point);
        json_add_string(arena, point, "limited_by", json_string_at(probe->run, "limited_by", NULL));
        add_worst_window(arena, answer, &probe->worst, point);
    }
}

static void add_sizes(Arena *arena, const Candidate *candidate, const Answer *answer, cJSON *entry)
{
    const Probe *probe = answer_probe(answer);
    const double scale = candidate->axis->kind == FIND_RATE_SCALE
                             ? probe->value
                             : scenario_number(candidate->plan.scenario, "rate-scale");
    json_add_number(arena, entry, "gpus", candidate_gpus(candidate, probe));
    json_add_number(arena, entry, "requests_per_s", answer->requests_per_s * scale);
    json_add_number(arena, entry, "cost_per_hour",
                    json_number_at(probe->run, "cost.per_hour", NAN));
    add_worst_window(arena, answer, &probe->worst, entry);
}

void answers_to_json(Arena *arena, const Candidate *candidate, const PolicyAnswers *answers,
                     cJSON *array)
{
    const Answer *answer = &answers->at[STEPS_AS_ESTIMATED];
    const Slos *slos = &candidate->plan.slos;
    cJSON *entry = json_add_object(arena, array, NULL);
    json_add_string(arena, entry, "policy", answers->policy);
    json_add_number(arena, entry, "value", answers_value(answers, STEPS_AS_ESTIMATED));
    json_add_number(arena, entry, "next_value",
                    answer->edge != NULL && answer->beyond != NULL ? answer->beyond->value : NAN);
    json_add_copy(arena, entry, "values", candidate->values);
    json_add_number(arena, entry, "requests",
                    json_number_at(answer->floor.run, "requests.offered", NAN));
    json_add_string(arena, entry, "finding", answers_finding(arena, candidate, answers));
    if (candidate_has_range(candidate)) {
        cJSON *range = json_add_object(arena, entry, "range");
        json_add_number(arena, range, "step_time_error", candidate->plan.hardware.step_error);
        json_add_number(arena, range, "faster_steps", answers_value(answers, STEPS_FASTER));
        json_add_number(arena, range, "slower_steps", answers_value(answers, STEPS_SLOWER));
    }
    add_verdict(arena, slos, answer->floor.run, &answer->floor.verdict,
                json_add_object(arena, entry, "floor"));
    add_points(arena, slos, answer, entry);
    if (answer_probe(answer) != NULL) {
        add_sizes(arena, candidate, answer, entry);
        json_add_copy(arena, entry, "run", answer->edge->run);
    }
}
