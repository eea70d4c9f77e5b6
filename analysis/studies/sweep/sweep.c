#include "analysis/studies/sweep/sweep.h"

#include <string.h>
#include <sys/stat.h>

#include "analysis/common/caveats.h"
#include "analysis/common/metrics.h"
#include "analysis/common/outputs.h"
#include "analysis/common/prices.h"
#include "analysis/common/replay.h"
#include "analysis/studies/sweep/checkpoint.h"
#include "analysis/studies/sweep/conclude.h"
#include "analysis/studies/sweep/identity.h"
#include "analysis/studies/sweep/report.h"
#include "analysis/studies/sweep/shard.h"
#include "scenarios/parse/files.h"

typedef struct {
    const Study *study;
    Grid grid;
    Prices prices;
    SweepShard shard;
    const char *identity;
    Checkpoint *checkpoint; /* may be NULL */
    const cJSON **points;   /* by index; NULL until it is done */
    VECTOR(size_t) to_do;
} Sweep;

static bool plan_point(Arena *arena, const Sweep *sweep, size_t point, Plan *plan,
                       KvsimError *error)
{
    Scenario *scenario = NULL;
    const Traffic *earlier = NULL;
    return grid_point(arena, &sweep->grid, point, &scenario, &earlier, error) &&
           prices_apply(&sweep->prices, scenario, error) &&
           plan_build(arena, scenario, earlier, plan, error);
}

static bool replay_policies(const Task *task, Plan *plan, cJSON *runs, KvsimError *error)
{
    const double count = (double)plan->policies.count;
    for (size_t i = 0; i < plan->policies.count; i++) {
        ProgressPart part = {&task->progress, (double)i / count, (double)(i + 1) / count};
        const Replay replay = {
            .plan = plan, .policy = plan->policies.items[i], .progress = progress_of_part(&part)};
        const KvsimResult *result = NULL;
        if (!replay_run(task->scratch, &replay, &result, error)) {
            return false;
        }
        replay_to_json(task->scratch, &replay, result, json_add_object(task->scratch, runs, NULL));
        caveats_of_method(&plan->notes, replay.policy, result);
    }
    return true;
}

/* Fails only where the machine did: what is wrong with the point goes into its "error". */
static bool measure_point(const Sweep *sweep, const Task *task, size_t index, cJSON *point,
                          KvsimError *error)
{
    Arena *arena = task->scratch;
    json_add_integer(arena, point, "index", (int64_t)index);
    grid_values_to_json(arena, &sweep->grid, index, json_add_object(arena, point, "values"));
    Plan plan;
    cJSON *runs = json_add_array(arena, json_object(arena), "runs");
    const bool is_planned = plan_point(arena, sweep, index, &plan, error);
    if (is_planned && replay_policies(task, &plan, runs, error)) {
        plan_describe(arena, &plan, point);
        json_add_copy(arena, point, "runs", runs);
        notes_to_json(arena, &plan.notes, point);
        return true;
    }
    json_add_string(arena, point, "error", error->message);
    json_add_array(arena, point, "runs");
    return error->status == KVSIM_BAD_INPUT || (!is_planned && error->status == KVSIM_IO_ERROR);
}

/* Every point is read back from its text, as a resumed or merged one is: printing may round. */
static bool do_point(void *context, const Task *task, KvsimError *error)
{
    const Sweep *sweep = context;
    const size_t index = sweep->to_do.items[task->index];
    cJSON *point = json_object(task->scratch);
    if (!measure_point(sweep, task, index, point, error)) {
        return false;
    }
    const char *text = json_print(task->scratch, point, false);
    if (!json_parse(task->arena, "a point", text, strlen(text), &point, error)) {
        return false;
    }
    sweep_point_fold(task->scratch, point);
    sweep->points[index] = point;
    return sweep->checkpoint == NULL || json_at(point, "error") != NULL ||
           checkpoint_add(sweep->checkpoint, task->scratch, text, error);
}

/* So that a mistake in the options stops every shard at once. */
static bool check_that_a_point_can_run(Arena *arena, const Sweep *sweep, KvsimError *error)
{
    bool can_run = false;
    for (size_t point = 0; !can_run && point < sweep->grid.point_count; point++) {
        Arena *scratch = arena_child(arena);
        can_run =
            plan_point(scratch, sweep, point, &(Plan){0}, point == 0 ? error : &(KvsimError){0});
        arena_destroy(scratch);
    }
    if (!can_run) {
        error_prefix(error, "no point can run");
    }
    return can_run;
}

static bool prepare(Sweep *sweep, KvsimError *error)
{
    Arena *arena = sweep->study->arena;
    const Scenario *scenario = sweep->study->scenario;
    const char *shard = scenario_text(scenario, "shard");
    if (!scenario_has(scenario, "vary")) {
        return FAIL(error, "say what to sweep, as in --vary kv-blocks=2000,4000,8000");
    }
    if ((shard != NULL && !shard_parse(shard, &sweep->shard, error)) ||
        metric_find(arena, scenario_text(scenario, "metric"), error) == NULL ||
        !grid_open(arena, scenario, &sweep->grid, error)) {
        return false;
    }
    if (grid_axis(&sweep->grid, "metric") != NULL ||
        grid_axis(&sweep->grid, "gpu-prices") != NULL) {
        return FAIL(error,
                    "--metric and --gpu-prices hold for the whole sweep, and cannot be varied");
    }
    sweep->identity = sweep_identity(arena, &sweep->grid);
    sweep->points = ARENA_ARRAY(arena, const cJSON *, sweep->grid.point_count);
    return prices_read(arena, sweep->grid.scenario, &sweep->grid, &sweep->prices, error) &&
           check_that_a_point_can_run(arena, sweep, error);
}

