#include "analysis/studies/tiers/stack_json.h"

#include <math.h>

void stack_to_json(const TiersContext *context, const TierStack *stack, cJSON *object)
{
    Arena *arena = context->arena;
    cJSON *tiers = json_add_array(arena, object, "tier");
    double bytes = 0;
    for (size_t i = 0; i < stack->tier_count; i++) {
        json_add_string(arena, tiers, NULL, stack->tiers[i]);
        bytes += (double)stack->specs[i].tier.capacity_bytes *
                 stack_tier_copies(context, &stack->specs[i]);
    }
    json_add_number(arena, object, "capacity_bytes", bytes);
    json_add_number(arena, object, "cost_per_month", stack->cost_per_month);
    json_add_number(arena, object, "cost_per_hour", stack->cost_per_hour);
    json_add_number(arena, object, "prefix_hit_rate",
                    stack->rebuilds ? stack->readings.prefix_hit_rate : stack_hit_rate(stack));
    json_add_number(arena, object, "ttft_p95_s", stack_ttft_p95_s(stack));
    json_add_string(arena, object, "missed", stack->service.reason);
}

void flow_to_json(const TiersContext *context, const TierFlow *flow, cJSON *object)
{
    Arena *arena = context->arena;
    const double block_bytes = (double)context->group.config->engine.block_bytes;
    const double mean = flow->read_bytes_per_s + flow->write_bytes_per_s;
    json_add_number(arena, object, "iops", mean / block_bytes);
    json_add_number(arena, object, "write_iops", flow->write_bytes_per_s / block_bytes);
    json_add_number(arena, object, "peak_iops", flow->peak_bytes_per_s / block_bytes);
    json_add_number(arena, object, "bandwidth_bytes_per_s", mean);
    json_add_number(arena, object, "peak_bandwidth_bytes_per_s", flow->peak_bytes_per_s);
}

static void add_latency(const TiersContext *context, const TierReadings *readings, cJSON *object)
{
    Arena *arena = context->arena;
    const double stated_s = context->options.latency_budget_s;
    const double recompute_s = readings->recompute_s.count > 0 ? readings->recompute_s.p95 : NAN;
    const double budget_s = isnan(stated_s) ? recompute_s : stated_s;
    result_add_distribution(arena, object, "added_latency_s", &readings->load_s);
    json_add_number(arena, object, "recompute_p95_s", recompute_s);
    json_add_number(arena, object, "latency_budget_s", budget_s);
    json_add_bool(arena, object, "within_budget", !(readings->load_s.p95 > budget_s));
}

void stack_flows_to_json(const TiersContext *context, const TierStack *stack, cJSON *object)
{
    Arena *arena = context->arena;
    flow_to_json(context, &stack->readings.all, object);
    add_latency(context, &stack->readings, object);
    cJSON *levels = json_add_array(arena, object, "levels");
    for (size_t i = 0; i < stack->tier_count; i++) {
        const TierSpec *spec = &stack->specs[i];
        const bool is_slowed = stack->rebuilds && i + 1 == stack->tier_count;
        cJSON *level = json_add_object(arena, levels, NULL);
        json_add_string(arena, level, "kind", spec->kind);
        json_add_number(arena, level, "links", stack_tier_copies(context, spec));
        json_add_number(arena, level, "limit_bytes_per_s",
                        spec->tier.bandwidth_bytes_per_s * stack_tier_copies(context, spec) *
                            (is_slowed ? context->options.rebuild_share : 1));
        json_add_number(arena, level, "price_per_gib_month", spec->price_per_gib_month);
        json_add_number(arena, level, "link_price_per_month", spec->link_price_per_month);
        json_add_number(arena, level, "included_bytes", spec->included_bytes);
        flow_to_json(context, &stack->readings.levels[i], level);
    }
}
