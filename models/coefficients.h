/* The times in a KvsimStepModel, by name, for code that treats them all alike. */
#ifndef MODELS_COEFFICIENTS_H
#define MODELS_COEFFICIENTS_H

#include "sim/kvsim.h"

typedef struct {
    const char *key; /* as in a profile */
    const char *meaning;
    size_t offset;
} Coefficient;

enum {
    COEFFICIENT_COUNT = 12
};
extern const Coefficient COEFFICIENTS[COEFFICIENT_COUNT];

double coefficient_of(const KvsimStepModel *model, size_t index);
void coefficient_set(KvsimStepModel *model, size_t index, double time_s);
void coefficients_scale(KvsimStepModel *model, double factor);

#endif
