#include "analysis/studies/headroom/headroom.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>

#include "analysis/common/provenance.h"
#include "analysis/common/units.h"
#include "analysis/studies/headroom/advice.h"
#include "analysis/studies/headroom/trials.h"
#include "scenarios/parse/unused.h"

enum {
    MAX_WINDOWS = 16,
    MAX_WINDOW_RATIO = 10000
};

/* Of the study's time, about this share goes on measuring, and the rest on the trials. */
static const double MEASURING_SHARE = 0.2;

typedef struct {
    double lengths_s[MAX_WINDOWS]; /* rising */
    double bursts[MAX_WINDOWS];    /* --burst-blocks, in the same order */
    size_t count;
} Reactions;

static bool read_reactions(const Scenario *scenario, Reactions *reactions, KvsimError *error)
{
    size_t count = 0;
    size_t burst_count = 0;
    const OptionValue *windows = scenario_items(scenario, "window", &count);
    const OptionValue *bursts = scenario_items(scenario, "burst-blocks", &burst_count);
    *reactions = (Reactions){.count = count};
    if (count == 0 || count > MAX_WINDOWS) {
        return FAIL(error, "--window takes from 1 to %d times", MAX_WINDOWS);
    }
    if (burst_count > 1 && burst_count != count) {
        return FAIL(error, "--burst-blocks takes one figure, or one for each --window");
    }
    for (size_t i = 0; i < count; i++) {
        reactions->lengths_s[i] = windows[i].number;
        reactions->bursts[i] = burst_count > 0 ? bursts[MIN(i, burst_count - 1)].number : 0;
    }
    gsl_sort2(reactions->lengths_s, 1, reactions->bursts, 1, count);
    return reactions->lengths_s[count - 1] <= MAX_WINDOW_RATIO * reactions->lengths_s[0] ||
           FAIL(error, "the longest --window may be at most %d times the shortest",
                MAX_WINDOW_RATIO);
}

static bool read_needs(const Scenario *scenario, const KvsimEngine *engine, Needs *needs,
                       KvsimError *error)
{
    const bool states_bytes = scenario_has(scenario, "block-bytes");
    const int64_t bytes =
        states_bytes ? scenario_integer(scenario, "block-bytes") : engine->block_bytes;
    *needs = (Needs){.pool_blocks = engine->kv_blocks,
                     .working_set_blocks = scenario_integer(scenario, "working-set-blocks"),
                     .active_blocks = scenario_integer(scenario, "active-blocks"),
                     .allowance = scenario_number(scenario, "allowance"),
                     .block_bytes = bytes > 0 ? (double)bytes : NAN};
    return !states_bytes || engine->block_bytes == 0 ||
           FAIL(error,
                "--block-bytes cannot go with --model or --kv-bytes-per-token, which give it");
}

static cJSON *result_of(Arena *arena, const Scenario *scenario, const Headroom *headroom)
{
    const Needs *needs = &headroom->needs;
    cJSON *result = result_create(arena, "headroom", scenario);
    advice_to_json(arena, headroom, result);
    result_set_passed(arena, result,
                      headroom_tightest(headroom)->slack_blocks >= 0 &&
                          !headroom_misses_hit_rate(headroom));
    json_add_integer(arena, result, "kv_blocks", needs->pool_blocks);
    json_add_number(arena, result, "block_bytes", needs->block_bytes);
    json_add_integer(arena, result, "working_set_blocks", needs->working_set_blocks);
    json_add_integer(arena, result, "active_blocks", needs->active_blocks);
    const Budget *quickest = headroom_quickest(headroom);
    if (quickest->watermarks.low_blocks > 0) {
        watermarks_to_json(arena, needs, quickest, json_add_object(arena, result, "marks"));
    }
    cJSON *windows = json_add_array(arena, result, "windows");
    for (size_t i = 0; i < headroom->budgets.count; i++) {
        budget_to_json(arena, needs, &headroom->budgets.items[i],
                       json_add_object(arena, windows, NULL));
    }
    return result;
}

static void note_watermarks(const Headroom *headroom, Notes *notes)
{
    const Budget *quickest = headroom_quickest(headroom);
    if (quickest->watermarks.low_blocks > 0 && !quickest->watermarks_keep_working_set) {
        notes_add(notes, "The pool cannot hold the working set beside the reserve, so the marks "
                         "guard the reserve alone.");
    } else if (quickest->watermarks.low_blocks > 0 && quickest->slack_blocks < 0) {
        notes_add(notes, "With no slack, the marks will shed load at busy times, and not only in "
                         "bursts.");
    }
}

/* ---- From figures alone ---- */

static bool pool_of_figures(Arena *arena, const Scenario *scenario, KvsimEngine *engine,
                            KvsimError *error)
{
    Scenario *timeless = scenario_copy(arena, scenario);
    if (!scenario_has(scenario, "model") || !scenario_has(scenario, "gpu")) {
        scenario_default(timeless, "step-time", "1"); /* nothing is replayed */
    }
    Plan plan;
    if (!plan_configure(arena, timeless, &plan, error)) {
        return false;
    }
    *engine = plan.config.engine;
    return true;
}

