#include "analysis/studies/capacity/capacity.h"

#include <string.h>

#include "analysis/common/prices.h"
#include "analysis/common/provenance.h"
#include "analysis/render/values.h"
#include "analysis/studies/capacity/candidate.h"
#include "scenarios/grid.h"
#include "sim/base/text.h"

typedef struct {
    Question question;
    Answer *answer;
} SearchTask;

typedef VECTOR(SearchTask) SearchTasks;

static bool check_question(Arena *arena, const Scenario *scenario, KvsimError *error)
{
    Slos slos;
    if (!slos_read(arena, scenario, &slos, error)) {
        return false;
    }
    if (slos.count == 0) {
        return FAIL(error, "say what good service is, as in --slo 'ttft_s.p95<=2' --slo "
                           "'tpot_s.p95<=100ms'");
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

static bool choose_axis(Candidate *candidate, const Traffic *traffic, KvsimError *error)
{
    const Scenario *scenario = candidate->scenario;
    const bool is_closed = traffic_facts(traffic)->clients > 0;
    const SearchAxis *axis = search_axis_find(scenario_text(scenario, "find"));
    /* A closed loop's concurrency is its clients. */
    candidate->axis =
        is_closed && axis->kind == FIND_MAX_CONCURRENCY ? search_axis_find("clients") : axis;
    if (axis->kind == FIND_RATE_SCALE && is_closed) {
        return FAIL(error, "a closed loop has no rate to scale; use --find clients");
    }
    if (axis->kind == FIND_CLIENTS && !is_closed) {
        return FAIL(error, "--find clients needs a closed loop; give --clients N to start from");
    }
    if (axis->kind == FIND_REPLICAS && scenario_has(scenario, "autoscale")) {
        return FAIL(error, "--find replicas cannot go with --autoscale, which sets their number");
    }
    return axis->kind != FIND_REPLICAS || !scenario_is(scenario, "router", "recorded") ||
           FAIL(error,
                "--find replicas cannot go with --router recorded, which fixes their number");
}

static bool plan_candidate(Arena *arena, Candidate *candidate, const Traffic *earlier,
                           KvsimError *error)
{
    Scenario *scenario = candidate->scenario;
    const bool names_a_pool = (scenario_has(scenario, "model") && scenario_has(scenario, "gpu")) ||
                              hardware_pool_is_set(scenario);
    candidate->has_own_pool = names_a_pool || candidate->axis->kind != FIND_KV_BLOCKS;
    return (candidate->has_own_pool ||
            scenario_set(scenario, "kv-blocks", STAND_IN_BLOCKS, error)) &&
           plan_build(arena, scenario, earlier, &candidate->plan, error);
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

static Candidate candidate_at(Arena *arena, const Grid *grid, size_t point, const Prices *prices)
{
    Candidate candidate = {.values = json_object(arena)};
    const Traffic *earlier = NULL;
    KvsimError error;
    grid_values_to_json(arena, grid, point, candidate.values);
    if (grid_point(arena, grid, point, &candidate.scenario, &earlier, &error) &&
        prices_apply(prices, candidate.scenario, &error) &&
        choose_axis(&candidate, earlier, &error) &&
        plan_candidate(arena, &candidate, earlier, &error)) {
        list_policies_lru_first(arena, &candidate);
    } else {
        candidate.failure = text_format(arena, "%s", error.message);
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
    if (!prices_read(arena, grid, &prices, error)) {
        return false;
    }
    bool any_runs = false;
    const char *first_failure = NULL;
    for (size_t point = 0; point < grid->point_count; point++) {
        const Candidate candidate = candidate_at(arena, grid, point, &prices);
        any_runs |= candidate.failure == NULL;
        first_failure = point == 0 ? candidate.failure : first_failure;
        VECTOR_PUSH(arena, candidates, candidate);
    }
    return any_runs || FAIL(error, "%s", first_failure);
}

static void add_searches(Arena *arena, Candidate *candidate, SearchTasks *searches)
{
    const double error = candidate->plan.hardware.step_error;
    const double factors[STEP_SPEED_COUNT] = {1, 1 - error, 1 + error};
    const size_t speeds = candidate_has_range(candidate) ? STEP_SPEED_COUNT : 1;
    for (size_t i = 0; i < candidate->answers.count; i++) {
        PolicyAnswers *answers = &candidate->answers.items[i];
        for (size_t speed = 0; speed < speeds; speed++) {
            const Question question = {candidate->axis, candidate->scenario, &candidate->plan,
                                       answers->policy, factors[speed]};
            VECTOR_PUSH(arena, searches, (SearchTask){question, &answers->at[speed]});
        }
    }
}

static bool run_search(void *context, const Task *task, KvsimError *error)
{
    const SearchTask *search = &((const SearchTasks *)context)->items[task->index];
    return answer_find(task, &search->question, search->answer, error);
}

static void add_objectives(Arena *arena, const Slos *slos, cJSON *result)
{
    cJSON *objectives = json_add_array(arena, result, "objectives");
    for (size_t i = 0; i < slos->count; i++) {
        cJSON *objective = json_add_object(arena, objectives, NULL);
        json_add_string(arena, objective, "objective", slos->items[i].text);
        json_add_string(arena, objective, "path", slos->items[i].path);
        json_add_number(arena, objective, "limit", slos->items[i].limit);
        json_add_bool(arena, objective, "at_least", slos->items[i].at_least);
    }
}

/* Returns whether any policy that a server could run has an answer. */
static bool add_answers(Arena *arena, const Candidates *candidates, cJSON *result)
{
    cJSON *array = json_add_array(arena, result, "answers");
    bool found = false;
    for (size_t i = 0; i < candidates->count; i++) {
        const Candidate *candidate = &candidates->items[i];
        for (size_t k = 0; k < candidate->answers.count; k++) {
            const PolicyAnswers *answers = &candidate->answers.items[k];
            const Probe *probe = answer_probe(&answers->at[STEPS_AS_ESTIMATED]);
            found |= probe != NULL && (k == 0 || !cJSON_IsTrue(json_at(probe->run, "sees_future")));
            answers_to_json(arena, candidate, answers, array);
        }
    }
    return found;
}

static const char *finding_of(Arena *arena, const Candidate *best, bool is_ranked)
{
    const char *finding = candidate_finding(arena, best);
    if (!is_ranked) {
        return finding;
    }
    const bool found = answer_probe(&best->answers.items->at[STEPS_AS_ESTIMATED]) != NULL;
    return text_format(arena, "%s %s. %s",
                       found ? "The cheapest deployment is" : "No deployment will do. Take",
                       show_values(arena, best->values), finding);
}

static cJSON *result_of(Arena *arena, const Grid *grid, const Candidates *candidates)
{
    const bool is_ranked = grid->axes.count > 0;
    const Candidate *best = candidates->items;
    const bool echoes_plan = !is_ranked && best->has_own_pool;
    cJSON *result =
        result_create(arena, "capacity", echoes_plan ? best->plan.scenario : grid->scenario);
    Notes notes = {.arena = arena};
    if (is_ranked) {
        best = ranking_to_json(arena, candidates, result, &notes);
    }
    plan_describe(arena, &best->plan, result);
    provenance_add_files(arena, grid->scenario, result);
    json_add_string(arena, result, "find", best->axis->option);
    json_add_string(arena, result, "finding", finding_of(arena, best, is_ranked));
    add_objectives(arena, &best->plan.slos, result);
    result_set_passed(arena, result, add_answers(arena, candidates, result));
    candidate_add_notes(arena, best, &notes);
    notes_merge(&notes, &best->plan.notes);
    notes_to_json(arena, &notes, result);
    return result;
}

bool capacity_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Grid grid;
    Candidates candidates = {0};
    if (!check_question(arena, study->scenario, error) ||
        !grid_open(arena, study->scenario, &grid, error) ||
        !list_candidates(arena, &grid, &candidates, error)) {
        return false;
    }
    SearchTasks searches = {0};
    for (size_t i = 0; i < candidates.count; i++) {
        add_searches(arena, &candidates.items[i], &searches);
    }
    const Tasks tasks = {.count = searches.count,
                         .threads = scenario_integer(study->scenario, "jobs"),
                         .context = &searches,
                         .work = run_search,
                         .progress = study->progress};
    if (!tasks_run(arena, &tasks, error)) {
        return false;
    }
    *result = result_of(arena, &grid, &candidates);
    return true;
}
