#include "analysis/studies/tiers/stack.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "sim/base/text.h"

typedef struct {
    const TiersContext *context;
    TierStacks waiting;
} StackTasks;

static bool plan_stack(Arena *arena, const Plan *base, const TierStack *stack, Plan *plan,
                       KvsimError *error)
{
    Scenario *scenario = scenario_copy(arena, base->scenario);
    bool set = scenario_set(scenario, "tier", NULL, error);
    for (size_t i = 0; set && i < stack->tier_count; i++) {
        set = scenario_add(scenario, "tier", stack->tiers[i], error);
    }
    return set &&
           (stack->assumed_hit_rate == 0 ||
            scenario_set_number(scenario, "assume-hit-rate", stack->assumed_hit_rate, error)) &&
           plan_build(arena, scenario, base->traffic, plan, error);
}

static double links_of(const KvsimConfig *config, const TierSpec *spec)
{
    return spec->tier.fleet_wide ? 1 : config->fleet.replicas;
}

static bool price_stack(Arena *arena, const Plan *plan, TierStack *stack, KvsimError *error)
{
    stack->cost_per_month = 0;
    for (size_t i = 0; i < stack->tier_count; i++) {
        TierSpec *spec = &stack->specs[i];
        if (!tier_parse(arena, stack->tiers[i], &plan->hardware, spec, error)) {
            return false;
        }
        stack->cost_per_month += tier_cost_per_month(spec) * links_of(&plan->config, spec);
    }
    return true;
}

static Meter *meter_for(Arena *arena, const TiersContext *context, const TierStack *stack,
                        Plan *plan)
{
    const ArrivalSpan *span = &context->span;
    if (!stack->rebuilds) {
        return meter_create(arena, &plan->config, span->first_ns, INT64_MAX);
    }
    KvsimTier *lowest = &plan->config.tiers[stack->tier_count - 1];
    lowest->fail_ns = span->first_ns + (span->last_ns - span->first_ns) / 2;
    lowest->rebuild_ns = scenario_time_ns(plan->scenario, "rebuild-time");
    lowest->rebuild_bandwidth_share = scenario_number(plan->scenario, "rebuild-share");
    return meter_create(arena, &plan->config, lowest->fail_ns,
                        lowest->fail_ns + lowest->rebuild_ns);
}

/* With no SLO, a stack is not blamed for requests that were rejected. */
static void judge_stack(Arena *arena, const Plan *plan, TierStack *stack)
{
    const Scenario *scenario = plan->scenario;
    const bool counts_rejections = plan->slos.count > 0 || scenario_given(scenario, "max-rejected");
    const double budget_s = scenario_number(scenario, "latency-budget");
    const double added_s = stack->readings.load_s.p95;
    stack->service = verdict_of(arena, &plan->slos, stack->result,
                                counts_rejections ? scenario_number(scenario, "max-rejected") : 1);
    if (budget_s > 0 && added_s > budget_s) {
        verdict_add_miss(arena, &stack->service, MISSED_TIME,
                         text_format(arena, "loading adds %s at p95, over the budget of %s",
                                     show_time(arena, added_s), show_time(arena, budget_s)));
    }
}

static bool replay_stack(void *context, const Task *task, KvsimError *error)
{
    const StackTasks *pending = context;
    TierStack *stack = pending->waiting.items[task->index];
    Plan plan;
    if (!plan_stack(task->scratch, pending->context->plan, stack, &plan, error) ||
        !price_stack(task->arena, &plan, stack, error)) {
        return false;
    }
    Meter *meter = meter_for(task->scratch, pending->context, stack, &plan);
    const KvsimObserver observer = meter_observer(meter);
    const Replay replay = {.plan = &plan, .policy = plan.config.policy, .observer = &observer};
    const KvsimResult *result = NULL;
    if (!replay_run(task->arena, &replay, &result, error)) {
        return false;
    }
    KvsimResult *judged = ARENA_NEW(task->arena, KvsimResult);
    *judged = *result;
    /* As in `capacity`: the queue of a batch that arrives all at once only shrinks. */
    judged->overloaded &= pending->context->span.first_ns < pending->context->span.last_ns;
    cJSON *run = json_object(task->arena);
    replay_to_json(task->arena, &replay, judged, run);
    stack->result = judged;
    stack->run = run;
    stack->readings = meter_read(meter);
    judge_stack(task->arena, &plan, stack);
    return true;
}

