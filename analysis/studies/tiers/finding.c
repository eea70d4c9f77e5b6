#include "analysis/studies/tiers/finding.h"

#include <math.h>
#include <string.h>

#include "analysis/common/caveats.h"
#include "analysis/common/units.h"
#include "sim/base/text.h"

static const char *tier_title(const TierSpec *spec)
{
    if (strcmp(spec->kind, "dram") == 0) {
        return spec->tier.fleet_wide ? "shared DRAM" : "CPU offload";
    }
    return spec->tier.fleet_wide ? "shared flash" : "local flash";
}

const char *stack_phrase(const TiersContext *context, const TierStack *stack)
{
    Text text = {.arena = context->arena};
    for (size_t i = 0; i < stack->tier_count; i++) {
        const TierSpec *spec = &stack->specs[i];
        text_add(&text, "%s%s of %s", i > 0 ? " and " : "",
                 show_bytes(text.arena, (double)spec->tier.capacity_bytes), tier_title(spec));
        if (!spec->tier.fleet_wide && context->pools > 1 &&
            (i + 1 == stack->tier_count || spec[1].tier.fleet_wide)) {
            text_add(&text, " on each %s", tiers_pool_owner(context));
        }
    }
    return stack->tier_count > 0 ? text_string(&text) : "no tier";
}

const char *stack_effect(Arena *arena, const TierStack *before, const TierStack *after)
{
    return text_format(
        arena, "takes the hit rate from %s to %s and p95 TTFT from %s to %s",
        show_share(arena, stack_hit_rate(before)), show_share(arena, stack_hit_rate(after)),
        show_time(arena, stack_ttft_p95_s(before)), show_time(arena, stack_ttft_p95_s(after)));
}

const char *stack_cost_assumptions(const TiersContext *context, const TierStack *stack)
{
    Arena *arena = context->arena;
    Text text = {.arena = arena};
    for (size_t i = 0; i < stack->tier_count; i++) {
        const TierSpec *spec = &stack->specs[i];
        text_add(&text, i > 0 ? ", and that " : "The cost assumes that ");
        if (spec->included_bytes > 0) {
            text_add(&text, "each %s already has %s to spare for %s, beyond which it",
                     tiers_pool_owner(context), show_bytes(arena, spec->included_bytes),
                     tier_title(spec));
        } else {
            text_add(&text, "%s", tier_title(spec));
        }
        text_add(&text, " costs %s a GiB a month", show_money(arena, spec->price_per_gib_month));
        if (spec->link_price_per_month > 0) {
            const double bandwidth = spec->tier.bandwidth_bytes_per_s;
            text_add(&text, " plus %s for the %s that serve %s/s",
                     show_money(arena, spec->link_price_per_month * bandwidth / 1e9),
                     spec->tier.fleet_wide ? "hosts and links" : "drives and links",
                     show_bytes_si(arena, bandwidth));
        }
    }
    text_add(&text, ".");
    return text_string(&text);
}

static const char *cost_phrase(Arena *arena, const TierStack *stack)
{
    return stack->cost_per_month > 0
               ? text_format(arena, "%s a month", show_money(arena, stack->cost_per_month))
               : "nothing more";
}

static void say_worth(Text *text, const TiersContext *context, const TierChoice *choice)
{
    Arena *arena = text->arena;
    const double break_even = choice_break_even_price(context, choice);
    const double price = context->options.gpu_price;
    const int32_t saved_gpus = choice_saved_gpus(context, choice);
    text_add(text, " This stack costs %s", cost_phrase(arena, choice->examined));
    if (isinf(break_even)) {
        text_add(text, " and spares no prefill");
    } else if (saved_gpus > 0) {
        text_add(text, ", and with it %s meet the SLO where %d are needed without",
                 show_counted(arena, choice->replicas_with,
                              context->group.role == KVSIM_ROLE_PREFILL ? "prefiller" : "replica"),
                 choice->replicas_without);
    } else {
        text_add(text, " and frees the prefill time of %s GPUs for other work",
                 show_number(arena, choice->spared_gpus));
    }
    if (isfinite(break_even) && !isnan(price)) {
        text_add(text, ", which is worth %s a month at %s a GPU-hour%s",
                 show_money(arena, (saved_gpus > 0 ? saved_gpus : choice->spared_gpus) * price *
                                       HOURS_PER_MONTH),
                 show_money(arena, price),
                 price < break_even && choice->kind == CHOICE_TIER
                     ? ", so on cost alone recomputing would be the better buy"
                     : "");
    } else if (isfinite(break_even) && break_even > 0) {
        text_add(text, ", so it pays only if a GPU costs over %s an hour",
                 show_money(arena, break_even));
    }
    text_add(text, ". %s", stack_cost_assumptions(context, choice->examined));
}

