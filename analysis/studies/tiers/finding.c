/* The tiers study's sentences. Declared in choice.h. */
#include <math.h>

#include "analysis/common/units.h"
#include "analysis/studies/tiers/choice.h"
#include "sim/base/text.h"

/* A gain in hit rate under this is not worth a sentence, or a purchase. */
static const double TELLING_GAIN = 0.01;

static const char *ttft_of(Arena *arena, const TierStack *stack)
{
    return show_time(arena, json_number_at(stack->run, "ttft_s.p95", NAN));
}

static const char *effect_of(Arena *arena, const TierChoice *choice, const TierStack *stack)
{
    return text_format(arena, "takes the hit rate from %s to %s and p95 TTFT from %s to %s",
                       show_share(arena, stack_hit_rate(choice->alone)),
                       show_share(arena, stack_hit_rate(stack)), ttft_of(arena, choice->alone),
                       ttft_of(arena, stack));
}

static void say_worth(Text *text, const Scenario *scenario, const TierChoice *choice)
{
    Arena *arena = text->arena;
    const double break_even = choice_break_even_price(choice);
    const double price = scenario_number(scenario, "gpu-price");
    text_add(text, " It costs %s a month", show_number(arena, choice->examined->cost_per_month));
    if (isinf(break_even)) {
        text_add(text, " and spares no prefill.");
        return;
    }
    text_add(text, " and spares the prefill of %s GPUs", show_number(arena, choice->spared_gpus));
    if (!scenario_has(scenario, "gpu-price")) {
        text_add(text, ", so recomputing is the better buy only if a GPU costs under %s an hour.",
                 show_number(arena, break_even));
    } else {
        text_add(text, ", worth %s a month%s.",
                 show_number(arena, choice->spared_gpus * price * HOURS_PER_MONTH),
                 price < break_even && choice->kind == CHOICE_TIER
                     ? ", so on cost alone recomputing would be the better buy"
                     : "");
    }
}

static void say_out_of_reach(Text *text, const TierChoice *choice)
{
    Arena *arena = text->arena;
    const TierStack *stack = choice->examined;
    if (stack->service.misses != 0) {
        text_add(
            text,
            "No stack gives good service on this fleet: even with %s, %s. Size the fleet first, "
            "with `kvsim capacity`. That stack %s.",
            stack_options(arena, stack), stack->service.reason, effect_of(arena, choice, stack));
    } else {
        text_add(text,
                 "No stack reaches a hit rate of %s: lower --target-hit-rate. The best, %s, %s.",
                 show_share(arena, choice->target_hit_rate), stack_options(arena, stack),
                 effect_of(arena, choice, stack));
    }
}

static void say_dram(Text *text, const TierCandidates *candidates, const TierChoice *choice)
{
    Arena *arena = text->arena;
    const TierStack *dram = choice->dram;
    if (dram == NULL ||
        (stack_is_of(choice->examined, "dram") && choice->kind != CHOICE_NONE_NEEDED)) {
        return;
    }
    if (stack_hit_rate(dram) - stack_hit_rate(choice->alone) < TELLING_GAIN) {
        text_add(text, " CPU offload alone, up to %s a replica, adds under one point of hit rate.",
                 show_bytes(arena, candidates->max_dram_bytes));
    } else {
        text_add(text, " CPU offload alone (%s, %s a month) %s.", stack_options(arena, dram),
                 show_number(arena, dram->cost_per_month), effect_of(arena, choice, dram));
    }
}

const char *choice_finding(const TierCandidates *candidates, const TierChoice *choice)
{
    Arena *arena = candidates->context->arena;
    const Plan *plan = candidates->context->plan;
    const TierStack *stack = choice->examined;
    const char *hit_rate = show_share(arena, choice->target_hit_rate);
    const char *and_slo = plan->slos.count > 0 ? " and the SLO" : "";
    Text text = {.arena = arena};
    switch (choice->kind) {
    case CHOICE_TIER:
        text_add(&text,
                 "Add %s, the cheapest stack that meets a hit rate of %s%s%s: in a replay it %s.",
                 stack_options(arena, stack), hit_rate, and_slo,
                 choice->has_headroom ? ", plus headroom" : "", effect_of(arena, choice, stack));
        say_worth(&text, plan->scenario, choice);
        break;
    case CHOICE_NONE_NEEDED:
        text_add(&text,
                 "Add no tier: the GPUs alone hit %s, which meets the target of %s%s, so "
                 "recomputing the rest is the better buy.",
                 show_share(arena, stack_hit_rate(choice->alone)), hit_rate, and_slo);
        break;
    case CHOICE_RECOMPUTE:
        text_add(&text,
                 "Add no tier: recomputing is the better buy. The cheapest useful stack, %s, %s.",
                 stack_options(arena, stack), effect_of(arena, choice, stack));
        say_worth(&text, plan->scenario, choice);
        break;
    case CHOICE_OUT_OF_REACH:
        say_out_of_reach(&text, choice);
        break;
    }
    say_dram(&text, candidates, choice);
    if (traffic_facts(plan->traffic)->assumed_hit_rate > 0) {
        text_add(&text, " This rests on made-up conversations with an assumed hit rate of %s.",
                 show_share(arena, traffic_facts(plan->traffic)->assumed_hit_rate));
    }
    return text_string(&text);
}
