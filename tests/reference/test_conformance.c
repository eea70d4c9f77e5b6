/* Cases from vLLM's own scheduler: on the engine with its fast paths on and off, on the reference
 * simulator, and through the command line. */
#include <stdlib.h>
#include <string.h>

#include "scenarios/plan.h"
#include "sim/base/text.h"
#include "tests/reference/reference.h"
#include "tests/reference/worked.h"
#include "tests/support/command.h"

/* The case's options are a scenario as they stand. */
static Trial trial_of_case(Arena *arena, const cJSON *recorded)
{
    Scenario *scenario = scenario_create(arena, "replay");
    Plan plan;
    KvsimError error;
    if (!scenario_load_json(scenario, json_at(recorded, "options"), NULL, &error) ||
        !plan_configure(arena, scenario, &plan, &error)) {
        fail_msg("case %s: %s", json_string_at(recorded, "case", "?"), error.message);
    }
    Trial trial = {.config = plan.config};
    trial.config.check_invariants = true;
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, json_at(recorded, "trace")) {
        KvsimRequest *request = trial_add(arena, &trial, json_number_at(row, "arrival_s", 0),
                                          (int32_t)json_number_at(row, "prompt_tokens", 0),
                                          (int32_t)json_number_at(row, "output_tokens", 0));
        request->priority = (int32_t)json_number_at(row, "priority", 0);
        request->replica = (int32_t)json_number_at(row, "replica", -1);
        const cJSON *ids = json_at(row, "hash_ids");
        const int32_t tokens_each = (int32_t)json_number_at(row, "hash_block_size", 0);
        KvsimSegment *segments = ARENA_ARRAY(arena, KvsimSegment, cJSON_GetArraySize(ids));
        const cJSON *id = NULL;
        cJSON_ArrayForEach (id, ids) {
            const int32_t place = request->segment_count++;
            segments[place] = (KvsimSegment){(uint64_t)id->valueint + 1, (place + 1) * tokens_each};
        }
        request->segments = segments;
    }
    return trial;
}

typedef TrialReplay Simulator(Arena *arena, const cJSON *recorded);

static TrialReplay on_the_reference(Arena *arena, const cJSON *recorded)
{
    const Trial trial = trial_of_case(arena, recorded);
    return reference_replay(arena, &trial, &(Corners){0});
}

static TrialReplay on_the_engine(Arena *arena, const cJSON *recorded)
{
    const Trial trial = trial_of_case(arena, recorded);
    return trial_try(arena, &trial, (TrialWatch){0});
}

static TrialReplay without_fast_paths(Arena *arena, const cJSON *recorded)
{
    Trial trial = trial_of_case(arena, recorded);
    trial.config.plain_walk = true;
    return trial_try(arena, &trial, (TrialWatch){0});
}

static KvsimOutcome outcome_of_cells(char **cells)
{
    enum {
        FIRST_TOKEN_S = 4,
        FINISH_S = 5,
        CACHED_TOKENS = 8,
        PREEMPTIONS = 9,
        STATUS = 11
    };
    assert_string_equal(cells[STATUS], kvsim_end_name(KVSIM_COMPLETED));
    return (KvsimOutcome){
        .end = KVSIM_COMPLETED,
        .first_token_ns = s_to_ns(strtod(cells[FIRST_TOKEN_S], NULL)),
        .finish_ns = s_to_ns(strtod(cells[FINISH_S], NULL)),
        .cached_tokens = (int32_t)strtol(cells[CACHED_TOKENS], NULL, 10),
        .preemptions = (int32_t)strtol(cells[PREEMPTIONS], NULL, 10),
    };
}

