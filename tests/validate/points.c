#include "tests/validate/points.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/common/replay.h"

/* Single bursts, some of them bound by the front end, count for little. A timed run stands for many
 * loads, and for a kind of GPU that no row has. */
static const double BURST_WEIGHT = 0.1;
static const double TIMED_RUN_WEIGHT = 7;

/* ---- Reading ---- */

static double cell_or(const cJSON *row, const char *column, double otherwise)
{
    return *cell_text(row, column) != '\0' ? cell_number(row, column) : otherwise;
}

static double request_count(const cJSON *row)
{
    return cell_or(row, "requests", 10 * cell_number(row, "concurrency"));
}

static void add_parallelism(Text *text, const cJSON *row, const char *role)
{
    Arena *arena = text->arena;
    text_add(
        text,
        "\"tensor_parallel_size\": %s, \"data_parallel_size\": %s, \"enable_expert_parallel\": %s",
        cell_text(row, text_format(arena, "%stp", role)),
        cell_text(row, text_format(arena, "%sdp", role)),
        cell_number(row, text_format(arena, "%sep", role)) > 1 ? "true" : "false");
}

static const char *lengths_of(Arena *arena, const cJSON *row, const char *column)
{
    const double tokens = cell_number(row, column);
    const double floor_share = cell_or(row, "length_floor", 1);
    return floor_share < 1
               ? text_format(arena, "{\"distribution\": \"uniform\", \"min\": %g, \"max\": %g}",
                             floor(tokens * floor_share), tokens)
               : cell_text(row, column);
}

const char *row_deployment(Arena *arena, const cJSON *row)
{
    const char *weights = cell_text(row, "weight_dtype");
    const bool vllm = cell_is(row, "engine", "vllm");
    Text text = {.arena = arena};
    text_add(&text,
             "\"engine\": \"%s\", \"model\": \"serving/models/%s\", \"gpu\": \"%s\", "
             "\"quantization\": \"%s\", \"kv_cache_dtype\": \"%s\", \"enable_prefix_caching\": "
             "false, \"policy\": \"lru\", ",
             vllm ? "vllm-0.19" : cell_text(row, "engine"), cell_text(row, "model_config"),
             cell_text(row, "gpu"),
             strcmp(weights, "bf16") == 0   ? "none"
             : strcmp(weights, "int4") == 0 ? "auto"
                                            : weights,
             cell_is(row, "kv_dtype", "") ? "auto" : cell_text(row, "kv_dtype"));
    if (vllm) {
        text_add(&text, "\"gpu_memory_utilization\": %g, ",
                 cell_or(row, "gpu_memory_utilization", 0.9));
    }
    if (cell_is(row, "async_scheduling", "0")) {
        text_add(&text, "\"async_scheduling\": false, ");
    }
    if (cell_is(row, "mode", "disagg")) {
        text_add(&text,
                 "\"replicas\": %s, \"prefill_replicas\": %s, \"router\": \"least-loaded\", "
                 "\"prefill\": {",
                 cell_text(row, "decode_workers"), cell_text(row, "prefill_workers"));
        add_parallelism(&text, row, "prefill_");
        text_add(&text, "}, ");
    }
    add_parallelism(&text, row, cell_is(row, "mode", "disagg") ? "decode_" : "");
    return text_string(&text);
}

/* Where the launch script gives no limit, it is taken to have been out of the way. */
static const char *row_scenario(Arena *arena, const cJSON *row)
{
    const double clients = cell_number(row, "concurrency");
    const double budget = cell_or(row, "max_num_batched_tokens", 8192);
    return text_format(
        arena,
        "%s, \"max_model_len\": %g, \"max_num_batched_tokens\": %g, \"max_num_seqs\": %g, "
        "\"clients\": %g, \"count\": %g, "
        "\"workload\": {\"schema\": 1, \"prompt_tokens\": %s, \"output_tokens\": %s}",
        row_deployment(arena, row),
        cell_number(row, "input_tokens") + cell_number(row, "output_tokens") + 20, budget,
        MIN(budget, cell_or(row, "max_num_seqs", MAX(256, clients))), clients, request_count(row),
        lengths_of(arena, row, "input_tokens"), lengths_of(arena, row, "output_tokens"));
}

