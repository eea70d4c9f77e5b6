#include "tests/validate/validation.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/common/outputs.h"
#include "analysis/common/replay.h"
#include "scenarios/parse/files.h"

#define LLAMA_8B "\"model\": \"llama-3.1-8b\", \"max_num_batched_tokens\": 2048, "
#define VLLM_0_11                                                                                  \
    "\"async_scheduling\": false, \"max_num_seqs\": 256, \"max_num_batched_tokens\": 4096, "
#define CODELLAMA                                                                                  \
    VLLM_0_11 "\"model\": \"serving/models/codellama-34b\", \"num_gpu_blocks_override\": 2537, "

const TimedRun timed_runs[TIMED_RUNS] = {
    {"RTX 4090", "llama", "rtx-4090", "measured/rtx4090-llama-3.1-8b",
     LLAMA_8B "\"max_num_seqs\": 256, \"max_model_len\": 32768, \"num_gpu_blocks_override\": 2588",
     300, true},
    {"RTX PRO 6000", "llama", "rtx-pro-6000", "measured/rtxpro6000-llama-3.1-8b",
     LLAMA_8B "\"max_num_seqs\": 128", 300, true},
    {"Qwen3-30B-A3B at DP 2", "qwen3", "rtx-pro-6000",
     "serving/runs/rtxpro6000-qwen3-30b-a3b-dp2-ep2",
     "\"model\": \"serving/models/qwen3-30b-a3b\", \"data_parallel_size\": 2, "
     "\"enable_expert_parallel\": true, "
     "\"max_num_seqs\": 128, \"max_num_batched_tokens\": 2048",
     300, false},
    {"CodeLlama-34B sweep", "llama", "h100-sxm", "serving/runs/h100-codellama-34b-sweep",
     CODELLAMA "\"max_model_len\": 8192", 280, false},
    {"CodeLlama-34B prefills", "llama", "h100-sxm", "serving/runs/h100-codellama-34b-prefill",
     CODELLAMA "\"max_model_len\": 4096", 197, false},
    {"Llama-2-7B sweep", "llama", "h100-sxm", "serving/runs/h100-llama-2-7b-sweep",
     VLLM_0_11
     "\"model\": \"llama-2-7b\", \"max_model_len\": 4096, \"num_gpu_blocks_override\": 7438",
     282, false},
};

void report(Validation *validation, const char *check, const char *target, bool met,
            const char *format, ...)
{
    Text measured = {.arena = validation->arena};
    va_list values;
    va_start(values, format);
    text_add_list(&measured, format, values);
    va_end(values);
    const bool missed = target != NULL && !met;
    validation->misses += missed;
    printf("| %s | %s | %s%s |\n", check, target != NULL ? target : "", text_string(&measured),
           missed ? " **(missed)**" : "");
    fflush(stdout);
}

void fail_with(const KvsimError *error)
{
    fprintf(stderr, "validate: %s\n", error->message);
    exit(2);
}

const cJSON *read_rows(const Validation *validation, const char *name)
{
    Arena *arena = validation->arena;
    KvsimError error;
    Text text = {.arena = arena};
    require(file_read_text(arena, path_join(arena, validation->data_folder, name), &text, &error),
            &error);
    size_t line_count = 0;
    size_t column_count = 0;
    char **lines = text_split(arena, text_string(&text), '\n', &line_count);
    lines[0][strcspn(lines[0], "\r")] = '\0';
    char **columns = text_split(arena, lines[0], ',', &column_count);
    cJSON *rows = json_add_array(arena, json_object(arena), "rows");
    for (size_t i = 1; i < line_count && lines[i][0] != '\0'; i++) {
        size_t cell_count = 0;
        lines[i][strcspn(lines[i], "\"\r")] = '\0';
        char **cells = text_split(arena, lines[i], ',', &cell_count);
        cJSON *row = json_add_object(arena, rows, NULL);
        for (size_t c = 0; c < MIN(cell_count, column_count); c++) {
            json_add_string(arena, row, columns[c], cells[c]);
        }
    }
    return rows;
}

const char *cell_text(const cJSON *row, const char *column)
{
    return json_string_at(row, column, "");
}

bool cell_is(const cJSON *row, const char *column, const char *text)
{
    return strcmp(cell_text(row, column), text) == 0;
}

double cell_number(const cJSON *row, const char *column)
{
    return strtod(cell_text(row, column), NULL);
}

Scenario *make_scenario(const Validation *validation, const char *options, const char *format, ...)
{
    Arena *arena = validation->arena;
    Text members = {.arena = arena};
    va_list values;
    va_start(values, format);
    text_add_list(&members, format, values);
    va_end(values);
    const char *text = text_format(arena, "{%s}", text_string(&members));
    KvsimError error;
    cJSON *object = NULL;
    Scenario *scenario = scenario_create(arena, options);
    require(json_parse(arena, text, text, strlen(text), &object, &error) &&
                scenario_load_json(scenario, object, validation->data_folder, &error),
            &error);
    return scenario;
}

const char *timed_run_members(Arena *arena, const TimedRun *run)
{
    return text_format(arena,
                       "\"trace\": \"%s.jsonl\", \"gpu\": \"%s\", \"engine\": \"vllm-0.19\", %s",
                       run->file, run->gpu, run->settings);
}

Scenario *timed_run_scenario(const Validation *validation, const char *options, const TimedRun *run)
{
    return make_scenario(validation, options, "%s", timed_run_members(validation->arena, run));
}

void set_option(Scenario *scenario, const char *name, const char *value)
{
    KvsimError error;
    require(scenario_set(scenario, name, value, &error), &error);
}

const cJSON *run_study_on(const Validation *validation, StudyFunction *study, Scenario *scenario)
{
    const Study given = {.arena = validation->arena,
                         .scenario = scenario,
                         .outputs = outputs_create(validation->arena)};
    KvsimError error;
    cJSON *result = NULL;
    require(study(&given, &result, &error) && outputs_commit(given.outputs, &error), &error);
    return result;
}

const char *calibrate_on(const Validation *validation, Scenario *scenario)
{
    const char *path = text_format(validation->arena, "%s/%s-profile.json",
                                   validation->scratch_folder, scenario_text(scenario, "gpu"));
    set_option(scenario, "out", path);
    run_study_on(validation, calibrate_study, scenario);
    return path;
}

const KvsimResult *replay_with(const Validation *validation, const Scenario *scenario,
                               const KvsimObserver *observer)
{
    KvsimError error;
    Plan plan;
    require(plan_build(validation->arena, scenario, NULL, &plan, &error), &error);
    const Replay replay = {.plan = &plan, .policy = plan.config.policy, .observer = observer};
    const KvsimResult *result = NULL;
    require(replay_run(validation->arena, &replay, &result, &error), &error);
    return result;
}

double figure_of(const cJSON *result, const char *figure, const char *column)
{
    const cJSON *figures = json_at(result, "figures");
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, figures) {
        if (cell_is(row, "figure", figure)) {
            return json_number_at(row, column, NAN);
        }
    }
    return NAN;
}

double quantile_of(double *values, size_t count, double share)
{
    gsl_sort(values, 1, count);
    return count > 0 ? gsl_stats_quantile_from_sorted_data(values, 1, count, share) : NAN;
}

FILE *open_output(const Validation *validation, const char *name)
{
    const char *path = path_join(validation->arena, validation->scratch_folder, name);
    FILE *file = fopen(path, "w");
    KvsimError error;
    require(file != NULL || FAIL(&error, "cannot write %s", path), &error);
    return file;
}
