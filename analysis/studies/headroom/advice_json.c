#include "analysis/studies/headroom/advice_json.h"

static void add_growth(Arena *arena, const Ticks *ticks, const WindowDemand *window, cJSON *object)
{
    const RollingWindow *active = window->active;
    json_add_integer(arena, object, "replica", window->pool);
    json_add_integer(arena, object, "retained_growth_blocks", window->retained_blocks);
    json_add_integer(arena, object, "worst_growth_blocks", active->worst.blocks);
    json_add_number(arena, object, "worst_start_s",
                    (double)active->worst_tick * ns_to_s(ticks->tick_ns));
    json_add_integer(arena, object, "rolling_windows", active->growth.total);
    cJSON *growth = json_add_array(arena, object, "growth");
    for (int64_t i = 0; i < active->envelope_count; i++) {
        cJSON *point = json_add_object(arena, growth, NULL);
        json_add_number(arena, point, "time_s",
                        ns_to_s(i * active->envelope_ticks * ticks->tick_ns));
        json_add_integer(arena, point, "blocks", active->envelope[i]);
    }
}

static void add_group(Arena *arena, const Headroom *headroom, const GroupHeadroom *group,
                      cJSON *object)
{
    static const char *const sources[] = {[GROWTH_UNEVEN_ROUTING] = "uneven_routing",
                                          [GROWTH_ONE_HIT_PREFIXES] = "one_hit_prefixes",
                                          [GROWTH_LONG_DECODES] = "long_decodes",
                                          [GROWTH_LONG_PREFILLS] = "long_prefills"};
    const PoolNeeds *needs = &group->needs;
    const PoolDemand *demand = group->demand;
    json_add_integer(arena, object, "kv_blocks", needs->pool_blocks);
    json_add_number(arena, object, "block_bytes", needs->block_bytes);
    json_add_integer(arena, object, "working_set_blocks", needs->working_set_blocks);
    json_add_integer(arena, object, "active_blocks", needs->active_blocks);
    if (group == headroom->groups && group->budgets.items->watermarks.low_blocks > 0) {
        watermarks_to_json(arena, needs, group->budgets.items,
                           json_add_object(arena, object, "marks"));
    }
    cJSON *windows = json_add_array(arena, object, "windows");
    for (size_t i = 0; i < group->budgets.count; i++) {
        PoolBudget budget = group->budgets.items[i];
        budget.watermarks = group == headroom->groups ? budget.watermarks : (KvsimWatermarks){0};
        cJSON *window = json_add_object(arena, windows, NULL);
        budget_to_json(arena, needs, &budget, window);
        if (demand != NULL) {
            add_growth(arena, &headroom->demand->ticks, &demand->windows[i], window);
        }
    }
    if (demand == NULL) {
        return;
    }
    json_add_string(arena, object, "growth_source", sources[group->source]);
    cJSON *overload = json_add_object(arena, object, "overload");
    json_add_number(arena, overload, "longest_s", demand->longest_overload_s);
    json_add_bool(arena, overload, "outlasts_window",
                  headroom->demand->uncapped->overloaded || advice_outlasted(group) != NULL);
    json_add_integer(arena, object, "uncapped_blocks", demand->uncapped_blocks);
    json_add_number(arena, object, "target_hit_rate", demand->target_hit_rate);
    json_add_number(arena, object, "ceiling_hit_rate", demand->ceiling_hit_rate);
    json_add_number(arena, object, "one_hit_share", demand->one_hit_share);
}

void advice_to_json(Arena *arena, const HeadroomAdvice *advice, cJSON *result)
{
    const Headroom *headroom = &advice->headroom;
    const GroupHeadroom *last = &headroom->groups[headroom->group_count - 1];
    json_add_string(arena, result, "finding", advice_finding(arena, advice));
    result_set_passed(arena, result, headroom_fits(headroom) && !group_misses_hit_rate(last));
    json_add_number(arena, result, "cost_per_month", headroom_cost_per_month(headroom));
    add_group(arena, headroom, headroom->groups, result);
    if (headroom->group_count > 1) {
        add_group(arena, headroom, last, json_add_object(arena, result, "prefill"));
    }
    if (headroom->demand != NULL) {
        json_add_integer(arena, result, "requests", headroom->demand->uncapped->requests.offered);
        json_add_number(arena, result, "idle_s", headroom->demand->uncapped->idle_s);
        json_add_string(arena, result, "remedy", advice_remedy(arena, advice));
        headroom_remedies_to_json(arena, &advice->remedies,
                                  json_add_array(arena, result, "remedies"));
        trials_to_json(arena, &advice->trials, json_add_array(arena, result, "trials"));
    }
}
