#include "analysis/studies/tiers/stack.h"

#include <math.h>

#include "analysis/common/cost.h"
#include "analysis/common/units.h"
#include "sim/base/text.h"

typedef struct {
    const TiersContext *context;
    TierStacks waiting;
} StackTasks;

/* The traffic up to some time. Followers go on, as only a replay tells when they arrive. */
typedef struct {
    KvsimSource whole;
    int64_t until_ns;
} EarlyTraffic;

double stack_tier_copies(const TiersContext *context, const TierSpec *spec)
{
    return spec->tier.fleet_wide ? 1 : context->pools;
}

bool stack_add_tier(const TiersContext *context, TierStack *stack, const char *tier,
                    KvsimError *error)
{
    TierSpec *spec = &stack->specs[stack->tier_count];
    stack->tiers[stack->tier_count++] = tier;
    if (!tier_parse(context->arena, tier, context->group.hardware, spec, error)) {
        return false;
    }
    stack->cost_per_month += tier_cost_per_month(spec) * stack_tier_copies(context, spec);
    return true;
}

TierStack *stack_variant(const TiersContext *context, const TierStack *stack, const char *option,
                         const char *value)
{
    TierStack *variant = ARENA_NEW(context->arena, TierStack);
    *variant = *stack;
    variant->option = option;
    variant->value = value;
    variant->is_metered = false;
    variant->result = NULL;
    return variant;
}

static bool plan_stack(Arena *arena, const TiersContext *context, const TierStack *stack,
                       Plan *plan, KvsimError *error)
{
    Scenario *scenario = scenario_copy(arena, context->plan->scenario);
    const char *option = tiers_option_name(arena, context, "tier");
    bool set =
        scenario_set(scenario, "tier", NULL, error) && scenario_set(scenario, option, NULL, error);
    for (size_t i = 0; set && i < stack->tier_count; i++) {
        set = scenario_add(scenario, option, stack->tiers[i], error);
    }
    return set &&
           (stack->option == NULL || scenario_set(scenario, stack->option, stack->value, error)) &&
           plan_build(arena, scenario, context->plan->traffic, plan, error);
}

/* Halfway through the time that has traffic. */
static int64_t halfway_ns(const ArrivalSpan *span)
{
    int64_t time_ns = span->first_ns + arrival_span_active_ns(span) / 2;
    for (size_t i = 0; i < span->idle.count && span->idle.items[i].from_ns <= time_ns; i++) {
        time_ns += span->idle.items[i].until_ns - span->idle.items[i].from_ns;
    }
    return time_ns;
}

/* Returns the time of the failure. */
static int64_t fail_lowest_tier(Arena *arena, const TiersContext *context, const TierStack *stack,
                                Plan *plan)
{
    KvsimConfig *config =
        plan->prefillers != NULL ? plan_unshare_prefillers(arena, plan) : &plan->config;
    KvsimTier *lowest = &config->tiers[stack->tier_count - 1];
    lowest->fail_ns = halfway_ns(&context->span);
    lowest->rebuild_ns = context->options.rebuild_ns;
    lowest->rebuild_bandwidth_share = context->options.rebuild_share;
    return lowest->fail_ns;
}

static KvsimNext early_next(void *context, KvsimRequest *request, KvsimError *error)
{
    const EarlyTraffic *traffic = context;
    const KvsimNext next = source_next(&traffic->whole, request, error);
    return next == KVSIM_NEXT_REQUEST && !request->follows &&
                   request->arrival_ns > traffic->until_ns
               ? KVSIM_NEXT_END
               : next;
}

static bool early_rewind(void *context, KvsimError *error)
{
    const EarlyTraffic *traffic = context;
    return traffic->whole.rewind(traffic->whole.context, error);
}

