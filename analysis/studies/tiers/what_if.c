#include "analysis/studies/tiers/what_if.h"

#include <math.h>

#include "analysis/studies/tiers/finding.h"
#include "analysis/studies/tiers/stack_json.h"
#include "sim/base/text.h"

static const double ASSUMED_HIT_RATES[] = {0.25, 0.5, 0.75};

enum {
    QUOTED_RATE = 1
};

/* The GPUs alone, and then for each assumed rate a pair: without DRAM, and with it. */
static bool list_stacks(const TiersContext *context, TierStacks *stacks, KvsimError *error)
{
    TierStack *pair[] = {ARENA_NEW(context->arena, TierStack), NULL};
    StackFamily dram = {.name = "dram", .kind = "dram"};
    if (!family_add(context, &dram, context->options.max_dram_bytes, &pair[1], error)) {
        return false;
    }
    const TrafficFacts *traffic = traffic_facts(context->plan->traffic);
    const bool can_assume = !traffic->generated || traffic->clients == 0;
    VECTOR_PUSH(context->arena, stacks, pair[0]);
    for (size_t i = 0; can_assume && i < 2 * COUNT_OF(ASSUMED_HIT_RATES); i++) {
        const char *rate = text_format(context->arena, "%g", ASSUMED_HIT_RATES[i / 2]);
        VECTOR_PUSH(context->arena, stacks,
                    stack_variant(context, pair[i % 2], "assume-hit-rate", rate));
    }
    return true;
}

static const char *finding_of(const TiersContext *context, const TierStacks *stacks)
{
    Arena *arena = context->arena;
    const Trace *trace = traffic_trace(context->plan->traffic);
    Text text = {.arena = arena};
    text_add(&text, "Cannot tell whether CPU offload or flash would help: these requests have no "
                    "prefix identity, so their reuse is unknown. ");
    text_add(&text,
             trace != NULL && trace_facts(trace)->logged_prompt_tokens > 0
                 ? "The trace logs cached tokens, so run again with --assume-hit-rate logged."
                 : "Log a session id or hash ids with each request, or give your servers' "
                   "hit rate as --assume-hit-rate.");
    if (stacks->count > 1) {
        const TierStack *without = stacks->items[1 + 2 * QUOTED_RATE];
        const TierStack *with = stacks->items[2 + 2 * QUOTED_RATE];
        text_add(&text,
                 " For scale: if %.0f%% of the prompt tokens were reused by made-up conversations, "
                 "adding %s %s.",
                 100 * ASSUMED_HIT_RATES[QUOTED_RATE], stack_phrase(context, with),
                 stack_effect(arena, without, with));
    }
    if (stacks->items[0]->service.misses != 0) {
        text_add(&text, " With no reuse, %s: size the fleet with `kvsim capacity`.",
                 stacks->items[0]->service.reason);
    }
    return text_string(&text);
}

bool what_if_to_json(const TiersContext *context, Progress progress, cJSON *result,
                     KvsimError *error)
{
    Arena *arena = context->arena;
    TierStacks stacks = {0};
    if (!list_stacks(context, &stacks, error) ||
        !stacks_replay(context, &stacks, progress, error)) {
        return false;
    }
    json_add_string(arena, result, "answer", "cannot_tell");
    json_add_string(arena, result, "finding", finding_of(context, &stacks));
    json_add_number(arena, result, "requests", (double)stacks.items[0]->result->requests.offered);
    flow_to_json(context, &(TierFlow){NAN, NAN, NAN}, result);
    stack_to_json(context, stacks.items[0], json_add_object(arena, result, "baseline"));
    cJSON *cases = json_add_array(arena, result, "what_if");
    for (size_t i = 0; i < COUNT_OF(ASSUMED_HIT_RATES) && 2 * i + 2 < stacks.count; i++) {
        cJSON *pair = json_add_object(arena, cases, NULL);
        json_add_number(arena, pair, "assumed_hit_rate", ASSUMED_HIT_RATES[i]);
        stack_to_json(context, stacks.items[2 * i + 1], json_add_object(arena, pair, "alone"));
        stack_to_json(context, stacks.items[2 * i + 2], json_add_object(arena, pair, "with_dram"));
    }
    return true;
}
