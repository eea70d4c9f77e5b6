#include "models/coefficients.h"

#include <string.h>

#define NAMED(field, meaning)                                                                      \
    {                                                                                              \
#field, meaning, offsetof(KvsimStepModel, field)                                           \
    }

const Coefficient COEFFICIENTS[COEFFICIENT_COUNT] = {
    NAMED(fixed_s, "fixed cost of a step"),
    NAMED(sequence_s, "per request in the batch"),
    NAMED(token_overhead_s, "all-reduce and norms, per token"),
    NAMED(weight_read_s, "weight read"),
    NAMED(token_s, "matrix products, per token"),
    NAMED(expert_read_s, "read of all experts"),
    NAMED(expert_token_s, "expert products, per token"),
    NAMED(kv_read_s, "KV read, per context token"),
    NAMED(mixed_kv_read_s, "more KV read, in a step that also prefills"),
    NAMED(attention_pair_s, "prefill attention, per pair"),
    NAMED(window_kv_read_s, "window KV read, per token"),
    NAMED(window_pair_s, "window attention, per pair"),
};

double coefficient_of(const KvsimStepModel *model, size_t index)
{
    double time_s = 0;
    memcpy(&time_s, (const char *)model + COEFFICIENTS[index].offset, sizeof time_s);
    return time_s;
}

void coefficient_set(KvsimStepModel *model, size_t index, double time_s)
{
    memcpy((char *)model + COEFFICIENTS[index].offset, &time_s, sizeof time_s);
}

void coefficients_scale(KvsimStepModel *model, double factor)
{
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        coefficient_set(model, i, factor * coefficient_of(model, i));
    }
}