bool stacks_replay(const TiersContext *context, const TierStacks *stacks, Progress progress,
                   KvsimError *error)
{
    StackTasks pending = {.context = context};
    for (size_t i = 0; i < stacks->count; i++) {
        if (stacks->items[i]->run == NULL) {
            VECTOR_PUSH(context->arena, &pending.waiting, stacks->items[i]);
        }
    }
    const Tasks tasks = {.count = pending.waiting.count,
                         .threads = scenario_integer(context->plan->scenario, "jobs"),
                         .context = &pending,
                         .work = replay_stack,
                         .progress = progress};
    return tasks_run(context->arena, &tasks, error);
}

bool stack_is_of(const TierStack *stack, const char *family)
{
    return strcmp(stack->family, family) == 0;
}

double stack_hit_rate(const TierStack *stack)
{
    return json_number_at(stack->run, "prefix_hit_rate", 0);
}

const char *stack_options(Arena *arena, const TierStack *stack)
{
    Text text = {.arena = arena};
    for (size_t i = 0; i < stack->tier_count; i++) {
        text_add(&text, "%s--tier %s", i > 0 ? " " : "", stack->tiers[i]);
    }
    return stack->tier_count > 0 ? text_string(&text) : "--tier none";
}

void stack_to_json(Arena *arena, const TierStack *stack, cJSON *object)
{
    cJSON *tiers = json_add_array(arena, object, "tier");
    double bytes = 0;
    for (size_t i = 0; i < stack->tier_count; i++) {
        json_add_string(arena, tiers, NULL, stack->tiers[i]);
        bytes +=
            (double)stack->specs[i].tier.capacity_bytes *
            (stack->specs[i].tier.fleet_wide ? 1
                                             : cJSON_GetArraySize(json_at(stack->run, "replicas")));
    }
    json_add_number(arena, object, "capacity_bytes", bytes);
    json_add_number(arena, object, "cost_per_month", stack->cost_per_month);
    json_add_number(arena, object, "prefix_hit_rate",
                    stack->rebuilds ? stack->readings.prefix_hit_rate : stack_hit_rate(stack));
    json_add_number(arena, object, "ttft_p95_s",
                    stack->readings.ttft_s.count > 0 ? stack->readings.ttft_s.p95 : NAN);
    json_add_string(arena, object, "missed", stack->service.reason);
}

void flow_to_json(const TiersContext *context, const TierFlow *flow, cJSON *object)
{
    Arena *arena = context->arena;
    const double block_bytes = (double)context->plan->config.engine.block_bytes;
    const double mean = flow->read_bytes_per_s + flow->write_bytes_per_s;
    json_add_number(arena, object, "iops", mean / block_bytes);
    json_add_number(arena, object, "write_iops", flow->write_bytes_per_s / block_bytes);
    json_add_number(arena, object, "peak_iops", flow->peak_bytes_per_s / block_bytes);
    json_add_number(arena, object, "bandwidth_bytes_per_s", mean);
    json_add_number(arena, object, "peak_bandwidth_bytes_per_s", flow->peak_bytes_per_s);
}

static void add_latency(const TiersContext *context, const Readings *readings, cJSON *object)
{
    Arena *arena = context->arena;
    const Scenario *scenario = context->plan->scenario;
    const bool is_stated = scenario_has(scenario, "latency-budget");
    const double recompute_s = readings->recompute_s.count > 0 ? readings->recompute_s.p95 : NAN;
    const double budget_s = is_stated ? scenario_number(scenario, "latency-budget") : recompute_s;
    result_add_distribution(arena, object, "added_latency_s", &readings->load_s);
    json_add_number(arena, object, "recompute_p95_s", recompute_s);
    json_add_number(arena, object, "latency_budget_s", budget_s);
    json_add_bool(arena, object, "within_budget", !(readings->load_s.p95 > budget_s));
}

void stack_flows_to_json(const TiersContext *context, const TierStack *stack, cJSON *object)
{
    Arena *arena = context->arena;
    const Plan *plan = context->plan;
    flow_to_json(context, &stack->readings.all, object);
    add_latency(context, &stack->readings, object);
    cJSON *levels = json_add_array(arena, object, "levels");
    for (size_t i = 0; i < stack->tier_count; i++) {
        const TierSpec *spec = &stack->specs[i];
        const bool is_slowed = stack->rebuilds && i + 1 == stack->tier_count;
        cJSON *level = json_add_object(arena, levels, NULL);
        json_add_string(arena, level, "kind", spec->kind);
        json_add_number(arena, level, "links", links_of(&plan->config, spec));
        json_add_number(arena, level, "limit_bytes_per_s",
                        spec->tier.bandwidth_bytes_per_s * links_of(&plan->config, spec) *
                            (is_slowed ? scenario_number(plan->scenario, "rebuild-share") : 1));
        flow_to_json(context, &stack->readings.levels[i], level);
    }
}
