/* An entry of a capacity result's "answers". Declared in candidate.h. */
#include <math.h>

#include "analysis/studies/capacity/candidate.h"

static double value_of(const Point *point)
{
    return point != NULL ? point->value : NAN;
}

static void add_worst_window(Arena *arena, const Question *question, const WorstWindow *worst,
                             cJSON *parent)
{
    if (worst->slo == NULL) {
        return;
    }
    const double scale = rate_scale_of(question->scenario);
    cJSON *window = json_add_object(arena, parent, "worst_window");
    json_add_number(arena, window, "start_s", round(worst->start_s * scale * 1e3) / 1e3);
    json_add_number(arena, window, "window_s", round(question->window_s * scale * 1e3) / 1e3);
    json_add_integer(arena, window, "requests", worst->requests);
    json_add_string(arena, window, "objective", worst->slo->text);
    json_add_number(arena, window, "value", worst->value);
    json_add_bool(arena, window, "met", worst->windows_missed == 0);
    json_add_integer(arena, window, "windows", worst->windows);
    json_add_integer(arena, window, "windows_missed", worst->windows_missed);
}

static void add_points(Arena *arena, const Question *question, const Answer *answer, cJSON *entry)
{
    cJSON *points = json_add_array(arena, entry, "points");
    for (size_t i = 0; i < answer->points.count; i++) {
        const Point *point = answer->points.items[i];
        const Probe *probe = &point->probe;
        cJSON *object = json_add_object(arena, points, NULL);
        json_add_number(arena, object, "value", point->value);
        probe_to_json(arena, &question->plan->slos, probe, object);
        json_add_string(arena, object, "limited_by",
                        probe->result != NULL ? limit_key(probe->bottleneck.limit) : NULL);
        add_worst_window(arena, question, &point->worst, object);
    }
}

static void add_found(Arena *arena, const Question *question, const Point *found, cJSON *entry)
{
    if (found->prefillers > 0) {
        json_add_integer(arena, entry, "prefill_replicas", found->prefillers);
    }
    json_add_number(arena, entry, "gpus", found->gpus);
    json_add_number(arena, entry, "requests_per_s", question_requests_per_s(question, found));
    json_add_number(arena, entry, "cost_per_hour", found->probe.cost.per_hour);
    json_add_number(arena, entry, "margin", 1 - found->probe.verdict.excess);
    json_add_bool(arena, entry, "too_short", found->too_short);
    add_worst_window(arena, question, &found->worst, entry);
    json_add_copy(arena, entry, "run", found->probe.run);
}

static void add_range(Arena *arena, const Candidate *candidate, const PolicyAnswers *answers,
                      cJSON *entry)
{
    const Point *faster = answers->at[STEPS_FASTER].found;
    const Point *slower = answers->at[STEPS_SLOWER].found;
    cJSON *range = json_add_object(arena, entry, "range");
    json_add_number(arena, range, "step_time_error", candidate->plan.hardware.step_error);
    json_add_number(arena, range, "faster_steps", value_of(faster));
    json_add_number(arena, range, "slower_steps", value_of(slower));
    json_add_number(arena, range, "faster_steps_gpus", faster != NULL ? faster->gpus : NAN);
    json_add_number(arena, range, "slower_steps_gpus", slower != NULL ? slower->gpus : NAN);
    if (candidate->plan.prefillers != NULL) {
        json_add_number(arena, range, "faster_steps_prefill_replicas",
                        faster != NULL ? (double)faster->prefillers : NAN);
        json_add_number(arena, range, "slower_steps_prefill_replicas",
                        slower != NULL ? (double)slower->prefillers : NAN);
    }
}

void answers_to_json(Arena *arena, const Candidate *candidate, const PolicyAnswers *answers,
                     cJSON *array)
{
    const Question *question = &candidate->question;
    const Answer *answer = &answers->at[STEPS_AS_ESTIMATED];
    const Probe *measured = answer->found != NULL ? &answer->found->probe : &answer->floor.probe;
    cJSON *entry = json_add_object(arena, array, NULL);
    json_add_string(arena, entry, "policy", answers->policy);
    json_add_number(arena, entry, "value", value_of(answer->found));
    json_add_number(arena, entry, "next_value", value_of(answer->beyond));
    json_add_copy(arena, entry, "values", candidate->values);
    json_add_integer(arena, entry, "requests", measured->result->requests.offered);
    json_add_string(arena, entry, "finding", answers_finding(arena, candidate, answers));
    if (candidate_has_range(candidate)) {
        add_range(arena, candidate, answers, entry);
    }
    probe_to_json(arena, &candidate->plan.slos, &answer->floor.probe,
                  json_add_object(arena, entry, "floor"));
    add_points(arena, question, answer, entry);
    if (answer->found != NULL) {
        add_found(arena, question, answer->found, entry);
    }
}

void candidate_settled_to_json(Arena *arena, const Candidate *candidate, cJSON *result)
{
    const Question *question = &candidate->question;
    const Point *found = candidate_found(candidate);
    cJSON *settled = json_add_copy(arena, result, "settled", candidate->values);
    if (scenario_has(question->scenario, "gpu-price") && json_at(settled, "gpu_price") == NULL) {
        scenario_echo_one(arena, question->scenario, "gpu-price", settled, "gpu_price");
    }
    if (found != NULL && question->axis->kind == FIND_REPLICAS) {
        fleet_size_to_json(arena, (FleetSize){(int64_t)found->value, found->prefillers}, settled);
    } else if (found != NULL) {
        json_add_number(arena, settled, option_key(arena, option_find(question->axis->option)),
                        found->value);
    }
}
