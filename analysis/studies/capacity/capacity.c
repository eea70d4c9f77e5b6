#include "analysis/studies/capacity/capacity.h"

#include <string.h>

#include "analysis/common/prices.h"
#include "analysis/common/provenance.h"
#include "analysis/studies/capacity/candidate.h"
#include "scenarios/grid.h"
#include "scenarios/parse/settled.h"
#include "sim/base/text.h"

typedef struct {
    Question question;
    Answer *answer;
} PendingSearch;

typedef VECTOR(PendingSearch) PendingSearches;

static bool check_question(Arena *arena, const Scenario *scenario, KvsimError *error)
{
    Slos slos;
    if (!slos_read(arena, scenario, &slos, error) || !slos_check_given(&slos, error)) {
        return false;
    }
    bool windows_matter = false;
    for (size_t i = 0; i < slos.count; i++) {
        windows_matter |= windows_can_judge(&slos.items[i]);
    }
    if (scenario_has(scenario, "slo-window") && !windows_matter) {
        return FAIL(error, "--slo-window needs an SLO on a time of each request, such as ttft_s or "
                           "tpot_s");
    }
    if (!traffic_is_named(scenario) && !scenario_has(scenario, "vary")) {
        return FAIL(error, "there are no requests to size for; give --trace FILE, or generate some "
                           "with --preset chat");
    }
    return true;
}

static bool choose_axis(const Scenario *scenario, const Traffic *traffic, const SearchAxis **chosen,
                        KvsimError *error)
{
    const bool is_closed = traffic_facts(traffic)->clients > 0;
    const char *loop = scenario_has(scenario, "sessions") ? "sessions" : "clients";
    const SearchAxis *axis = search_axis_find(scenario_text(scenario, "find"));
    /* A closed loop's concurrency is its clients. */
    *chosen = is_closed && axis->kind == FIND_MAX_CONCURRENCY ? search_axis_find(loop) : axis;
    if (axis->kind == FIND_RATE_SCALE && is_closed) {
        return FAIL(error, "a closed loop has no rate to scale; use --find %s", loop);
    }
    if (axis->kind == FIND_CLIENTS && !scenario_has(scenario, "clients")) {
        return FAIL(error, "--find clients needs a closed loop; give --clients N to start from");
    }
    if (axis->kind == FIND_REPLICAS && scenario_has(scenario, "autoscale")) {
        return FAIL(error, "--find replicas cannot go with --autoscale, which sets their number");
    }
    return axis->kind != FIND_REPLICAS || !scenario_is(scenario, "router", "recorded") ||
           FAIL(error,
                "--find replicas cannot go with --router recorded, which fixes their number");
}

static bool plan_candidate(Arena *arena, Scenario *scenario, const Traffic *earlier,
                           Candidate *candidate, KvsimError *error)
{
    const SearchAxis *axis = NULL;
    if (!choose_axis(scenario, earlier, &axis, error)) {
        return false;
    }
    const bool names_a_pool = (scenario_has(scenario, "model") && scenario_has(scenario, "gpu")) ||
                              hardware_pool_is_set(scenario);
    candidate->has_own_pool = names_a_pool || axis->kind != FIND_KV_BLOCKS;
    return (candidate->has_own_pool ||
            scenario_set(scenario, "kv-blocks", STAND_IN_BLOCKS, error)) &&
           plan_build(arena, scenario, earlier, &candidate->plan, error) &&
           question_create(arena, axis, scenario, &candidate->plan, &candidate->question, error);
}

static void list_policies_lru_first(Arena *arena, Candidate *candidate)
{
    const PolicyNames *names = &candidate->plan.policies;
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], "lru") == 0) {
            VECTOR_PUSH(arena, &candidate->answers, (PolicyAnswers){.policy = names->items[i]});
        }
    }
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], "lru") != 0) {
            VECTOR_PUSH(arena, &candidate->answers, (PolicyAnswers){.policy = names->items[i]});
        }
    }
}

static Candidate *candidate_at(Arena *arena, const Grid *grid, size_t point, const Prices *prices)
{
    Candidate *candidate = ARENA_NEW(arena, Candidate);
    candidate->values = json_object(arena);
    grid_values_to_json(arena, grid, point, candidate->values);
    Scenario *scenario = NULL;
    const Traffic *earlier = NULL;
    KvsimError error;
    if (grid_point(arena, grid, point, &scenario, &earlier, &error) &&
        prices_apply(prices, scenario, &error) &&
        plan_candidate(arena, scenario, earlier, candidate, &error)) {
        list_policies_lru_first(arena, candidate);
        candidate->question.policy = candidate->answers.items->policy;
    } else {
        candidate->failure = text_format(arena, "%s", error.message);
    }
    return candidate;
}

static bool list_candidates(Arena *arena, const Grid *grid, Candidates *candidates,
                            KvsimError *error)
{
    const char *sought = scenario_text(grid->scenario, "find");
    if (grid_axis(grid, sought) != NULL || grid_axis(grid, "find") != NULL ||
        grid_axis(grid, "slo") != NULL) {
        return FAIL(error, "--vary cannot change the question: --find, --slo or --%s", sought);
    }
    Prices prices;
    if (!prices_read(arena, grid->scenario, grid, &prices, error)) {
        return false;
    }
    bool any_runs = false;
    const char *first_failure = NULL;
    for (size_t point = 0; point < grid->point_count; point++) {
        Candidate *candidate = candidate_at(arena, grid, point, &prices);
        any_runs |= candidate->failure == NULL;
        first_failure = point == 0 ? candidate->failure : first_failure;
        VECTOR_PUSH(arena, candidates, candidate);
    }
    return any_runs || FAIL(error, "%s", first_failure);
}