static void judge_stack(Arena *arena, const TiersContext *context, TierStack *stack)
{
    const double budget_s = context->options.latency_budget_s;
    const double added_s = stack->readings.load_s.p95;
    stack->service =
        verdict_of(arena, &context->plan->slos, stack->result, context->options.max_rejected);
    if (added_s > budget_s) {
        verdict_add_miss(arena, &stack->service, MISSED_TIME,
                         text_format(arena, "loading adds %s at p95, above the %s budget",
                                     show_time(arena, added_s), show_time(arena, budget_s)));
    }
}

static bool replay_stack(void *pending, const Task *task, KvsimError *error)
{
    const TiersContext *context = ((const StackTasks *)pending)->context;
    TierStack *stack = ((const StackTasks *)pending)->waiting.items[task->index];
    Plan plan;
    if (!plan_stack(task->scratch, context, stack, &plan, error)) {
        return false;
    }
    int64_t from_ns = context->span.first_ns;
    EarlyTraffic traffic = {traffic_source(task->scratch, plan.traffic), INT64_MAX};
    int64_t until_ns = INT64_MAX;
    if (stack->rebuilds) {
        from_ns = fail_lowest_tier(task->scratch, context, stack, &plan);
        until_ns = from_ns + context->options.rebuild_ns;
        /* As long again, so that the last requests of the rebuild meet the usual load. */
        traffic.until_ns = until_ns + context->options.rebuild_ns;
    }
    stack->is_metered |= !isnan(context->options.latency_budget_s);
    Meter *meter =
        meter_create(task->scratch, plan_group(&plan, plan_group_count(&plan) - 1).config,
                     &context->span, from_ns, until_ns);
    const KvsimObserver observer = meter_observer(meter);
    const KvsimSource source = {&traffic, early_next, early_rewind};
    const Replay replay = {.plan = &plan,
                           .policy = plan.config.policy,
                           .observer = stack->is_metered ? &observer : NULL,
                           .source = &source,
                           .threads = task->threads};
    if (!replay_run(task->arena, &replay, &stack->result, error)) {
        return false;
    }
    stack->cost_per_hour = cost_of(task->scratch, &plan, stack->result).per_hour;
    stack->readings = meter_read(meter);
    judge_stack(task->arena, context, stack);
    if (stack->is_metered) {
        cJSON *run = json_object(task->arena);
        replay_to_json(task->arena, &replay, stack->result, run);
        stack->run = run;
    }
    return true;
}

bool stacks_replay(const TiersContext *context, const TierStacks *stacks, Progress progress,
                   KvsimError *error)
{
    StackTasks pending = {.context = context};
    for (size_t i = 0; i < stacks->count; i++) {
        if (stacks->items[i]->result == NULL) {
            VECTOR_PUSH(context->arena, &pending.waiting, stacks->items[i]);
        }
    }
    const Tasks tasks = {.count = pending.waiting.count,
                         .threads = context->options.threads,
                         .context = &pending,
                         .work = replay_stack,
                         .progress = progress};
    return tasks_run(context->arena, &tasks, error);
}

bool stack_replay(const TiersContext *context, TierStack *stack, KvsimError *error)
{
    return stacks_replay(context, &(TierStacks){&stack, 1, 1}, (Progress){0}, error);
}

bool stack_meter(const TiersContext *context, TierStack *stack, KvsimError *error)
{
    stack->result = stack->is_metered ? stack->result : NULL;
    stack->is_metered = true;
    return stack_replay(context, stack, error);
}

double stack_ttft_p95_s(const TierStack *stack)
{
    const KvsimDistribution *ttft_s =
        stack->rebuilds ? &stack->readings.ttft_s : &stack->result->ttft_s;
    return ttft_s->count > 0 ? ttft_s->p95 : NAN;
}

const char *stack_flags(const TiersContext *context, const TierStack *stack)
{
    Text text = {.arena = context->arena};
    for (size_t i = 0; i < stack->tier_count; i++) {
        text_add(&text, "%s%s", i > 0 ? " " : "",
                 tiers_flag(text.arena, context, "tier", stack->tiers[i]));
    }
    return stack->tier_count > 0 ? text_string(&text) : "--tier none";
}