static TrialReplay read_requests_file(Arena *arena, const char *path)
{
    size_t line_count = 0;
    char **lines = text_split(arena, read_whole_file(arena, path), '\n', &line_count);
    const TrialReplay replay = {.outcomes = ARENA_ARRAY(arena, KvsimOutcome, line_count),
                                .count = (int32_t)line_count - 2};
    for (int32_t i = 1; i <= replay.count; i++) {
        size_t cell_count = 0;
        char **cells = text_split(arena, lines[i], ',', &cell_count);
        assert_true(cell_count >= 12);
        const long id = strtol(cells[1], NULL, 10);
        assert_in_range(id, 0, replay.count - 1);
        replay.outcomes[id] = outcome_of_cells(cells);
    }
    return replay;
}

static TrialReplay on_the_command_line(Arena *arena, const cJSON *recorded)
{
    Text trace = {.arena = arena};
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, json_at(recorded, "trace")) {
        text_add(&trace, "%s\n", json_print(arena, row, false));
    }
    const char *options = json_print(arena, json_at(recorded, "options"), true);
    const char *requests = temporary_path(arena, "requests.csv");
    command_json(arena, "run %s --trace %s --requests %s",
                 temporary_file(arena, "scenario.json", options),
                 temporary_file(arena, "trace.jsonl", text_string(&trace)), requests);
    return read_requests_file(arena, requests);
}

/* A disaggregated case does not record its hits. */
static bool outcome_is_as_recorded(const KvsimOutcome *outcome, const cJSON *row)
{
    return outcome->end == KVSIM_COMPLETED &&
           outcome->first_token_ns == s_to_ns(json_number_at(row, "first_token_s", -1)) &&
           outcome->finish_ns == s_to_ns(json_number_at(row, "finish_s", -1)) &&
           outcome->preemptions == json_number_at(row, "preemptions", -1) &&
           outcome->cached_tokens == json_number_at(row, "cached_tokens", outcome->cached_tokens);
}

static bool replay_is_as_recorded(Arena *arena, const cJSON *recorded, const TrialReplay *replay)
{
    const char *name = json_string_at(recorded, "case", "?");
    if (replay->failure != NULL) {
        print_error("case %s: %s\n", name, replay->failure);
        return false;
    }
    const cJSON *expected = json_at(recorded, "expected");
    assert_int_equal(replay->count, cJSON_GetArraySize(expected));
    for (int32_t i = 0; i < replay->count; i++) {
        const KvsimOutcome *outcome = &replay->outcomes[i];
        const cJSON *row = cJSON_GetArrayItem(expected, i);
        if (!outcome_is_as_recorded(outcome, row)) {
            print_error("case %s, request %d: %s, first token %g, finish %g, %d preemptions, %d "
                        "cached; expected %s\n",
                        name, i, kvsim_end_name(outcome->end), ns_to_s(outcome->first_token_ns),
                        ns_to_s(outcome->finish_ns), outcome->preemptions, outcome->cached_tokens,
                        json_print(arena, row, false));
            return false;
        }
    }
    return true;
}

/* Prints every case that differs. A case with no "family" is plain. */
static void check_cases_at(Arena *arena, const char *path, const char *family, int count,
                           Simulator *simulate)
{
    size_t line_count = 0;
    char **lines = text_split(arena, read_whole_file(arena, path), '\n', &line_count);
    int agreeing = 0;
    for (size_t i = 0; i < line_count && lines[i][0] != '\0'; i++) {
        Arena *scratch = arena_child(arena);
        cJSON *recorded = NULL;
        KvsimError error;
        assert_ok(json_parse(scratch, path, lines[i], strlen(lines[i]), &recorded, &error), &error);
        if (strcmp(json_string_at(recorded, "family", "plain"), family) == 0) {
            const TrialReplay replay = simulate(scratch, recorded);
            agreeing += replay_is_as_recorded(scratch, recorded, &replay);
        }
        arena_destroy(scratch);
    }
    assert_int_equal(agreeing, count);
}

static void check_cases(Arena *arena, const char *file, const char *family, int count,
                        Simulator *simulate)
{
    check_cases_at(arena, shared_data(arena, file), family, count, simulate);
}

