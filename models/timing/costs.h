/* All the times that a replay needs of a deployment, and its coefficients by name, for code that
 * treats them alike. */
#ifndef MODELS_TIMING_COSTS_H
#define MODELS_TIMING_COSTS_H

#include "sim/base/arena.h"
#include "sim/timing/step_time.h"

typedef struct {
    KvsimStepModel step;
    KvsimStepOperators operators;
    bool by_operator; /* false for a constant step time and for a profile of schema 1 */
    double front_end_s, front_end_token_s;
} StepCosts;

typedef struct {
    const char *key; /* as in a profile */
    const char *meaning;
    size_t offset;
    double deviation; /* how far a server's may be from the datasheet's, as a logarithm */
} Coefficient;

enum {
    COEFFICIENT_COUNT = 15
};
extern const Coefficient COEFFICIENTS[COEFFICIENT_COUNT];

double coefficient_of(const StepCosts *costs, size_t index);
void coefficient_set(StepCosts *costs, size_t index, double time_s);
/* Multiplies every step's time. The front end is no part of a step. */
void costs_scale(StepCosts *costs, double factor);

double costs_step_s(const StepCosts *costs, const StepShape *shape);

StepCosts costs_of_config(const KvsimConfig *config);
void costs_to_config(Arena *arena, const StepCosts *costs, KvsimConfig *config);

#endif
