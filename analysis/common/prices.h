/* --gpu-prices: a price for each of the GPUs that a study compares. */
#ifndef ANALYSIS_COMMON_PRICES_H
#define ANALYSIS_COMMON_PRICES_H

#include "scenarios/grid.h"

typedef struct {
    const char *gpu;
    double per_hour;
} Price;

typedef VECTOR(Price) Prices;

/* Given a grid, refuses a price for a GPU that is not compared. */
bool prices_read(Arena *arena, const Scenario *scenario, const Grid *grid, Prices *prices,
                 KvsimError *error);
/* A GPU that is a file goes by the file's name. `other` may be NULL. */
bool prices_same_gpu(const char *one, const char *other);
/* Sets --gpu-price, if the scenario's GPU has a price of its own. */
bool prices_apply(const Prices *prices, Scenario *scenario, KvsimError *error);

#endif