static bool is_a_plain_file(const char *path)
{
    struct stat status;
    return path != NULL && strcmp(path, "-") != 0 &&
           (lstat(path, &status) != 0 || S_ISREG(status.st_mode));
}

static bool choose_checkpoint(Arena *arena, const Scenario *scenario, const char **path,
                              KvsimError *error)
{
    static const char *const outputs[] = {"out", "csv"};
    *path = scenario_text(scenario, "checkpoint");
    if (scenario_is(scenario, "checkpoint", "-")) {
        return FAIL(error, "--checkpoint needs a file, as it is read back");
    }
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *output = scenario_text(scenario, outputs[i]);
        if (*path == NULL && is_a_plain_file(output)) {
            *path = text_format(arena, "%s.partial", output);
        } else if (*path != NULL && output != NULL &&
                   strcmp(path_absolute(arena, NULL, *path), path_absolute(arena, NULL, output)) ==
                       0) {
            return FAIL(error, "--%s and the checkpoint need a file each", outputs[i]);
        }
    }
    return true;
}

static bool is_ours(const Sweep *sweep, size_t point)
{
    return shard_of(point, sweep->shard.count) == sweep->shard.index;
}

static bool resume(Sweep *sweep, Aside *aside, KvsimError *error)
{
    Arena *arena = sweep->study->arena;
    CheckpointContents kept = {.points = sweep->points, .point_count = sweep->grid.point_count};
    if (!choose_checkpoint(arena, sweep->study->scenario, &kept.path, error)) {
        return false;
    }
    if (kept.path != NULL) {
        kept.key = sweep_identity_in_this_build(arena, sweep->identity);
        if (!checkpoint_open(arena, &kept, &sweep->checkpoint, error)) {
            return false;
        }
        outputs_remove_on_commit(sweep->study->outputs, kept.path);
    }
    size_t done = 0;
    for (size_t point = 0; point < sweep->grid.point_count; point++) {
        if (is_ours(sweep, point) && sweep->points[point] == NULL) {
            VECTOR_PUSH(arena, &sweep->to_do, point);
        }
        done += is_ours(sweep, point) && sweep->points[point] != NULL;
    }
    if (aside != NULL && done > 0) {
        aside(arena, text_format(arena, "Resuming from %s: %zu of %zu points are done.", kept.path,
                                 done, done + sweep->to_do.count));
    } else if (aside != NULL && kept.foreign_count > 0) {
        aside(arena, text_format(arena,
                                 "%s is from other settings, files or another build of "
                                 "kvsim, so this sweep starts afresh.",
                                 kept.path));
    }
    return true;
}

static void describe_axes(Arena *arena, const Sweep *sweep, cJSON *axes)
{
    size_t stride = sweep->grid.point_count;
    for (size_t i = 0; i < sweep->grid.axes.count; i++) {
        const Axis *axis = &sweep->grid.axes.items[i];
        const char *key = option_key(arena, axis->option);
        cJSON *object = json_add_object(arena, axes, NULL);
        json_add_string(arena, object, "key", key);
        cJSON *values = json_add_array(arena, object, "values");
        bool is_numeric = true;
        stride /= axis->values.count;
        for (size_t k = 0; k < axis->values.count; k++) {
            cJSON *point = json_object(arena);
            grid_values_to_json(arena, &sweep->grid, k * stride, point);
            is_numeric &= cJSON_IsNumber(json_add_copy(arena, values, NULL, json_at(point, key)));
        }
        json_add_bool(arena, object, "numeric", is_numeric);
    }
}

static cJSON *result_of(Arena *arena, const Sweep *sweep)
{
    cJSON *result = result_create(arena, "sweep", sweep->grid.scenario);
    json_add_string(arena, result, "sweep_id", sweep->identity);
    json_add_integer(arena, result, "point_count", (int64_t)sweep->grid.point_count);
    describe_axes(arena, sweep, json_add_array(arena, result, "axes"));
    if (scenario_has(sweep->study->scenario, "shard")) {
        cJSON *shard = json_add_object(arena, result, "shard");
        json_add_integer(arena, shard, "index", (int64_t)sweep->shard.index);
        json_add_integer(arena, shard, "count", (int64_t)sweep->shard.count);
    }
    cJSON *points = json_add_array(arena, result, "points");
    for (size_t point = 0; point < sweep->grid.point_count; point++) {
        if (is_ours(sweep, point)) {
            sweep_point_append(arena, points, sweep->points[point]);
        }
    }
    return result;
}

bool sweep_study(const Study *study, Aside *aside, cJSON **result, KvsimError *error)
{
    Sweep sweep = {.study = study, .shard = {1, 1}};
    const char *csv_path = scenario_text(study->scenario, "csv");
    FILE *csv = NULL;
    if ((csv_path != NULL && !outputs_open(study->outputs, csv_path, &csv, error)) ||
        !prepare(&sweep, error) || !resume(&sweep, aside, error)) {
        return false;
    }
    const Tasks tasks = {.count = sweep.to_do.count,
                         .threads = scenario_integer(study->scenario, "jobs"),
                         .context = &sweep,
                         .work = do_point,
                         .progress = study->progress};
    if (!tasks_run(study->arena, &tasks, error)) {
        return false;
    }
    *result = result_of(study->arena, &sweep);
    if (!sweep_conclude(study->arena, *result, error)) {
        return false;
    }
    if (csv != NULL) {
        fputs(sweep_csv(study->arena, *result), csv);
    }
    return true;
}