/* The ends of the error start from the answer between them. */
static void add_range_searches(Arena *arena, const Candidate *candidate, Question question,
                               PolicyAnswers *answers, PendingSearches *searches)
{
    const double error = candidate->plan.hardware.step_error;
    question.near = answers->at[STEPS_AS_ESTIMATED].found;
    question.measures_floor = question.near == NULL;
    question.effort = question_is_long(&question) ? SEARCH_QUICK : SEARCH_CAREFUL;
    question.step_factor = step_factor_at(error, STEPS_FASTER);
    VECTOR_PUSH(arena, searches, (PendingSearch){question, &answers->at[STEPS_FASTER]});
    if (question.near != NULL) {
        question.step_factor = step_factor_at(error, STEPS_SLOWER);
        VECTOR_PUSH(arena, searches, (PendingSearch){question, &answers->at[STEPS_SLOWER]});
    }
}

static bool run_search(void *context, const Task *task, KvsimError *error)
{
    const PendingSearch *search = &((const PendingSearches *)context)->items[task->index];
    return answer_find(task, &search->question, search->answer, error);
}

static bool run_searches(const Study *study, const Candidates *candidates, bool for_range,
                         KvsimError *error)
{
    PendingSearches searches = {0};
    for (size_t i = 0; i < candidates->count; i++) {
        const Candidate *candidate = candidates->items[i];
        for (size_t k = 0; k < candidate->answers.count; k++) {
            PolicyAnswers *answers = &candidate->answers.items[k];
            Question question = candidate->question;
            question.policy = answers->policy;
            if (!for_range) {
                VECTOR_PUSH(study->arena, &searches,
                            (PendingSearch){question, &answers->at[STEPS_AS_ESTIMATED]});
            } else if (candidate_has_range(candidate)) {
                add_range_searches(study->arena, candidate, question, answers, &searches);
            }
        }
    }
    ProgressPart half = {&study->progress, for_range ? 0.5 : 0, for_range ? 1 : 0.5};
    const Tasks tasks = {.count = searches.count,
                         .threads = scenario_integer(study->scenario, "jobs"),
                         .context = &searches,
                         .work = run_search,
                         .progress = progress_of_part(&half)};
    return tasks_run(study->arena, &tasks, error);
}

/* Returns whether any policy that a server could run has an answer. */
static bool add_answers(Arena *arena, const Candidates *candidates, cJSON *result)
{
    cJSON *array = json_add_array(arena, result, "answers");
    bool any_found = false;
    for (size_t i = 0; i < candidates->count; i++) {
        const Candidate *candidate = candidates->items[i];
        for (size_t k = 0; k < candidate->answers.count; k++) {
            const PolicyAnswers *answers = &candidate->answers.items[k];
            const Point *found = answers->at[STEPS_AS_ESTIMATED].found;
            any_found |= found != NULL && (k == 0 || !found->probe.result->sees_future);
            answers_to_json(arena, candidate, answers, array);
        }
    }
    return any_found;
}

static cJSON *result_of(Arena *arena, const Grid *grid, const Candidates *candidates,
                        const Ranking *ranking)
{
    const bool is_ranked = grid->axes.count > 0;
    const Candidate *best = ranking->order.items[0];
    const bool echoes_plan = !is_ranked && best->has_own_pool;
    cJSON *result =
        result_create(arena, "capacity", echoes_plan ? best->plan.scenario : grid->scenario);
    Notes notes = {.arena = arena};
    const char *finding = candidate_finding(arena, best);
    if (is_ranked) {
        ranking_to_json(arena, ranking, result, &notes);
        finding = text_format(arena, "%s %s", ranking_finding(arena, ranking), finding);
    }
    plan_describe(arena, &best->plan, result);
    provenance_add_files(arena, grid->scenario, result);
    json_add_string(arena, result, "find", best->question.axis->option);
    json_add_string(arena, result, "finding", finding);
    slos_to_json(arena, &best->plan.slos, result);
    result_set_passed(arena, result, add_answers(arena, candidates, result));
    remedies_to_json(arena, &best->advice, result);
    candidate_settled_to_json(arena, best, result);
    candidate_add_notes(best, &notes);
    notes_merge(&notes, &best->plan.notes);
    notes_to_json(arena, &notes, result);
    return result;
}

bool capacity_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Scenario *scenario = study->scenario;
    if (!settled_take_for_new_question(arena, scenario, error)) {
        return false;
    }
    if (scenario_is(scenario, "find", "sessions")) {
        scenario_default(scenario, "sessions", "%d", (int)scenario_integer(scenario, "replicas"));
    }
    Grid grid;
    Candidates candidates = {0};
    if (!check_question(arena, scenario, error) || !grid_open(arena, scenario, &grid, error) ||
        !list_candidates(arena, &grid, &candidates, error) ||
        !run_searches(study, &candidates, false, error) ||
        !run_searches(study, &candidates, true, error)) {
        return false;
    }
    const Ranking ranking = ranking_of(arena, &candidates);
    Candidate *best = ranking.order.items[0];
    if (!remedies_find(study, &best->question, &best->answers.items->at[STEPS_AS_ESTIMATED],
                       &best->advice, error)) {
        return false;
    }
    *result = result_of(arena, &grid, &candidates, &ranking);
    return true;
}