static void plain_cases_conform(void **state)
{
    Simulator *const simulators[] = {on_the_reference, on_the_engine, without_fast_paths};
    for (size_t i = 0; i < COUNT_OF(simulators); i++) {
        check_cases(*state, "conformance.jsonl", "plain", 16, simulators[i]);
        check_cases(*state, "deployments/plain.jsonl", "plain", 150, simulators[i]);
    }
    check_cases(*state, "conformance.jsonl", "plain", 16, on_the_command_line);
}

static void the_reference_conforms_on_hybrids(void **state)
{
    check_cases(*state, "deployments/random.jsonl", "window", 80, on_the_reference);
    check_cases(*state, "deployments/random.jsonl", "state", 56, on_the_reference);
}

static void check_family(Arena *arena, const char *family, int worked_count, int random_count)
{
    check_cases(arena, "deployments/worked.jsonl", family, worked_count, on_the_command_line);
    check_cases(arena, "deployments/worked.jsonl", family, worked_count, without_fast_paths);
    check_cases(arena, "deployments/random.jsonl", family, random_count, without_fast_paths);
    check_cases(arena, "deployments/random.jsonl", family, random_count, on_the_engine);
}

static void disaggregated_cases_conform(void **state)
{
    check_family(*state, "disaggregated", 6, 40);
}

static void window_cases_conform(void **state)
{
    check_family(*state, "window", 3, 80);
}

static void state_cases_conform(void **state)
{
    check_family(*state, "state", 4, 56);
}

static void lockstep_cases_conform(void **state)
{
    check_family(*state, "lockstep", 2, 20);
}

static void pipeline_cases_conform(void **state)
{
    check_family(*state, "pipeline", 8, 28);
}

static void context_cases_conform(void **state)
{
    check_family(*state, "context", 2, 16);
}

/* Seeded cases, recorded in the same way from vLLM's scheduler at 31a719bcd and 6adad0876. They
 * reach what a connector changes: windows move when a request finishes, a decoder uses its
 * attention KV without a state, and a prefiller's victim resumes without waiting for its batch. */
static void cases_that_mix_disaggregation_with_other_features_conform(void **state)
{
    Simulator *const simulators[] = {on_the_engine, without_fast_paths, on_the_command_line};
    for (size_t i = 0; i < COUNT_OF(simulators); i++) {
        check_cases_at(*state, "tests/reference/mixed_cases.jsonl", "mixed", 14, simulators[i]);
    }
}

/* A step takes 3 s with a prompt of 10 tokens in it, and otherwise 1 s. */
static void a_prefill_on_one_rank_stalls_the_decodes_of_another(void **state)
{
    Trial trial = trial_of(19);
    trial.config.step = (KvsimStepModel){.weight_read_s = 1, .token_s = 0.3};
    trial.config.data_parallel_size = 2;
    trial.config.data_parallel_lockstep = true;
    trial.config.fleet.router = "recorded";
    trial_add_named(*state, &trial, 0, 10, 4, "ab")->replica = 0;
    trial_add_named(*state, &trial, 3.5, 10, 2, "ab")->replica = 1;
    trial_add_named(*state, &trial, 9.5, 10, 1, "ab")->replica = 0;
    const KvsimOutcome *outcomes = trial_replay(*state, &trial).outcomes;
    assert_served(outcomes[0], 3, 8, 0, 0); /* no token from 4 to 7 */
    assert_served(outcomes[1], 7, 8, 0, 0);
    assert_served(outcomes[2], 11, 11, 0, 8); /* it waits for a dummy step */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(plain_cases_conform),
        ARENA_TEST(the_reference_conforms_on_hybrids),
        ARENA_TEST(disaggregated_cases_conform),
        ARENA_TEST(window_cases_conform),
        ARENA_TEST(state_cases_conform),
        ARENA_TEST(lockstep_cases_conform),
        ARENA_TEST(pipeline_cases_conform),
        ARENA_TEST(context_cases_conform),
        ARENA_TEST(cases_that_mix_disaggregation_with_other_features_conform),
        ARENA_TEST(a_prefill_on_one_rank_stalls_the_decodes_of_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
