#include "analysis/studies/headroom/verdict.h"

#include <math.h>

#include "analysis/common/units.h"
#include "analysis/studies/headroom/prefixes.h"
#include "scenarios/fleet/tiers.h"

/* Chance alone seldom leaves one pool needing this many times what the others do. */
static const double UNEVEN_NEED = 1.5;

static bool start_group(const Plan *plan, const HeadroomOptions *options, size_t index,
                        GroupHeadroom *group, KvsimError *error)
{
    const ReplicaGroup replicas = plan_group(plan, index);
    const KvsimEngine *engine = &replicas.config->engine;
    *group = (GroupHeadroom){.replicas = replicas,
                             .needs = {.pool_blocks = engine->kv_blocks,
                                       .allowance = options->allowance,
                                       .block_bytes = engine->block_bytes > 0
                                                          ? (double)group_block_bytes(&replicas)
                                                          : options->block_bytes}};
    return isnan(options->block_bytes) || engine->block_bytes == 0 ||
           FAIL(error,
                "--block-bytes cannot go with --model or --kv-bytes-per-token, which give it");
}

static void find_tightest(GroupHeadroom *group)
{
    group->tightest = group->budgets.items;
    for (size_t i = 1; i < group->budgets.count; i++) {
        const PoolBudget *budget = &group->budgets.items[i];
        group->tightest =
            budget->slack_blocks < group->tightest->slack_blocks ? budget : group->tightest;
    }
}

static GrowthSource source_of(const GroupHeadroom *group)
{
    const PoolNeeds *needs = &group->needs;
    if (group->demand->unevenness >= UNEVEN_NEED) {
        return GROWTH_UNEVEN_ROUTING;
    }
    if (group->demand->one_hit_share > 0.5 &&
        needs->working_set_blocks > needs->active_blocks + group->tightest->reserve_blocks) {
        return GROWTH_ONE_HIT_PREFIXES;
    }
    return share_of((double)group->worst_growth.output_blocks, (double)group->worst_growth.blocks) >
                   0.5
               ? GROWTH_LONG_DECODES
               : GROWTH_LONG_PREFILLS;
}

static bool settle_group(Arena *arena, const FleetDemand *fleet, size_t index, GroupHeadroom *group,
                         KvsimError *error)
{
    const PoolDemand *demand = &fleet->groups[index];
    if (!start_group(fleet->plan, fleet->options, index, group, error)) {
        return false;
    }
    group->demand = demand;
    group->needs.active_blocks = demand->active_blocks;
    group->needs.working_set_blocks = demand->working_set_blocks;
    for (size_t i = 0; i < fleet->options->window_count; i++) {
        const WindowDemand *window = &demand->windows[i];
        if (window->active != NULL && window->active->growth.total > 0) {
            VECTOR_PUSH(arena, &group->budgets,
                        budget_of(&group->needs, window->window_s, window->burst_blocks));
        }
    }
    if (group->budgets.count == 0) {
        return FAIL(error,
                    "the traffic lasts %s, which is less than one --window; give a shorter window "
                    "or a longer trace",
                    show_time(arena, active_time_s(fleet->uncapped)));
    }
    find_tightest(group);
    group->worst_growth = demand->windows[group->tightest - group->budgets.items].active->worst;
    group->source = source_of(group);
    return true;
}

bool headroom_measure(Arena *arena, const Plan *plan, const HeadroomOptions *options,
                      Progress progress, Headroom *headroom, KvsimError *error)
{
    FleetDemand *demand = ARENA_NEW(arena, FleetDemand);
    *headroom = (Headroom){.plan = plan, .demand = demand, .group_count = plan_group_count(plan)};
    bool measured = demand_measure(arena, plan, options, progress, demand, error) &&
                    prefixes_measure_working_set(arena, demand, error);
    for (size_t i = 0; measured && i < headroom->group_count; i++) {
        measured = settle_group(arena, demand, i, &headroom->groups[i], error);
    }
    return measured;
}

bool headroom_from_figures(Arena *arena, const Plan *plan, const HeadroomOptions *options,
                           int64_t active_blocks, Headroom *headroom, KvsimError *error)
{
    *headroom = (Headroom){.plan = plan, .group_count = 1};
    GroupHeadroom *group = headroom->groups;
    if (!start_group(plan, options, 0, group, error)) {
        return false;
    }
    group->needs.active_blocks = active_blocks;
    group->needs.working_set_blocks =
        isnan(options->working_set_blocks) ? 0 : (int64_t)options->working_set_blocks;
    for (size_t i = 0; i < options->window_count; i++) {
        VECTOR_PUSH(
            arena, &group->budgets,
            budget_of(&group->needs, options->windows_s[i], (int64_t)options->burst_blocks[i]));
    }
    find_tightest(group);
    return true;
}

static double slack_share(const GroupHeadroom *group)
{
    return share_of((double)group->tightest->slack_blocks, (double)group->needs.pool_blocks);
}

const GroupHeadroom *headroom_tightest(const Headroom *headroom)
{
    const GroupHeadroom *last = &headroom->groups[headroom->group_count - 1];
    return slack_share(last) < slack_share(headroom->groups) ? last : headroom->groups;
}

bool headroom_fits(const Headroom *headroom)
{
    return headroom_tightest(headroom)->tightest->slack_blocks >= 0;
}

bool group_misses_hit_rate(const GroupHeadroom *group)
{
    return group->demand != NULL &&
           group->demand->target_hit_rate > group->demand->ceiling_hit_rate;
}

double headroom_cost_per_month(const Headroom *headroom)
{
    double per_hour = 0;
    for (size_t i = 0; i < plan_group_count(headroom->plan); i++) {
        const ReplicaGroup group = plan_group(headroom->plan, i);
        per_hour +=
            scenario_number_or(group.scenario, "gpu-price", NAN) * (double)group_gpus(&group);
    }
    return per_hour * HOURS_PER_MONTH;
}