/* The engines of rows that give no month are from about October 2025. */
static double age_months(const cJSON *row)
{
    char *rest = NULL;
    const long year = strtol(cell_text(row, "date"), &rest, 10);
    return *rest == '-' ? (double)(12 * (2026 - year) + 1 - strtol(rest + 1, NULL, 10)) : 3;
}

static MeasuredPoint point_of_row(Arena *arena, const cJSON *row)
{
    const char *model = cell_text(row, "model_config");
    return (MeasuredPoint){
        .row = row,
        .family = text_copy(arena, model, strcspn(model, "-")),
        .gpu = cell_text(row, "gpu"),
        .scenario = row_scenario(arena, row),
        .measured = {cell_number(row, "tpot_ms") / 1e3, cell_number(row, "ttft_ms") / 1e3},
        .age_months = age_months(row),
        .weight = cell_is(row, "note", "burst") ? BURST_WEIGHT : 1};
}

static MeasuredPoint point_of_run(const Validation *validation, const TimedRun *run)
{
    const cJSON *result = run_study_on(validation, validate_study,
                                       timed_run_scenario(validation, VALIDATE_OPTIONS, run));
    return (MeasuredPoint){.row = json_object(validation->arena),
                           .label = run->label,
                           .family = run->family,
                           .gpu = run->gpu,
                           .scenario = timed_run_members(validation->arena, run),
                           .measured = {figure_of(result, "tpot_s.mean", "observed"), NAN},
                           .weight = TIMED_RUN_WEIGHT};
}

Points points_read(const Validation *validation, size_t stride, double max_requests)
{
    Arena *arena = validation->arena;
    Points points = {0};
    const cJSON *rows = read_rows(validation, "serving/endpoints.csv");
    const cJSON *row = NULL;
    size_t index = 0;
    cJSON_ArrayForEach (row, rows) {
        if (request_count(row) <= max_requests && index++ % stride == 0) {
            VECTOR_PUSH(arena, &points, point_of_row(arena, row));
        }
    }
    for (size_t i = 0; i < TIMED_RUNS; i++) {
        VECTOR_PUSH(arena, &points, point_of_run(validation, &timed_runs[i]));
    }
    return points;
}

/* ---- Replaying ---- */

typedef struct {
    const Validation *validation;
    const Points *points;
    const Constants *const *constants;
    Means *means;
} Replays;

StepCosts point_costs(const MeasuredPoint *point, size_t group, const Constants *constants)
{
    StepCosts costs = estimate_costs(&point->operators[group], &constants->efficiency);
    if (constants->profile != NULL) {
        measured_apply(constants->profile, &costs);
    }
    return costs;
}

static bool plan_point(const Validation *validation, Arena *arena, const MeasuredPoint *point,
                       Plan *plan, KvsimError *error)
{
    Validation local = *validation;
    local.arena = arena;
    return plan_build(arena, make_scenario(&local, "replay", "%s", point->scenario), NULL, plan,
                      error);
}

static bool replay_plan(Arena *arena, const Plan *plan, const KvsimResult **result,
                        KvsimError *error)
{
    const Replay replay = {.plan = plan, .policy = plan->config.policy};
    return replay_run(arena, &replay, result, error) &&
           ((*result)->requests.completed == (*result)->requests.offered ||
            FAIL(error, "the replay failed requests"));
}

static ReplayedLoad load_of(const MeasuredPoint *point, const Plan *plan, const KvsimResult *result)
{
    const KvsimConfig *config = &plan->config;
    const double ranks = MAX(1, config->data_parallel_size);
    const double completed = (double)result->requests.completed;
    const double *waits = result->wait_share;
    const double held = waits[KVSIM_WAIT_KV_BLOCKS] + waits[KVSIM_WAIT_MAX_NUM_SEQS];
    const double held_s =
        result->queue_delay_s.mean * share_of(held, held + waits[KVSIM_WAIT_TOKEN_BUDGET]);
    return (ReplayedLoad){
        .batch = MAX(1, completed * result->decode_s.mean / result->duration_s / ranks /
                            config->fleet.replicas),
        .prompt_tokens = (double)(result->prompt_tokens - result->cached_tokens) / completed,
        .output_tokens = (double)result->output_tokens / completed,
        .token_budget = config->engine.max_num_batched_tokens,
        .ranks = ranks,
        .prefill_interval = config->prefill_schedule_interval,
        .disaggregated = plan->prefillers != NULL,
        .mixes_prefills = config->scheduler != KVSIM_SCHEDULER_SGLANG,
        .in_waves = point->label == NULL && cell_or(point->row, "length_floor", 1) == 1,
        .held_s = held_s,
        .queued_s = result->queue_delay_s.mean - held_s,
        .prefill_s = result->prefill_s.mean};
}