static void say_tier(Text *text, const TiersContext *context, const TierChoice *choice)
{
    Arena *arena = text->arena;
    const int32_t saved_gpus = choice_saved_gpus(context, choice);
    text_add(text, "Add %s", stack_phrase(context, choice->examined));
    if (saved_gpus > 0) {
        text_add(text, ": it saves %s", show_counted(arena, saved_gpus, "GPU"));
    } else if (choice->alone->service.misses != 0) {
        text_add(text, ": without it, %s", choice->alone->service.reason);
    }
    text_add(text, ". In a replay it %s.", stack_effect(arena, choice->alone, choice->examined));
    if (choice->not_worth_it != NULL) {
        text_add(text, " Buying more does not pay: %s would hit %s, for %s.",
                 stack_phrase(context, choice->not_worth_it),
                 show_share(arena, stack_hit_rate(choice->not_worth_it)),
                 cost_phrase(arena, choice->not_worth_it));
    } else {
        text_add(text, " It is the cheapest stack that reaches a hit rate of %s%s%s.",
                 show_share(arena, choice->target_hit_rate),
                 context->plan->slos.count > 0 ? " and meets the SLO" : "",
                 choice->has_headroom ? ", with headroom added" : "");
    }
    say_worth(text, context, choice);
}

static void say_out_of_reach(Text *text, const TiersContext *context, const TierChoice *choice)
{
    Arena *arena = text->arena;
    const TierStack *stack = choice->examined;
    if (stack->service.misses != 0) {
        text_add(text,
                 "No stack gives good service on this fleet: even with %s, %s. Size the fleet "
                 "first, with `kvsim capacity`. That stack %s.",
                 stack_phrase(context, stack), stack->service.reason,
                 stack_effect(arena, choice->alone, stack));
    } else {
        text_add(text, "No stack reaches a hit rate of %s. The best, %s, %s.",
                 show_share(arena, choice->target_hit_rate), stack_phrase(context, stack),
                 stack_effect(arena, choice->alone, stack));
    }
}

static void say_dram(Text *text, const TiersContext *context, const TierChoice *choice)
{
    Arena *arena = text->arena;
    const TierStack *dram = choice->dram;
    const TierStack *examined = choice->examined;
    const bool was_said = examined->tier_count == 1 &&
                          strcmp(examined->specs[0].kind, "dram") == 0 &&
                          choice->kind != CHOICE_NONE_NEEDED;
    if (dram == NULL || was_said) {
        return;
    }
    if (stack_hit_rate(dram) - stack_hit_rate(choice->alone) < TELLING_GAIN) {
        text_add(text,
                 " CPU offload alone, up to %s for each %s, adds under one point of hit rate.",
                 show_bytes(arena, context->options.max_dram_bytes), tiers_pool_owner(context));
    } else {
        text_add(text, " CPU offload alone, at %s for each %s, costs %s and %s.",
                 show_bytes(arena, dram->usable_bytes), tiers_pool_owner(context),
                 cost_phrase(arena, dram), stack_effect(arena, choice->alone, dram));
    }
}

static void say_routing(Text *text, const TiersContext *context, const TierChoice *choice)
{
    const TierStack *rerouted = choice->rerouted;
    if (rerouted != NULL) {
        text_add(text,
                 " Change the router before you buy: %s scatters each prefix over the fleet, and "
                 "with %s, %s %s.",
                 context->group.config->fleet.router, stack_phrase(context, rerouted),
                 tiers_flag(text->arena, context, "router", rerouted->value),
                 stack_effect(text->arena, choice->dram != NULL ? choice->dram : choice->alone,
                              rerouted));
    }
}

const char *choice_finding(const TiersContext *context, const TierChoice *choice)
{
    Arena *arena = context->arena;
    const double assumed_hit_rate = traffic_facts(context->plan->traffic)->assumed_hit_rate;
    Text text = {.arena = arena};
    switch (choice->kind) {
    case CHOICE_TIER:
        say_tier(&text, context, choice);
        break;
    case CHOICE_NONE_NEEDED:
        text_add(&text, "Add no tier: the GPUs alone hit %s, which meets the target of %s%s.",
                 show_share(arena, stack_hit_rate(choice->alone)),
                 show_share(arena, choice->target_hit_rate),
                 context->plan->slos.count > 0 ? " and the SLO" : "");
        break;
    case CHOICE_RECOMPUTE:
        text_add(&text,
                 "Add no tier: recomputing is the better buy. The cheapest useful stack, %s, %s.",
                 stack_phrase(context, choice->examined),
                 stack_effect(arena, choice->alone, choice->examined));
        say_worth(&text, context, choice);
        break;
    case CHOICE_OUT_OF_REACH:
        say_out_of_reach(&text, context, choice);
        break;
    }
    if (traffic_starts_cold(&context->cache.lru) ||
        replay_is_too_short(context->plan, choice->examined->result)) {
        text_add(&text, " " TOO_SHORT_SENTENCE);
    }
    say_dram(&text, context, choice);
    say_routing(&text, context, choice);
    if (assumed_hit_rate > 0) {
        text_add(&text, " This rests on made-up conversations with an assumed hit rate of %s.",
                 show_share(arena, assumed_hit_rate));
    }
    return text_string(&text);
}