static bool from_figures(const Study *study, const Reactions *reactions, cJSON **result,
                         KvsimError *error)
{
    Arena *arena = study->arena;
    const Scenario *scenario = study->scenario;
    if (!scenario_has(scenario, "active-blocks") || !scenario_has(scenario, "burst-blocks")) {
        return FAIL(error,
                    "give requests to measure (--trace FILE or --preset NAME), or the figures "
                    "--kv-blocks, --working-set-blocks, --active-blocks and --burst-blocks");
    }
    Headroom headroom = {0};
    KvsimEngine engine;
    if (!refuse_unused(arena, scenario, "burst-percentile planning-percentile target-hit-rate ttl",
                       "needs requests to measure; figures are taken as they are", error) ||
        !pool_of_figures(arena, scenario, &engine, error) ||
        !read_needs(scenario, &engine, &headroom.needs, error)) {
        return false;
    }
    for (size_t i = 0; i < reactions->count; i++) {
        VECTOR_PUSH(
            arena, &headroom.budgets,
            budget_of(&headroom.needs, reactions->lengths_s[i], (int64_t)reactions->bursts[i]));
    }
    Notes notes = {.arena = arena};
    notes_add(&notes,
              "This is arithmetic on the figures given; with a trace, the marks are tested.");
    note_watermarks(&headroom, &notes);
    *result = result_of(arena, scenario, &headroom);
    notes_to_json(arena, &notes, *result);
    return true;
}

/* ---- From a trace ---- */

static void add_growth(Arena *arena, const ReplicaDemand *demand, const WindowDemand *window,
                       cJSON *object)
{
    const Rolling *active = window->active;
    const double tick_s = ns_to_s(demand->ticks.tick_ns);
    json_add_integer(arena, object, "replica", window->replica);
    json_add_integer(arena, object, "retained_growth_blocks", window->retained_blocks);
    json_add_integer(arena, object, "worst_growth_blocks", active->most.blocks);
    json_add_number(arena, object, "worst_start_s", (double)active->worst_tick * tick_s);
    json_add_integer(arena, object, "rolling_windows", active->growth.total);
    cJSON *growth = json_add_array(arena, object, "growth");
    for (int64_t i = 0; i < active->envelope_count; i++) {
        cJSON *point = json_add_object(arena, growth, NULL);
        json_add_number(arena, point, "time_s",
                        ns_to_s(i * active->envelope_ticks * demand->ticks.tick_ns));
        json_add_integer(arena, point, "blocks", active->envelope[i]);
    }
}

static void add_demand(Arena *arena, const Headroom *headroom, cJSON *result)
{
    const ReplicaDemand *demand = headroom->demand;
    json_add_integer(arena, result, "requests", demand->requests);
    json_add_integer(arena, result, "uncapped_blocks", demand->uncapped_blocks);
    json_add_number(arena, result, "target_hit_rate", demand->target_hit_rate);
    json_add_number(arena, result, "ceiling_hit_rate", demand->ceiling_hit_rate);
    json_add_number(arena, result, "one_hit_share", demand->one_hit_share);
    cJSON *object = cJSON_GetObjectItem(result, "windows")->child;
    for (size_t i = 0; i < headroom->budgets.count; i++, object = object->next) {
        add_growth(arena, demand, &demand->windows[i], object);
    }
    json_add_copy(arena, result, "trials", headroom->trials);
}

static void warn_of_few_windows(Arena *arena, const Scenario *scenario, const ReplicaDemand *demand,
                                Notes *notes)
{
    const double percentile = scenario_number(scenario, "burst-percentile");
    const double needed = percentile < 100 ? round(100 / (100 - percentile)) : 1;
    for (size_t i = 0; i < demand->ticks.window_count; i++) {
        const WindowDemand *window = &demand->windows[i];
        const double separate = floor(demand->duration_s / window->window_s);
        if (window->active->growth.total == 0) {
            notes_warn(notes, "The replay lasts %s, less than one window of %s, which is left out.",
                       show_time(arena, demand->duration_s), show_time(arena, window->window_s));
        } else if (separate < needed) {
            notes_warn(notes,
                       "Too few windows: the replay holds %s of %s end to end, and p%g needs %s. "
                       "That reserve rests on one or two bursts; a longer trace would firm it up.",
                       show_count(arena, separate), show_time(arena, window->window_s), percentile,
                       show_count(arena, needed));
        }
    }
}