static void describe(Arena *arena, const Plan *plan, MeasuredPoint *point)
{
    for (size_t i = 0; i < plan_group_count(plan); i++) {
        const Hardware *hardware = plan_group(plan, i).hardware;
        point->operators[i] = operators_of(&hardware->deployment, &hardware->step_settings);
    }
    const Deployment *deployment = &plan->hardware.deployment;
    ProfileSubject *subject = &point->subject;
    *subject = profile_subject(deployment, true);
    const char **texts[] = {&subject->model, &subject->gpu, &subject->dtype, &subject->quantization,
                            &subject->kv_cache_dtype};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = text_format(arena, "%s", *texts[i]);
    }
    point->kind = deployment_kind(deployment, plan->prefillers != NULL);
    point->layout = measured_layout(arena, deployment);
    point->stated = (ErrorBar){plan->hardware.step_error, plan->hardware.ttft_error};
}

static bool prepare_point(void *context, const Task *task, KvsimError *error)
{
    (void)error;
    const Replays *replays = context;
    MeasuredPoint *point = &replays->points->items[task->index];
    Plan plan;
    KvsimError failure;
    const KvsimResult *result = NULL;
    if (!plan_point(replays->validation, task->scratch, point, &plan, &failure) ||
        !replay_plan(task->scratch, &plan, &result, &failure)) {
        point->failure = text_format(task->arena, "%s", failure.message);
        return true;
    }
    describe(task->arena, &plan, point);
    point->load = load_of(point, &plan, result);
    point->shipped = (Means){result->tpot_s.mean, result->client_ttft_s.mean};
    return true;
}

static void run_on_each(Replays *replays, bool (*work)(void *, const Task *, KvsimError *))
{
    const Tasks tasks = {.count = replays->points->count,
                         .threads = replays->validation->threads,
                         .context = replays,
                         .work = work};
    KvsimError error;
    require(tasks_run(replays->validation->arena, &tasks, &error), &error);
}

Points points_prepare(Validation *validation, Points all)
{
    run_on_each(&(Replays){.validation = validation, .points = &all}, prepare_point);
    Points replayed = {0};
    for (size_t i = 0; i < all.count; i++) {
        const MeasuredPoint *point = &all.items[i];
        if (point->failure == NULL) {
            VECTOR_PUSH(validation->arena, &replayed, *point);
        } else {
            fprintf(stderr, "row %s does not replay: %s\n", cell_text(point->row, "id"),
                    point->failure);
        }
    }
    report(validation, "Measured points that replay as they were deployed", "97%",
           (double)replayed.count >= 0.97 * (double)all.count, "%zu of %zu", replayed.count,
           all.count);
    return replayed;
}

static bool replay_point(void *context, const Task *task, KvsimError *error)
{
    const Replays *replays = context;
    const MeasuredPoint *point = &replays->points->items[task->index];
    const Constants *constants = replays->constants[task->index];
    replays->means[task->index] = (Means){NAN, NAN};
    Plan plan;
    if (constants == NULL) {
        return true;
    }
    if (!plan_point(replays->validation, task->scratch, point, &plan, error)) {
        return false;
    }
    StepCosts costs[2] = {0};
    for (size_t i = 0; i < plan_group_count(&plan); i++) {
        costs[i] = point_costs(point, i, constants);
    }
    plan = plan_with_costs(task->scratch, &plan, costs);
    const KvsimResult *result = NULL;
    const Replay replay = {.plan = &plan, .policy = plan.config.policy};
    if (!replay_run(task->scratch, &replay, &result, error)) {
        return false;
    }
    replays->means[task->index] = (Means){result->tpot_s.mean, result->client_ttft_s.mean};
    return true;
}

Means *points_replay(const Validation *validation, const Points *points,
                     const Constants *const *constants)
{
    Replays replays = {validation, points, constants,
                       ARENA_ARRAY(validation->arena, Means, points->count)};
    run_on_each(&replays, replay_point);
    return replays.means;
}
