/* Cases checked against vLLM's own scheduler, on the engine and on the reference simulator. */
#include <stdlib.h>
#include <string.h>

#include "sim/base/json.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/reference/reference.h"
#include "tests/support/command.h"

enum {
    CASES = 16
};

static int32_t integer_at(const cJSON *object, const char *key)
{
    return (int32_t)json_number_at(object, key, 0);
}

static bool flag_at(const cJSON *object, const char *key)
{
    assert_true(cJSON_IsBool(json_at(object, key)));
    return cJSON_IsTrue(json_at(object, key));
}

static void add_row(Arena *arena, Trial *trial, const cJSON *row)
{
    KvsimRequest *request =
        trial_add(arena, trial, json_number_at(row, "arrival_s", 0),
                  integer_at(row, "prompt_tokens"), integer_at(row, "output_tokens"));
    request->priority = integer_at(row, "priority");
    Text letters = {.arena = arena};
    const cJSON *id = NULL;
    cJSON_ArrayForEach (id, json_at(row, "hash_ids")) {
        text_add(&letters, "%c", 'a' + id->valueint);
    }
    trial_name(arena, request, text_string(&letters), integer_at(row, "hash_block_size"));
}

static Trial trial_of_case(Arena *arena, const cJSON *conformance_case)
{
    const cJSON *options = json_at(conformance_case, "options");
    Trial trial = trial_of(integer_at(options, "num_gpu_blocks_override") - 1);
    KvsimEngine *engine = &trial.config.engine;
    engine->block_size = integer_at(options, "block_size");
    engine->max_num_seqs = integer_at(options, "max_num_seqs");
    engine->max_num_batched_tokens = integer_at(options, "max_num_batched_tokens");
    engine->max_model_len = integer_at(options, "max_model_len");
    engine->long_prefill_token_threshold = integer_at(options, "long_prefill_token_threshold");
    engine->enable_prefix_caching = flag_at(options, "enable_prefix_caching");
    engine->scheduler_reserve_full_isl = flag_at(options, "scheduler_reserve_full_isl");
    engine->async_scheduling = flag_at(options, "async_scheduling");
    engine->reuse_empty_blocks_first = flag_at(options, "reuse_empty_blocks_first");
    engine->priority_scheduling =
        strcmp(json_string_at(options, "scheduling_policy", ""), "priority") == 0;
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, json_at(conformance_case, "trace")) {
        add_row(arena, &trial, row);
    }
    return trial;
}

typedef Replay Simulator(Arena *arena, const cJSON *conformance_case);

static void check_case(const cJSON *conformance_case, const Replay *replay)
{
    const cJSON *expected = json_at(conformance_case, "expected");
    assert_int_equal(replay->count, cJSON_GetArraySize(expected));
    for (int32_t i = 0; i < replay->count; i++) {
        const KvsimOutcome *outcome = &replay->outcomes[i];
        const cJSON *row = cJSON_GetArrayItem(expected, i);
        if (outcome->end != KVSIM_COMPLETED ||
            outcome->first_token_ns != s_to_ns(json_number_at(row, "first_token_s", -1)) ||
            outcome->finish_ns != s_to_ns(json_number_at(row, "finish_s", -1)) ||
            outcome->preemptions != integer_at(row, "preemptions") ||
            outcome->cached_tokens != integer_at(row, "cached_tokens")) {
            fail_msg("case %s, request %d: first token %g, finish %g, %d preemptions, %d cached",
                     json_string_at(conformance_case, "case", "?"), i,
                     ns_to_s(outcome->first_token_ns), ns_to_s(outcome->finish_ns),
                     outcome->preemptions, outcome->cached_tokens);
        }
    }
}

static void check_all_cases(Arena *arena, Simulator *simulate)
{
    const char *path = shared_data(arena, "conformance.jsonl");
    size_t line_count = 0;
    char **lines = text_split(arena, read_whole_file(arena, path), '\n', &line_count);
    int cases = 0;
    for (size_t i = 0; i < line_count && lines[i][0] != '\0'; i++, cases++) {
        cJSON *conformance_case = NULL;
        KvsimError error;
        assert_ok(json_parse(arena, path, lines[i], strlen(lines[i]), &conformance_case, &error),
                  &error);
        const Replay replay = simulate(arena, conformance_case);
        check_case(conformance_case, &replay);
    }
    assert_int_equal(cases, CASES);
}

static Replay on_the_reference(Arena *arena, const cJSON *conformance_case)
{
    const Trial trial = trial_of_case(arena, conformance_case);
    return reference_replay(arena, &trial, &(Corners){0});
}

static Replay on_the_engine(Arena *arena, const cJSON *conformance_case)
{
    const Trial trial = trial_of_case(arena, conformance_case);
    return trial_replay(arena, &trial);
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

static Replay read_requests_file(Arena *arena, const char *path)
{
    size_t line_count = 0;
    char **lines = text_split(arena, read_whole_file(arena, path), '\n', &line_count);
    const Replay replay = {.outcomes = ARENA_ARRAY(arena, KvsimOutcome, line_count),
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

/* The case's options are the scenario file as they stand. */
static Replay on_the_command_line(Arena *arena, const cJSON *conformance_case)
{
    Text trace = {.arena = arena};
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, json_at(conformance_case, "trace")) {
        text_add(&trace, "%s\n", json_print(arena, row, false));
    }
    const char *options = json_print(arena, json_at(conformance_case, "options"), true);
    const char *requests = temporary_path(arena, "requests.csv");
    command_json(arena, "run %s --trace %s --requests %s",
                 temporary_file(arena, "scenario.json", options),
                 temporary_file(arena, "trace.jsonl", text_string(&trace)), requests);
    return read_requests_file(arena, requests);
}

static void reference_conforms(void **state)
{
    check_all_cases(*state, on_the_reference);
}

static void library_conforms(void **state)
{
    check_all_cases(*state, on_the_engine);
}

static void command_line_conforms(void **state)
{
    check_all_cases(*state, on_the_command_line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(reference_conforms),
        ARENA_TEST(library_conforms),
        ARENA_TEST(command_line_conforms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