static void note_method(Arena *arena, const Plan *plan, const ReplicaDemand *demand, Notes *notes)
{
    notes_add(notes,
              "Only active growth enters the reserve. Retained prefixes give way at once, so "
              "they count in the baseline, as the working set.");
    if (demand->uncapped_blocks > plan->config.engine.kv_blocks) {
        notes_add(notes,
                  "The pool filled, which hides demand, so active blocks were measured in a "
                  "pool of %s.",
                  show_count(arena, (double)demand->uncapped_blocks));
    }
    if (!traffic_facts(plan->traffic)->has_identity &&
        !scenario_has(plan->scenario, "working-set-blocks")) {
        notes_add(notes, "With no prefix identity the working set cannot be told, and is taken as "
                         "0; --working-set-blocks states one.");
    }
    if (demand->target_hit_rate > 0 && !scenario_has(plan->scenario, "target-hit-rate")) {
        notes_add(notes, "The working set was sized to the room that is left, so it always fits. "
                         "To check a hit rate that you need, give --target-hit-rate.");
    }
    if (plan->config.fleet.replicas == 1) {
        notes_add(notes, "With one replica there is no routing to skew.");
    }
    plan_note_first_policy_only(plan, notes);
}

static bool plan_for_trace(Arena *arena, Scenario *scenario, Plan *plan, KvsimError *error)
{
    scenario_default(scenario, "policy", "lru");
    if (!refuse_unused(arena, scenario, "active-blocks burst-blocks",
                       "is for figures alone; with requests it is measured", error) ||
        (scenario_has(scenario, "working-set-blocks") &&
         !refuse_unused(arena, scenario, "target-hit-rate",
                        "cannot go with --working-set-blocks, which states its answer", error)) ||
        !plan_build(arena, scenario, NULL, plan, error)) {
        return false;
    }
    if (scenario_has(scenario, "target-hit-rate") && !(traffic_facts(plan->traffic)->has_identity &&
                                                       plan->config.engine.enable_prefix_caching)) {
        notes_warn(&plan->notes, "--target-hit-rate has no effect without prefix identity and "
                                 "prefix caching.");
    }
    if (plan->config.fleet.door.watermarks.low_blocks > 0) {
        notes_add(&plan->notes, "The marks that were given were set aside, as they hide demand.");
        plan->config.fleet.door.watermarks = (KvsimWatermarks){0};
    }
    return true;
}

static bool settle_budgets(Arena *arena, const Scenario *scenario, ReplicaDemand *demand,
                           Headroom *headroom, KvsimError *error)
{
    headroom->demand = demand;
    headroom->needs.active_blocks = demand->active_blocks;
    if (scenario_has(scenario, "working-set-blocks")) {
        demand->target_hit_rate = NAN;
    } else {
        headroom->needs.working_set_blocks = demand->working_set_blocks;
    }
    for (size_t i = 0; i < demand->ticks.window_count; i++) {
        const WindowDemand *window = &demand->windows[i];
        if (window->active->growth.total > 0) {
            VECTOR_PUSH(arena, &headroom->budgets,
                        budget_of(&headroom->needs, window->window_s, window->burst_blocks));
        }
    }
    return headroom->budgets.count > 0 ||
           FAIL(error,
                "the replay lasts %s, which is less than one --window; give a shorter window "
                "or a longer trace",
                show_time(arena, demand->duration_s));
}

static bool from_trace(const Study *study, const Reactions *reactions, cJSON **result,
                       KvsimError *error)
{
    Arena *arena = study->arena;
    ProgressPart measuring = {&study->progress, 0, MEASURING_SHARE};
    ProgressPart testing = {&study->progress, MEASURING_SHARE, 1};
    cJSON *trials = json_add_array(arena, json_object(arena), "trials");
    Headroom headroom = {.trials = trials};
    Plan plan;
    ReplicaDemand demand;
    if (!plan_for_trace(arena, study->scenario, &plan, error) ||
        !read_needs(plan.scenario, &plan.config.engine, &headroom.needs, error) ||
        !demand_measure(arena, &plan, reactions->lengths_s, reactions->count,
                        progress_of_part(&measuring), &demand, error) ||
        !settle_budgets(arena, plan.scenario, &demand, &headroom, error) ||
        !trials_run(arena, &plan, &demand, &headroom_quickest(&headroom)->watermarks,
                    progress_of_part(&testing), trials, error)) {
        return false;
    }
    *result = result_of(arena, plan.scenario, &headroom);
    plan_describe(arena, &plan, *result);
    provenance_add_files(arena, plan.scenario, *result);
    add_demand(arena, &headroom, *result);
    warn_of_few_windows(arena, plan.scenario, &demand, &plan.notes);
    note_method(arena, &plan, &demand, &plan.notes);
    note_watermarks(&headroom, &plan.notes);
    notes_to_json(arena, &plan.notes, *result);
    return true;
}

bool headroom_study(const Study *study, cJSON **result, KvsimError *error)
{
    Reactions reactions;
    return read_reactions(study->scenario, &reactions, error) &&
           (traffic_is_named(study->scenario) ? from_trace : from_figures)(study, &reactions,
                                                                           result, error);
}
