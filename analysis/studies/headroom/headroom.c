#include "analysis/studies/headroom/headroom.h"

#include <math.h>

#include "analysis/common/caveats.h"
#include "analysis/common/provenance.h"
#include "analysis/common/units.h"
#include "analysis/studies/headroom/advice_json.h"
#include "analysis/studies/headroom/prefixes.h"
#include "scenarios/parse/unused.h"

/* About how much of the study is done after measuring, and after the trials. */
static const double MEASURING_DONE = 0.2, TRIALS_DONE = 0.7;

static void note_watermarks(const GroupHeadroom *group, Notes *notes)
{
    const PoolBudget *quickest = group->budgets.items;
    if (quickest->watermarks.low_blocks > 0 && !quickest->watermarks_keep_working_set) {
        notes_add(notes, "The pool cannot hold the working set beside the reserve, so the "
                         "watermarks guard the reserve alone.");
    } else if (quickest->watermarks.low_blocks > 0 && quickest->slack_blocks < 0) {
        notes_add(
            notes,
            "With no slack, the watermarks will shed load at busy times, and not only in bursts.");
    }
}

static bool from_figures(const Study *study, const HeadroomOptions *options, cJSON **result,
                         KvsimError *error)
{
    Arena *arena = study->arena;
    const Scenario *scenario = study->scenario;
    if (!scenario_has(scenario, "active-blocks") || !scenario_has(scenario, "burst-blocks")) {
        return FAIL(error,
                    "give requests to measure (--trace FILE or --preset NAME), or the figures "
                    "--kv-blocks, --working-set-blocks, --active-blocks and --burst-blocks");
    }
    Scenario *timeless = scenario_copy(arena, scenario);
    if (!scenario_has(scenario, "model") || !scenario_has(scenario, "gpu")) {
        scenario_default(timeless, "step-time", "1"); /* nothing is replayed */
    }
    HeadroomAdvice advice = {0};
    Plan plan;
    if (!refuse_unused(arena, scenario,
                       "burst-percentile planning-percentile target-hit-rate ttl prefill-replicas",
                       "needs requests to measure; figures are taken as they are", error) ||
        !plan_configure(arena, timeless, &plan, error) ||
        !headroom_from_figures(arena, &plan, options, scenario_integer(scenario, "active-blocks"),
                               &advice.headroom, error)) {
        return false;
    }
    Notes notes = {.arena = arena};
    notes_add(&notes,
              "This is arithmetic on the figures given; with a trace, the watermarks are tested.");
    warn_of_replay_options(scenario, "replicas gpu-price", &notes);
    note_watermarks(advice.headroom.groups, &notes);
    *result = result_create(arena, "headroom", scenario);
    advice_to_json(arena, &advice, *result);
    notes_to_json(arena, &notes, *result);
    return true;
}

static void warn_of_few_windows(Arena *arena, const FleetDemand *demand, Notes *notes)
{
    const double percentile = demand->options->burst_percentile;
    const double needed = percentile < 100 ? round(100 / (100 - percentile)) : 1;
    const double duration_s = active_time_s(demand->uncapped);
    for (size_t i = 0; i < demand->ticks.window_count; i++) {
        const WindowDemand *window = &demand->groups[0].windows[i];
        const double separate = floor(duration_s / window->window_s);
        if (window->active->growth.total == 0) {
            notes_warn(notes,
                       "The traffic lasts %s, less than one window of %s, which is left out.",
                       show_time(arena, duration_s), show_time(arena, window->window_s));
        } else if (separate < needed) {
            notes_warn(notes,
                       "Too few windows: the replay holds %s of %s end to end, and p%g needs %s. "
                       "That reserve rests on one or two bursts; a longer trace would firm it up.",
                       show_count(arena, separate), show_time(arena, window->window_s), percentile,
                       show_count(arena, needed));
        }
    }
}

static void note_method(Arena *arena, const FleetDemand *demand, Notes *notes)
{
    const Plan *plan = demand->plan;
    const HeadroomOptions *options = demand->options;
    notes_add(notes, "Only active growth enters the reserve. Retained prefixes give way at once, "
                     "so they count in the baseline, as the working set.");
    caveats_of_idle_time(notes, demand->uncapped);
    if (demand->groups[0].traffic_share < 1) {
        notes_add(notes,
                  "A pool is nearly empty for %s of the time. That time is left out, so its "
                  "percentiles are over the time that has traffic.",
                  show_share(arena, 1 - demand->groups[0].traffic_share));
    }
    if (demand->groups[0].uncapped_blocks > plan->config.engine.kv_blocks) {
        notes_add(notes,
                  "A pool filled, which hides demand, so active blocks were measured in pools %s "
                  "times as large.",
                  show_count(arena, (double)demand->groups[0].uncapped_blocks /
                                        (double)plan->config.engine.kv_blocks));
    }
    if (!traffic_facts(plan->traffic)->has_identity && isnan(options->working_set_blocks)) {
        notes_add(notes, "With no prefix identity the working set cannot be told, and is taken as "
                         "0; --working-set-blocks states one.");
    }
    if (demand->groups[plan_group_count(plan) - 1].target_hit_rate > 0 &&
        isnan(options->target_hit_rate)) {
        notes_add(notes, "The working set was sized to the room that is left, so it always fits. "
                         "To check a hit rate that you need, give --target-hit-rate.");
    }
    if (demand->real->pools.count == 1) {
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
        notes_add(&plan->notes,
                  "The watermarks that were given were set aside, as they hide demand.");
        plan->config.fleet.door.watermarks = (KvsimWatermarks){0};
    }
    return true;
}

static bool from_trace(const Study *study, const HeadroomOptions *options, cJSON **result,
                       KvsimError *error)
{
    Arena *arena = study->arena;
    ProgressPart measuring = {&study->progress, 0, MEASURING_DONE};
    ProgressPart testing = {&study->progress, MEASURING_DONE, TRIALS_DONE};
    ProgressPart remedying = {&study->progress, TRIALS_DONE, 1};
    HeadroomAdvice advice = {0};
    Headroom *headroom = &advice.headroom;
    Plan plan;
    if (!plan_for_trace(arena, study->scenario, &plan, error) ||
        !headroom_measure(arena, &plan, options, progress_of_part(&measuring), headroom, error)) {
        return false;
    }
    for (size_t group = 0; group < headroom->group_count; group++) {
        if (!prefixes_measure_retained(arena, headroom->demand, group, error)) {
            return false;
        }
    }
    advice.trials = (WatermarkTrials){.demand = headroom->demand,
                                      .watermarks = &headroom->groups[0].budgets.items->watermarks};
    if (!trials_run(arena, &advice.trials, progress_of_part(&testing), error) ||
        !headroom_remedies_try(arena, headroom, progress_of_part(&remedying), &advice.remedies,
                               error)) {
        return false;
    }
    *result = result_create(arena, "headroom", plan.scenario);
    advice_to_json(arena, &advice, *result);
    plan_describe(arena, &plan, *result);
    provenance_add_files(arena, plan.scenario, *result);
    warn_of_few_windows(arena, headroom->demand, &plan.notes);
    note_method(arena, headroom->demand, &plan.notes);
    note_watermarks(headroom->groups, &plan.notes);
    notes_to_json(arena, &plan.notes, *result);
    return true;
}

bool headroom_study(const Study *study, cJSON **result, KvsimError *error)
{
    HeadroomOptions options;
    return headroom_options_read(study->scenario, &options, error) &&
           (traffic_is_named(study->scenario) ? from_trace : from_figures)(study, &options, result,
                                                                           error);
}
