#include "models/timing/costs.h"

#include <string.h>

/* clang-format off */
#define NAMED(member, field, deviation, meaning) \
    {#field, meaning, offsetof(StepCosts, member.field), deviation} /* NOLINT(bugprone-macro-parentheses): a name */
/* clang-format on */

const Coefficient COEFFICIENTS[COEFFICIENT_COUNT] = {
    NAMED(step, fixed_s, 0.5, "fixed cost of a step"),
    NAMED(step, sequence_s, 0.5, "per request in the batch"),
    NAMED(step, token_overhead_s, 0.5, "collectives and norms, per token"),
    NAMED(step, weight_read_s, 0.1, "weight read"),
    NAMED(step, token_s, 0.2, "matrix products, per token"),
    NAMED(step, expert_read_s, 0.2, "read of all experts"),
    NAMED(step, expert_token_s, 0.3, "expert products, per token"),
    NAMED(step, kv_read_s, 0.2, "KV read, per context token"),
    NAMED(step, mixed_kv_read_s, 1, "more KV read, in a step that also prefills"),
    NAMED(step, attention_pair_s, 0.4, "prefill attention, per pair"),
    NAMED(step, window_kv_read_s, 0.3, "window KV read, per token"),
    NAMED(step, window_pair_s, 0.4, "window attention, per pair"),
    NAMED(operators, launch_s, 0.5, "kernel launches of a step with no CUDA graph"),
    NAMED(operators, one_shot_token_s, 0.5, "more per token, in small all-reduces"),
    NAMED(operators, ring_latency_s, 0.5, "latency of large all-reduces"),
};

double coefficient_of(const StepCosts *costs, size_t index)
{
    double time_s = 0;
    memcpy(&time_s, (const char *)costs + COEFFICIENTS[index].offset, sizeof time_s);
    return time_s;
}

void coefficient_set(StepCosts *costs, size_t index, double time_s)
{
    memcpy((char *)costs + COEFFICIENTS[index].offset, &time_s, sizeof time_s);
}

void costs_scale(StepCosts *costs, double factor)
{
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        coefficient_set(costs, i, factor * coefficient_of(costs, i));
    }
}

double costs_step_s(const StepCosts *costs, const StepShape *shape)
{
    const KvsimStepOperators *operators = costs->by_operator ? &costs->operators : NULL;
    return (double)step_time_by_operator(&costs->step, operators, shape).time_ps * 1e-12;
}

StepCosts costs_of_config(const KvsimConfig *config)
{
    const bool by_operator = config->step_operators != NULL;
    return (StepCosts){.step = config->step,
                       .operators = by_operator ? *config->step_operators : (KvsimStepOperators){0},
                       .by_operator = by_operator,
                       .front_end_s = config->front_end_s,
                       .front_end_token_s = config->front_end_token_s};
}

void costs_to_config(Arena *arena, const StepCosts *costs, KvsimConfig *config)
{
    KvsimStepOperators *operators = NULL;
    if (costs->by_operator) {
        operators = ARENA_NEW(arena, KvsimStepOperators);
        *operators = costs->operators;
    }
    config->step = costs->step;
    config->step_operators = operators;
    config->front_end_s = costs->front_end_s;
    config->front_end_token_s = costs->front_end_token_s;
}
